"""Explain finds something in the way of every pool that passes a reservation by."""

import pytest

from capacity.analysis.explanation import explain, slots_held
from capacity.rules import diagnose
from tests.support.cases import case_names
from tests.support.what_if import case_snapshot


@pytest.mark.parametrize("case", case_names())
def test_a_match_is_never_a_pool_that_pays_or_waits_beside_idle_slots(case):
    snapshot = case_snapshot(case)
    blamed = {(f.subject, f.reservation_id) for f in diagnose(snapshot).causes().values()}
    for pool in filter(lambda pool: pool.live, snapshot.pools):
        for reservation in snapshot.reservations.values():
            if explain(pool, reservation).verdict == "match" and reservation.free:
                assert not any(instance.pays_on_demand for instance in pool.instances)
                assert (pool.name, reservation.id) not in blamed


@pytest.mark.parametrize(
    ("case", "row", "change"),
    [
        (
            "reserved-type-listed-second",
            "Type order",
            "first, with the allocation strategy prioritized",
        ),
        ("zone-balance-beats-reservation", "Zone balance", "Launch only in us-east-1"),
    ],
)
def test_order_and_balance_are_part_of_the_answer(case, row, change):
    snapshot = case_snapshot(case)
    (pool,), (reservation,) = snapshot.pools, snapshot.reservations.values()
    (found,) = (r for r in explain(pool, reservation).attributes if r.verdict != "match")
    assert found.name == row
    assert change in found.change
    assert found.verdict == ("risk" if slots_held(pool, reservation) else "mismatch")


def test_a_pool_that_fills_its_reservation_matches():
    snapshot = case_snapshot("placement-group-removed")
    (pool,), (reservation,) = snapshot.pools, snapshot.reservations.values()
    assert explain(pool, reservation).verdict == "match"
    assert slots_held(pool, reservation) == 16
