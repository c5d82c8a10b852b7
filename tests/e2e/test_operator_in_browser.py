"""An operator's day in Chromium, and axe-core over every page."""

from datetime import timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth.models import User
from django.utils import timezone
from playwright.sync_api import expect

from capacity.core.coverage import ResourceType
from dashboard import demo
from dashboard.models import Incident, Scope
from dashboard.services.access import audit
from dashboard.services.polling import poller
from tests.support.browser import press
from tests.support.oidc_provider import provider  # noqa: F401
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY
from tests.support.routes import add_what_polls_do_not, every_path
from tests.support.store import store_case

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("browser", "transactional_db")
# A theme changes only colours, so the other rules need one run.
RULES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}


def test_sign_in_add_a_source_acknowledge_and_export(page, live_server, replay, settings):
    settings.PENDING_SECONDS = 0
    replay.show(BROKEN)
    User.objects.create_user("oncall", password="plenty long enough", is_staff=True)

    page.goto(f"{live_server}/sources/")
    page.get_by_label("Username").fill("oncall")
    page.get_by_label("Password").fill("plenty long enough")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Add a source").first.click()
    page.get_by_role("textbox", name="Name", exact=True).fill("prod")
    page.get_by_label("Regions").fill("us-east-1")
    press(page, "Verify and save")
    expect(page.get_by_role("status")).to_contain_text(f"lead to account {ACCOUNT}")

    poller.poll(Scope.objects.get().pk)
    page.get_by_role("link", name="Incidents").click()
    page.get_by_role("link", name="study/workers").click()
    press(page, "Acknowledge")
    expect(page.locator("#response")).to_contain_text("by oncall")
    assert Incident.objects.get().acknowledged_by == "oncall"

    page.locator("#export summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Markdown", exact=True).click()
    report = download.value.path().read_text()
    assert all(fact in report for fact in ("study/workers", "11 of 16", "156.06"))

    page.goto(f"{live_server}/changes/")
    expect(page.locator("tbody tr")).to_contain_text(["Acknowledged incident", "Added source prod"])


def test_every_page_is_accessible_in_both_themes(page, live_server, provider):
    demo.build()
    store_case(
        HEALTHY, timezone.now() - timedelta(hours=1), name="late", denied=[ResourceType.SUBNETS]
    )
    add_what_polls_do_not()
    audit.record("operator", "changed source", "late", "regions")
    provider.person = {"sub": "1", "groups": ["sre"]}
    page.goto(live_server.url)
    page.get_by_role("link", name="Continue with single sign-on").click()
    expect(page.locator(".top .menu")).to_contain_text("Operator")

    pages = [path for path in every_path() if is_page(page, live_server + path)]
    assert {"/", "/sign-in/", "/coverage/", "/api/"} < set(pages)
    problems = []
    for path in pages:
        page.goto(live_server + path)
        problems += [f"{path} {problem}" for problem in problems_of(page)]
    assert not problems, "\n".join(problems)


def is_page(page, url):
    answer = page.request.get(url, max_redirects=0)
    return answer.status == 200 and answer.headers["content-type"].startswith("text/html")


def problems_of(page):
    page.evaluate(Axe().axe_script)
    for theme, options in RULES.items():
        page.emulate_media(color_scheme=theme)
        run = "options => axe.run(options).then(results => results.violations)"
        for violation in page.evaluate(run, {"resultTypes": ["violations"]} | options):
            if violation["impact"] in ("serious", "critical"):
                yield f"{theme}: {violation['id']} at {violation['nodes'][0]['html']}"
