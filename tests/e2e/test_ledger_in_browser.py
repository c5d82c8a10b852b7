"""Real polls of the replay server, and a real browser."""

import json
import shutil
from pathlib import Path

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from capacity.readers.load import load_paths
from dashboard.models import Booking, PollRun, Reservation
from dashboard.services import sources
from dashboard.services.polling import poller
from dashboard.services.sources import importing
from tests.support.browser import PHONE, press
from tests.support.cases import AT, case_input
from tests.support.reserved import HOUR, MINUTE, OURS, THEIRS, block, group, poll, slots, tally


def test_a_shared_reservation_is_counted_once(transactional_db, replay, tmp_path, read):
    consumer = case_input("zero-quota-with-shared-reservation")
    for name in ("reservations", "zones", "prices"):
        shutil.copy(consumer / f"{name}.json", tmp_path)
    identity = {"Account": THEIRS, "Arn": f"arn:aws:iam::{THEIRS}:user/ops"}
    (tmp_path / "identity.json").write_text(json.dumps(identity))
    replay.configure(folders=[consumer, tmp_path])
    scopes = [
        sources.add("consumer", ["us-east-1"], account_id=OURS).scopes.get(),
        sources.add("owner", ["us-east-1"], role_arn=f"arn:aws:iam::{THEIRS}:role/r").scopes.get(),
    ]
    runs = [poller.poll(scope.pk, even_if_not_due=True) for scope in scopes * 2]
    assert {run.outcome for run in runs} == {PollRun.Outcome.WHOLE}

    shared, owned = Reservation.objects.order_by("-shared")
    assert (shared.aws_id, shared.shared, owned.shared) == (owned.aws_id, True, False)
    assert Booking.objects.get().keeper == scopes[1]
    later = runs[-1].at + HOUR
    seconds = int(later.timestamp()) - int(runs[0].at.timestamp())
    assert tally(later).reserved.hours == pytest.approx(owned.total * seconds / 3600)
    listing = read("reservations")
    assert listing.count(owned.aws_id) == 1
    assert f"{owned.aws_id} owner" in listing
    assert "Also seen by consumer" in read("reservation", shared.pk)


def test_a_poll_that_cannot_read_scheduled_actions_is_whole(transactional_db, replay, read):
    replay.show("block-not-started", deny=["DescribeScheduledActions"])
    scope = sources.add("prod", ["us-east-1"]).scopes.get()
    assert poller.poll(scope.pk, even_if_not_due=True).outcome == PollRun.Outcome.WHOLE
    text = read("reservation", Reservation.objects.get().pk)
    assert "Go A pool targets the reservation" in text
    assert "Unknown The pool will ask for the nodes in time" in text
    assert "autoscaling:DescribeScheduledActions" in text


def test_a_go_no_go_list_is_read_in_a_browser(page, visit, settings):
    now = timezone.now()
    settings.POLL_SECONDS = 3600  # so that a slow machine does not make the list stale
    waiting = block(starts_at=now + 20 * HOUR, ends_at=now + 44 * HOUR)
    poll(now - MINUTE, waiting, group(max_size=3, requested=3, scheduled=[]), addresses=None)

    visit(reverse("reservations"))
    page.get_by_role("row").filter(has_text="No-go").get_by_role("link", name="cr-1").click()
    lines = page.get_by_role("region", name="Go or no-go").get_by_role("listitem")
    lines.first.wait_for()
    assert lines.locator(".badge").all_inner_texts() == [
        *["Go"] * 7,
        *("No-go", "Unknown", "Go", "No-go", "Go", "Go"),
    ]
    expect(lines.filter(has_text="maximum size")).to_contain_text("room for 3 of 4")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_gap_makes_the_total_a_lower_bound_and_an_empty_month_stays_empty(page, visit, clock):
    lasting = slots(1, id="cr-lasting")
    brief = slots(starts_at=AT + 2 * HOUR, ends_at=AT + 4 * HOUR, state="expired")
    poll(AT, lasting)
    for hour in (10, 11):
        clock.now = AT + hour * HOUR
        poll(clock.now, lasting, brief, continuous=hour > 10)
    ledger = reverse("ledger")
    reserved = visit(f"{ledger}?unit=hours").locator(".stat", has_text="Reserved").first
    expect(reserved).to_contain_text("at least 19")  # 11 hours of one slot, and 2 of four

    expect(visit(f"{ledger}?month=2025-11")).to_contain_text("No reserved hour matches")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 1


def test_standby_on_an_import_ends_its_warning_at_once(page, visit):
    importing.store_files(load_paths([case_input("reservation-nobody-wants")]), AT)
    warning = page.locator("main .badge", has_text="Warning")
    visit(reverse("findings"))
    expect(warning).to_have_count(1)
    card = visit(reverse("reservation", args=[Reservation.objects.get().pk])).locator("form")
    expect(card.filter(has_text="standby")).not_to_contain_text("next poll")
    press(page, "Mark as standby")
    page.get_by_role("button", name="End standby").wait_for()
    visit(reverse("findings"))
    expect(warning).to_have_count(0)
