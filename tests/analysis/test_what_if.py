from copy import deepcopy
from datetime import timedelta

from capacity.analysis.what_if import Allocation, try_out
from capacity.core.changes import PoolChange, QuotaChange, ReservationChange
from capacity.rules import RULES
from tests.support.accounts import GPU, Account, ago, in_group, no_capacity, target
from tests.support.cases import AT


def outcome_of(account, *changes, **options):
    return try_out(RULES, account.diagnose().snapshot, changes, **options)


def errors(outcome):
    return {finding.rule for finding in outcome.errors}


def eleven_of_sixteen():
    account = Account()
    account.reservation(total=16, free=5)
    account.group(16, template=target() | in_group())
    account.members(11, slot="cr-1")
    account.fails(no_capacity(), 5)
    return account


def test_with_no_change_the_fault_stays():
    outcome = outcome_of(eleven_of_sixteen(), pools=["pool"])
    assert errors(outcome) == {"placement-group-blocks-reservation"}
    assert outcome.allocations["pool"] == Allocation(kept=11, missing=5, had=11)


def test_without_the_placement_group_every_node_gets_a_slot():
    outcome = outcome_of(eleven_of_sixteen(), PoolChange("pool", placement_group=""))
    assert outcome.findings == []
    assert outcome.allocations["pool"] == Allocation(reserved=16, had=11)


def test_the_real_snapshot_stays_as_it_is():
    snapshot = eleven_of_sixteen().diagnose().snapshot
    snapshot.forget_derived()
    before = deepcopy(snapshot)
    changes = [
        PoolChange("pool", placement_group="", subnets=("subnet-a", "subnet-b"), desired=20),
        PoolChange("pool", reservation_id="cr-1", split_off=2),
        ReservationChange("cr-1", total=30, targeted=False),
        QuotaChange("L-417A185B", 9000),
    ]
    try_out(RULES, snapshot, changes, at=AT + timedelta(days=1))
    assert snapshot == before


def test_a_larger_count_takes_the_free_slots_and_then_depends_on_stock():
    account = Account()
    account.reservation(total=6, free=2, match="open")
    account.group(4)
    account.members(4, slot="cr-1")
    outcome = outcome_of(account, PoolChange("pool", desired=9))
    assert outcome.allocations["pool"] == Allocation(kept=4, reserved=2, bought=3, had=4)


def test_a_target_by_id_caps_the_pool():
    account = Account()
    account.reservation(total=2, free=2)
    account.group(12)
    account.members(12)
    outcome = outcome_of(account, PoolChange("pool", reservation_id="cr-1"))
    assert errors(outcome) == {"reservation-exhausted"}
    assert outcome.allocations["pool"] == Allocation(reserved=2, missing=10, had=12)


def test_a_dry_zone_stays_dry_and_another_is_tried():
    account = Account()
    account.group(4)
    account.members(1)
    account.fails(no_capacity(), 5)
    same = outcome_of(account, PoolChange("pool", subnets=("subnet-a",)))
    assert (errors(same), same.allocations["pool"].missing) == ({"insufficient-capacity"}, 3)
    wider = outcome_of(account, PoolChange("pool", subnets=("subnet-a", "subnet-b")))
    assert (errors(wider), wider.allocations["pool"].bought) == (set(), 4)


def test_a_group_balances_its_zones_whatever_is_reserved():
    account = Account()
    account.reservation(total=6, free=6, match="open")
    account.group(0, zones="abc")
    outcome = outcome_of(account, PoolChange("pool", desired=6))
    assert outcome.allocations["pool"] == Allocation(reserved=2, bought=4)
    assert errors(outcome) == {"reservation-zone-balance"}


def test_the_spot_share_takes_no_slots():
    account = Account()
    account.reservation(total=8, free=8, match="open")
    account.group(0, types=[GPU], mix={"OnDemandPercentageAboveBaseCapacity": 25})
    outcome = outcome_of(account, PoolChange("pool", desired=8))
    assert outcome.allocations["pool"] == Allocation(reserved=2, bought=6)


def test_a_block_serves_only_between_its_start_and_its_end():
    account = Account()
    account.reservation(
        free=0,
        State="scheduled",
        ReservationType="capacity-block",
        StartDate=ago(-120),
        EndDate=ago(-600),
    )
    account.group(
        0, template=target() | {"InstanceMarketOptions": {"MarketType": "capacity-block"}}
    )
    early, during, late = (
        outcome_of(account, PoolChange("pool", desired=4), at=AT + timedelta(hours=hours))
        for hours in (1, 3, 11)
    )
    assert early.allocations["pool"] == late.allocations["pool"] == Allocation(missing=4)
    assert during.allocations["pool"] == Allocation(reserved=4)
    assert (errors(during), errors(late)) == (set(), {"reservation-inactive"})
