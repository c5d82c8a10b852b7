"""Pages in Chromium do not pass off old or assumed facts as known."""

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from capacity.core.coverage import ResourceType
from capacity.core.resources import ReservationPolicy
from dashboard.models import Incident, Reservation, Source
from dashboard.services import sources
from tests.support.browser import press
from tests.support.cases import AT
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY
from tests.support.reserved import MINUTE, THEIRS, group, poll, slots
from tests.support.store import store_case

pytestmark = pytest.mark.usefixtures("browser", "transactional_db", "no_waiting")


def test_a_total_that_reaches_back_before_the_first_poll_says_what_it_assumes(visit, clock):
    clock.now += 13 * MINUTE
    store_case("targeted-reservation-never-named", clock.now)
    page = visit(reverse("incident", args=[Incident.objects.get().pk]))
    expect(page.locator(".stat", has_text="Idle cost")).to_contain_text("$87.83/h")
    so_far = page.locator(".stat", has_text="So far")
    expect(so_far).to_contain_text("3 h 12 min")
    expect(so_far).to_contain_text(
        "about $282 in all, if the slots were idle before the first poll"
    )


def test_a_deleted_reservation_is_not_explained_as_fresh_and_active(visit, clock):
    pool = group(launch={"market": "on-demand", "policy": ReservationPolicy()})
    poll(AT - 9 * MINUTE, pool, slots(free=4, targeted=False))
    poll(AT - 5 * MINUTE, pool)
    poll(AT, pool)
    page = visit(f"{reverse('explain')}?q=train&reservation={Reservation.objects.get().pk}")
    expect(page).to_contain_text("AWS has not listed this reservation since")
    expect(page.get_by_role("row").filter(has_text="State")).to_contain_text("no longer listed")
    expect(page).not_to_contain_text("Fresh")


def test_the_overview_follows_an_incident_through_denied_calls_to_its_recovery(
    visit, clock, settings
):
    settings.RECOVERY_SECONDS = 300

    def overview_after(case, **options):
        clock.now += MINUTE
        store_case(case, clock.now, continuous=True, **options)
        page = visit(reverse("overview"))
        return page, page.get_by_role("listitem").filter(has_text="study/workers")

    _, row = overview_after(BROKEN)
    expect(row).to_contain_text("11 of 16")
    expect(row).to_contain_text("$156.06")

    page, row = overview_after(BROKEN, denied=[ResourceType.RESERVATIONS])
    expect(row).to_contain_text("Placement group blocks the reservation")
    expect(page).not_to_contain_text("Unexplained")

    _, row = overview_after(HEALTHY)
    expect(row).to_contain_text("Recovering")
    expect(row).to_contain_text("16 of 16")
    expect(row).not_to_contain_text("$156.06")


def test_an_emptied_account_id_is_not_called_saved_and_then_kept(page, visit, replay):
    replay.show(BROKEN)
    source = sources.add("prod", ["us-east-1"], account_id=THEIRS)

    def empty_it():
        visit(f"/sources/{source.pk}/edit/")
        page.get_by_label("Expected account id").fill("")
        press(page, "Verify and save")

    empty_it()
    expect(page.get_by_role("status").first).to_contain_text("Saved")
    assert Source.objects.get().account_id != THEIRS

    store_case(BROKEN, timezone.now())
    empty_it()
    expect(page.locator(".errorlist")).to_contain_text(
        f"holds the history of account {ACCOUNT}, so the id cannot be emptied"
    )
