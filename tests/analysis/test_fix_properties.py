"""Seeded random accounts: whatever is offered must be safe on the whole account."""

from random import Random

import pytest

from capacity.analysis.what_if import check, try_out
from capacity.rules import RULES
from tests.support.accounts import (
    FULL,
    GPU,
    Account,
    ago,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)
from tests.support.shell_snippets import requests_of

RESERVATIONS = [
    *({}, {}, {"InstanceMatchCriteria": "open"}, {"State": "expired"}),
    {"InstanceMatchCriteria": "open", "PlacementGroupArn": group_arn("other")},
    {"ReservationType": "capacity-block", "EndDate": ago(-6000)},
    {"ReservationType": "capacity-block", "State": "scheduled", "StartDate": ago(-100)},
    {"InstanceType": "p5.48xlarge"},
]


def random_account(seed):
    pick, account = Random(seed), Account()
    for number in range(3):
        total, zone = pick.randint(1, 8), pick.choice("ab")
        account.reservation(total, total, zone, f"cr-{number}", **pick.choice(RESERVATIONS))
    account.offer(GPU, "abc")
    for number in range(pick.randint(1, 3)):
        slots = pick.choice(account.records["CapacityReservations"])
        template = pick.choice([{}, prefer("none"), target(slots["CapacityReservationId"])])
        account.group(
            desired := pick.randint(0, 8),
            zones := pick.choice(["a", "b", "ab", "abc"]),
            f"pool-{number}",
            types=pick.choice([(), [GPU], ["g5.12xlarge", GPU]]),
            version=pick.choice(["1", "$Latest"]),
            template=template | pick.choice([{}, {}, in_group()]),
            **pick.choice([{}, {}, {}, prefer("none")]),
        )
        running = pick.choice([desired, pick.randint(0, desired)])
        for _ in range(running):
            zone = pick.choice(zones)
            inside = slots["AvailabilityZone"][-1] == zone and slots["State"] == "active"
            inside = inside and slots["AvailableInstanceCount"] and pick.random() < 0.5
            slots["AvailableInstanceCount"] -= bool(inside)
            account.members(1, zone=zone, slot=slots["CapacityReservationId"] if inside else None)
        if running < desired:
            account.fails(pick.choice([no_capacity(zone=zones[0]), FULL]))
        if pick.random() < 0.4:
            account.node_group(launchTemplate={"id": f"lt-pool-{number}", "version": "1"})
    return account


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(n, n + 30) for n in range(0, 60, 30)], ids=str)
def test_an_offered_change_removes_its_finding_and_costs_no_pool_a_node(seeds):
    offered = 0
    for seed in seeds:
        diagnosis = random_account(seed).diagnose()
        for finding in diagnosis.findings:
            fix, snapshot = finding.fix, diagnosis.snapshot
            assert "Please report this" not in fix.summary, seed
            if fix.change:
                offered += 1
                pools = check.launching_pools(snapshot, finding)
                after = try_out(RULES, snapshot, [fix.change], pools=pools)
                assert not [f for f in after.errors if check.is_same(f, finding)], seed
                nodes = after.allocations.values()
                assert not [n for n in nodes if n.missing and n.obtained < n.had], seed
                untroubled = {*diagnosis.health} - {f.subject for f in diagnosis.findings}
                assert not [f for f in after.errors if f.subject in untroubled], seed
                assert not fix.snippet or requests_of(fix.snippet)
    assert offered > 10
