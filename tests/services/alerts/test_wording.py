"""What a message says, where its parts could contradict or repeat each other."""

from django.utils import timezone

from dashboard.services import alerts, sources
from tests.support.alert_world import FIXED, SHORT
from tests.support.reserved import HOUR, START, block, poll
from tests.support.store import store_case


def text_of(mail):
    return mail.get_body(["plain"]).get_content()


def test_nine_regions_with_one_fault_give_its_reason_once(world, mailbox):
    sources.remove(world.source)
    regions = [
        f"{area}-{n}" for area in ("us-east", "us-west", "eu-west", "ap-south") for n in "12"
    ]
    sources.add("wide", [*regions, "ca-central-1"])
    world.replay.show(FIXED, expire_after=0)
    world.poll()
    text = text_of(mailbox.messages[-1])
    assert text.count("The AWS login has expired.") == 1
    assert all(region in text for region in regions)


def test_a_share_of_the_idle_slots_is_explained(db, mailbox):
    store_case("nodepool-does-not-allow-reserved")
    alerts.deliver_due()
    (mail,) = mailbox.messages
    assert "4 reserved slots idle" in mail["Subject"]
    assert "has 16 idle slots. This incident accounts for 4 of them" in text_of(mail)


def test_one_idle_count_needs_no_explanation(db, mailbox):
    store_case(SHORT)
    alerts.deliver_due()
    assert "accounts for" not in text_of(mailbox.messages[0])


def test_checks_that_were_skipped_for_one_reason_give_it_once(db, mailbox, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: START - HOUR)
    poll(START - HOUR, block())
    alerts.deliver_due()
    text = text_of(mailbox.messages[-1])
    assert text.count("no pool is known to target the reservation") == 1
    assert "The zone matches" in text
