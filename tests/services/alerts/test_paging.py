"""Pagers, webhooks, thresholds and hand-over, through real polls."""

import base64
import hmac
import json
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from capacity.core.coverage import ResourceType
from dashboard.models import AlertClock, Channel, Delivery, Incident, Scope, Thread
from dashboard.services import alerts, sources
from dashboard.services.alerts import actions, retries
from tests.support.alert_world import FIXED, SHORT
from tests.support.cases import AT
from tests.support.programs import ROOT
from tests.support.store import store_case

SIGNING_KEY = b"k" * 32


def openers(titles):
    return [title.partition(":")[0] for title in titles]


def hook(slack, name, **route):
    return Channel.objects.create(name=name, kind="slack-webhook", secret=slack.hook(name), **route)


def test_incidents_that_share_a_slack_thread_page_apart(world, slack, pagerduty):
    world.show_dry_zone({"a": 4, "b": 4})
    world.poll()
    Thread.objects.update(reminded_at=F("reminded_at") - timedelta(hours=4))
    world.tick()
    world.show_dry_zone({"a": 9, "b": 4})
    world.poll()
    first = Incident.objects.get(subject="a")
    actions.silence("ana", "known", timedelta(hours=1), incident=first)
    actions.acknowledge("ana", first)
    actions.add_note("ana", first, "looking")
    world.tick()
    assert sorted(pagerduty.alerts.values()) == ["acknowledged", "triggered"]
    world.show_dry_zone({"a": 1, "b": 1})
    world.poll()
    assert openers(slack.titles()) == [
        "a and 1 more",
        "Still open",
        "Worse",
        "Acknowledged",
        "Note",
        "Request lowered",
    ]
    assert sorted(pagerduty.stories()) == [
        ["trigger", "acknowledge", "resolve"],
        ["trigger", "resolve"],
    ]
    assert not pagerduty.alerts
    payload = min((x["payload"] for x in pagerduty.events[:2]), key=lambda x: x["summary"])
    assert payload["summary"].startswith("a: 1 of 4 p4d.24xlarge")
    assert (payload["component"], payload["class"]) == ("a", "insufficient-capacity")


def test_an_unreadable_source_pages_once_and_resolves_when_it_is_back_or_gone(world, pagerduty):
    spare = sources.add("spare", ["us-west-2"])
    world.replay.show(FIXED, deny=["DescribeAutoScalingGroups"])
    world.poll()
    world.replay.configure(expire_after=0)
    world.poll()
    assert pagerduty.stories() == [["trigger"]] * 2
    sources.remove(spare)
    world.tick()
    assert len(pagerduty.alerts) == 1
    world.replay.configure(deny=[], expire_after=None)
    world.poll()
    assert pagerduty.stories() == [["trigger", "resolve"]] * 2


def test_digests_and_notices_never_page_and_a_test_leaves_nothing_open(
    world, slack, pagerduty, settings
):
    settings.DIGEST_HOUR = (timezone.now().hour + 12) % 24
    world.replay.show("placement-group-only-a-risk")
    world.poll()
    AlertClock.objects.update(digest_at=timezone.now() - timedelta(days=1))
    alerts.announce("key", Scope.objects.get(), "cr-1", "Go", [], "/")
    world.tick()
    assert (openers(slack.titles()), pagerduty.events) == (["Go", "Daily digest"], [])
    assert actions.send_test(Channel.objects.get(kind="pagerduty"), "ana") is None
    assert pagerduty.stories() == [["trigger", "resolve"]]


def test_trying_again_wakes_nobody_for_what_is_over(db, pagerduty):
    pagerduty.script = [400, 400]
    store_case(SHORT)
    store_case(FIXED, AT + timedelta(minutes=1), continuous=True)
    alerts.deliver_due()
    assert retries.retry_failed(Channel.objects.get(), timezone.now()) == (1, 1)
    alerts.deliver_due()
    assert pagerduty.stories() == [["resolve"]]


