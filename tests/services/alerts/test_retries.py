"""Trying again, and changing who a channel reaches."""

from datetime import timedelta

from django.utils import timezone

from dashboard.models import Channel, Incident
from dashboard.services import alerts
from dashboard.services.alerts import actions, retries
from tests.support.alert_world import FIXED, SHORT
from tests.support.cases import AT
from tests.support.store import store_case

REFUSED = (404, "no_service")
A, B, C = (f"{name}@example.com" for name in "abc")


def openers(titles):
    return [title.partition(":")[0] for title in titles]


def try_again():
    counts = retries.retry_failed(Channel.objects.get(), timezone.now())
    alerts.deliver_due()
    return counts


def short_then_fixed():
    for minute, case in enumerate((SHORT, FIXED)):
        store_case(case, AT + timedelta(minutes=minute), continuous=True)
        alerts.deliver_due()


def test_an_opening_is_not_sent_after_its_recovery(db, slack):
    slack.script["default"] = [REFUSED]
    short_then_fixed()
    counts = try_again()
    assert openers(slack.titles()) == ["Recovered"]
    assert counts == (0, 1)


def test_an_opening_and_a_recovery_that_both_failed_go_in_order(db, slack):
    slack.script["default"] = [REFUSED] * 2
    short_then_fixed()
    assert try_again() == (2, 0)
    assert openers(slack.titles()) == ["study/workers", "Recovered"]


def test_a_recovery_is_not_sent_after_the_pools_next_incident(db, slack):
    store_case(SHORT)
    alerts.deliver_due()
    slack.script["default"] = [REFUSED]
    for hours, case in ((1, FIXED), (5, SHORT)):
        store_case(case, AT + timedelta(hours=hours), continuous=True)
        alerts.deliver_due()
    assert (Incident.objects.count(), try_again()) == (2, (0, 1))


def test_a_shared_opening_is_sent_for_the_incidents_that_go_on(world, slack):
    slack.script["default"] = [REFUSED]
    world.show_dry_zone({"a": 4, "b": 4})
    world.poll()
    actions.add_note("ana", Incident.objects.get(subject="b"), "a note replaces nothing")
    world.show_dry_zone({"a": 1, "b": 4})
    world.poll()
    assert try_again() == (1, 0)
    assert openers(slack.titles()) == ["Note", "Request lowered", "b"]


def test_an_unreadable_source_is_not_reported_after_it_is_back(world, slack):
    slack.script["default"] = [REFUSED]
    for denied in (["DescribeAutoScalingGroups"], []):
        world.replay.show(FIXED, deny=denied)
        world.poll()
    assert try_again() == (0, 1)
    assert openers(slack.titles()) == ["Sight restored"]


def test_mending_a_recipient_repeats_nothing_to_the_others(db, mailbox, settings):
    settings.ALERT_EMAILS = []
    channel = Channel.objects.create(name="team", kind="email", address=f"{A}, {B}")
    mailbox.refuse = {B: "550 no such user"}
    store_case(SHORT)
    alerts.deliver_due()
    try_again()
    actions.save_channel(channel, {"address": f"{A}, {C}"}, ["address"], timezone.now())
    try_again()
    assert mailbox.recipients == [[A], [C]]


def test_new_recipients_alone_are_told_of_open_incidents(world, mailbox, slack, settings):
    settings.ALERT_EMAILS = [A]
    world.show_dry_zone({"a": 4})
    world.poll()
    settings.ALERT_EMAILS, settings.SLACK_WEBHOOK_URL = [A, B], slack.hook("moved")
    world.poll(2)
    world.show_dry_zone({"a": 1})
    world.poll()
    assert mailbox.recipients == [[A], [B], [A, B]]
    assert openers(slack.titles("moved")) == ["a", "Request lowered"]
