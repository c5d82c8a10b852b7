"""Notes, double clicks, an ended session, paging and narrow screens, in Chromium."""

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from dashboard.models import ApiToken, Incident, Pool, Silence
from dashboard.services.access import tokens
from tests.support.browser import PHONE
from tests.support.polls import BROKEN
from tests.support.store import store_case

pytestmark = pytest.mark.usefixtures("browser", "transactional_db")
PASSWORD = "plenty long enough"
# A second sending that gets past the page's own guard, as it does without scripts.
SEND_EARLY = "b => fetch(b.form.action, {method: 'POST', body: new FormData(b.form)}).then(() => 0)"


@pytest.fixture
def incident(settings):
    settings.PENDING_SECONDS = 0
    User.objects.create_user("oncall", password=PASSWORD, is_staff=True)
    store_case(BROKEN, timezone.now())
    return Incident.objects.get()


@pytest.fixture(autouse=True)
def without_charts(page):
    """Plotly takes most of a page's time to load."""
    page.route("**/plotly.min.js", lambda route: route.fulfill(body=""))
    page.route("**/chart.js", lambda route: route.fulfill(body=""))


def sign_in(page):
    page.get_by_label("Username").fill("oncall")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator(".top nav").wait_for()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_note_survives_and_a_double_click_acts_once(page, live_server, incident):
    page.goto(f"{live_server}/incidents/{incident.pk}/")
    sign_in(page)
    note, words = page.get_by_label("Note"), f"Asked AWS.\nhttps://example.com/{'x' * 200}"
    note.fill(words)

    Session.objects.all().delete()
    button(page, "Acknowledge").click()
    expect(page.get_by_role("status")).to_contain_text("nothing was changed")
    sign_in(page)
    expect(note).to_have_value(words)

    page.get_by_text("Silence this incident").click()
    page.get_by_label("Reason").fill("known")
    button(page, "Silence").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Silenced")
    expect(note).to_have_value(words)

    button(page, "Acknowledge").dblclick()
    expect(page.locator("[data-note]")).to_have_count(1)
    page.wait_for_load_state()
    expect(note).to_have_value("")
    assert (incident.events.get(kind="note").text, Silence.objects.count()) == (words, 1)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.goto(f"{live_server}/tokens/")
    page.get_by_label("Name").fill("grafana")
    button(page, "Add token").evaluate(SEND_EARLY)
    button(page, "Add token").click()
    assert tokens.accept(page.inner_text("#secret code")) == ApiToken.objects.get()


def test_the_next_page_opens_at_its_list_and_filters_share_a_line(page, live_server, incident):
    Pool.objects.bulk_create(
        Pool(scope=incident.scope, name=f"pool-{number}", first_seen_at=timezone.now())
        for number in range(110)
    )
    page.goto(f"{live_server}/")
    sign_in(page)

    page.get_by_role("link", name="Next").click()

    page.wait_for_url("**/?page=2")
    search, apply = (
        page.get_by_role("searchbox").bounding_box(),
        button(page, "Apply").bounding_box(),
    )
    assert 0 < search["y"] < 50
    assert abs(search["y"] - apply["y"]) < 5