def test_an_incident_is_told_once_it_passes_a_threshold_and_then_to_its_end(world, slack):
    hook(slack, "large", min_nodes_missing=5)
    hook(slack, "costly", min_usd_per_hour=1)
    hook(slack, "either", min_usd_per_hour=1, min_nodes_missing=5)
    heard = []
    for desired in (5, 6, 3, 1):
        world.show_dry_zone({"a": desired})
        world.poll()
        heard.append(len(slack.titles("large")))
    assert heard == [0, 1, 1, 2]
    assert (
        openers(slack.titles("large"))
        == openers(slack.titles("either"))
        == ["a", "Request lowered"]
    )
    assert slack.titles("costly") == []


@pytest.mark.parametrize(("denied", "told"), [((), [1, 0]), ((ResourceType.PRICES,), [1, 1])])
def test_idle_slots_without_a_price_pass_any_cost_threshold(db, slack, denied, told):
    hook(slack, "low", min_usd_per_hour=156)
    hook(slack, "high", min_usd_per_hour=157)
    store_case(SHORT, denied=denied)
    alerts.deliver_due()
    assert [len(slack.titles(name)) for name in ("low", "high")] == told


def test_the_webhook_gets_signed_json_with_the_documented_keys(world, pagerduty, settings):
    settings.PAGERDUTY_ROUTING_KEY = ""
    signing_secret = base64.b64encode(SIGNING_KEY).decode()
    Channel.objects.create(
        name="own", kind="webhook", secret=f"{pagerduty.url}/hook", signing_secret=signing_secret
    )
    pagerduty.script = [500]
    world.replay.show(SHORT)
    world.poll()
    actions.acknowledge("ana", Incident.objects.get())
    actions.assign("ana", Incident.objects.get(), "ben")
    world.replay.show(FIXED)
    world.poll()

    for headers, raw in pagerduty.posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + raw
        digest = base64.b64encode(hmac.digest(SIGNING_KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{digest}"
    bodies = [json.loads(raw) for _, raw in pagerduty.posts]
    assert [(body["event"], body["status"]) for body in bodies] == [
        ("opened", "firing"),
        ("acknowledged", "acknowledged"),
        ("assigned", "info"),
        ("ended", "resolved"),
    ]
    assert (len({body["key"] for body in bodies}), len({body["id"] for body in bodies})) == (1, 4)
    first = bodies[0]
    assert (first["incident"]["usd_per_hour"], bodies[-1]["incident"]["owner"]) == (156.06, "ben")
    manual = (ROOT / "docs/api.md").read_text()
    assert [
        key
        for key in [*first, *first["incident"], *first["sections"][0]]
        if f"`{key}`" not in manual
    ] == []


def test_acknowledgements_owners_and_notes_reply_in_the_thread(world, slack, mailbox):
    Channel.objects.create(name="bot", kind="slack-bot", address="#ops", secret="xoxb-1")
    hook(slack, "elsewhere", pools="web/*")
    world.show_dry_zone({"a": 4})
    world.poll()
    incident = Incident.objects.get()
    actions.acknowledge("ana", incident)
    assert incident.owner == "ana"
    for _ in range(2):
        actions.assign("ana", incident, "ben")
    actions.add_note("ben", incident, "<!channel> ticket filed\nnext: wait")
    world.poll(2)
    assert mailbox.titles()[1:] == [
        "Acknowledged: a, by ana",
        "Owner: a. ben owns this incident now.",
        "Note: a, by ben: <!channel> ticket filed next: wait",
    ]
    assert {mail["In-Reply-To"] for mail in mailbox.messages[1:]} == {
        mailbox.messages[0]["Message-ID"]
    }
    assert [body.get("thread_ts") for body in slack.accepted["api"]] == [
        None,
        *["1700000000.10"] * 3,
    ]
    assert "<!channel>" not in str(slack.accepted)
    assert slack.titles("elsewhere") == []
    assert not Delivery.objects.exclude(state="sent").exists()
