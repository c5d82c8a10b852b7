"""Channels, silences and owners in Chromium."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from dashboard.models import Channel, Incident, Silence
from dashboard.services import alerts
from dashboard.services.alerts import actions
from tests.support.polls import BROKEN
from tests.support.store import store_case

pytestmark = pytest.mark.usefixtures("browser", "transactional_db", "no_waiting")
HOOK = "https://hooks.slack.com/services/T0/B0/s3cr3t"


@pytest.fixture(autouse=True)
def incident(transactional_db, no_waiting):
    store_case(BROKEN, timezone.now(), name="ml, prod")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_a_channel_keeps_its_url_past_errors_and_says_what_its_removal_deletes(page, visit):
    visit("/alerts/channels/new/")
    expect(page.locator("#matches")).to_contain_text("#")
    page.get_by_label("Only from this cost").fill("200")
    expect(page.locator("#matches")).to_contain_text("0, and 1 below the thresholds")
    page.get_by_label("Only from this cost").fill("100")
    page.get_by_label("Name", exact=True).fill("ops")
    page.get_by_label("Webhook URL").fill(HOOK)
    for wrong in ("misspelt", "again"):
        page.get_by_label("Sources").fill(wrong)
        press(page, "Save")
        expect(page.locator(".errorlist")).to_have_text(f"No source is named {wrong}.")
        assert "s3cr3t" not in page.content()
    page.get_by_label("Sources").fill("")
    press(page, "Save")
    expect(page.locator("#channels")).to_contain_text("from $100.00 an hour")
    assert Channel.objects.get().secret == HOOK

    alerts.tick(timezone.now())
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    page.get_by_role("link", name="Edit ops").click()
    press(page, "Remove")
    expect(page.get_by_role("status")).to_contain_text("Removed ops, and its history of 1 message")
    assert "its history of 1 message, of which 1 not yet sent" in questions[0]


def test_silences_are_confirmed_shown_and_honest_about_their_end(page, visit):
    visit("/alerts/silences/")
    page.get_by_label("Reason").fill("upgrade")
    press(page, "Silence")
    expect(page.locator(".errorlist")).to_contain_text("This would silence every alert")
    assert not Silence.objects.exists()
    page.get_by_label("Silence everything").check()
    press(page, "Silence")
    expect(page.locator("#banners")).to_contain_text("Every alert is silenced until")

    page.get_by_label("Reason").fill("one source")
    page.get_by_label("Sources").fill("web-*")
    expect(page.locator("#matches")).to_contain_text("0 of")
    page.get_by_label("Sources").fill("ml, prod")
    expect(page.locator("#matches")).to_contain_text("study/workers")
    press(page, "Silence")
    expect(page.locator("#silences")).to_contain_text("one source")
    press(page, "End now")
    expect(page.get_by_role("status")).to_contain_text("Another silence still holds back 1 open")
    visit("/incidents/")
    expect(page.locator("tbody")).to_contain_text("Silenced")
    visit("/alerts/silences/")
    press(page, "End now")
    expect(page.get_by_role("status")).to_contain_text("Alerts resume for 1 open incident.")


def test_a_refused_recipient_is_no_total_failure_and_a_new_one_is_told(
    page, visit, mailbox, settings
):
    settings.ALERT_EMAILS, mailbox.refuse = [], {"gone@example.com": "550 no such user"}
    Channel.objects.create(name="team", kind="email", address="a@example.com, gone@example.com")
    alerts.tick(timezone.now())
    alerts.deliver_due()
    visit("/alerts/deliveries/")
    expect(page.locator("#banners")).to_contain_text("did not reach every recipient of team")
    expect(page.locator("tbody")).to_contain_text("Partly sent")
    visit("/alerts/")
    press(page, "Send a test")
    expect(page.get_by_role("status")).to_contain_text("The test reached a@example.com.")
    expect(page.locator("#channels")).to_contain_text("Some recipients refused")
    press(page, "Dismiss")
    page.get_by_role("link", name="Edit team").click()
    page.get_by_label("Recipients").fill("a@example.com, new@example.com")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved team")
    alerts.deliver_due()
    assert mailbox.recipients[2:] == [["new@example.com"]]
    assert mailbox.titles()[2].startswith("study/workers: 11 of 16")


def test_with_a_lost_key_the_pages_name_the_channel_until_it_has_its_secret(
    page, visit, slack, settings
):
    settings.SLACK_WEBHOOK_URL, settings.WEBHOOK_HOSTS = "", ["127.0.0.1"]
    key, settings.SECRET_KEY = settings.SECRET_KEY, "a key that is lost"
    Channel.objects.create(name="ops", kind="slack-webhook", secret=slack.hook("ops"))
    settings.SECRET_KEY = key
    visit("/")
    expect(page.locator("#banners")).to_contain_text("ops. The channel's secret was encrypted with")
    alerts.tick(timezone.now() - timedelta(seconds=1))
    assert alerts.deliver_due() == 0
    visit("/alerts/")
    expect(page.locator("#channels")).to_contain_text("Needs its secret again")
    page.get_by_role("link", name="Edit ops").click()
    page.get_by_label("Webhook URL").fill(slack.hook("ops"))
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved ops")
    assert (alerts.deliver_due(), len(slack.titles("ops"))) == (1, 1)


def test_an_incident_is_handed_over(page, visit):
    incident = Incident.objects.get()
    actions.acknowledge("ana", incident)
    visit(f"/incidents/{incident.pk}/")
    page.get_by_text("Owner: ana").last.click()
    page.get_by_label("Hand over to").fill("<b>ml team</b>")
    press(page, "Change owner")
    expect(page.locator("#response")).to_contain_text("Owner: <b>ml team</b>")
    visit("/incidents/")
    expect(page.locator("tbody")).to_contain_text("Owner: <b>ml team</b>")
