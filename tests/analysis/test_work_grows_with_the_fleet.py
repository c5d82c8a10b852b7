"""Ten times the fleet may cost ten times the work. Work is counted in calls, and never timed."""

import cProfile
import pstats
from collections import Counter

import pytest

from benchmarks.fleet import fleet
from benchmarks.large_group import large_group
from capacity import launchers
from capacity.analysis import matching
from capacity.analysis.reservation_matches import MANY_ALIKE, MOST_ALIKE, matches_of
from tests.support.accounts import (
    THEIRS,
    Account,
    diagnose_documents,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)

QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 192 allows."


def calls(documents):
    def work():
        diagnosis = diagnose_documents(documents)
        for pool in diagnosis.snapshot.pools:
            launchers.history(diagnosis.snapshot, pool)
        assert diagnosis.causes() and not any(entry.crashed for entry in diagnosis.not_checked)

    work()  # fills the caches that a process fills once
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


def short_pools(number, error):
    account = Account()
    for n in range(number):
        account.reservation(total=4, free=2, id=f"cr-{n}")
        account.group(4, name=f"pool-{n}", template=target(f"cr-{n}"))
        account.members(2, slot=f"cr-{n}")
        account.fails(error)
    return account.documents()


LOADS = {
    "idle reservations": lambda n: list(fleet(8 * n, idle=4 * n).values()),
    "pools that a placement group blocks": lambda n: list(fleet(3 * n, short_every=1).values()),
    "pools without capacity": lambda n: short_pools(4 * n, no_capacity()),
    "pools over a quota": lambda n: short_pools(4 * n, QUOTA),
    "one large group": lambda n: list(large_group(40 * n).values()),
}


@pytest.mark.slow
@pytest.mark.parametrize("load", LOADS)
def test_ten_times_the_load_takes_at_most_ten_times_the_calls(load):
    assert calls(LOADS[load](10)) <= 10.5 * calls(LOADS[load](1))


def test_a_reservation_that_its_own_pool_cannot_fill_is_still_offered_to_another():
    account = Account()
    account.reservation(total=8, free=6)
    account.group(2, name="owner", template=target())
    account.members(2, slot="cr-1")
    account.group(4, name="short")
    account.fails(no_capacity())
    assert account.diagnose().causes()["short"].rule == "reservation-not-targeted"


def test_a_pool_is_offered_a_few_alike_reservations_and_every_idle_slot_is_still_priced():
    account = Account()
    for n in range(1, 9):
        account.reservation(total=n, free=n, id=f"cr-{n}")
    account.reservation(total=20, free=20, id="cr-windows", InstancePlatform="Windows")
    account.group(40)
    account.members(40)
    findings = account.diagnose().findings
    offered = {f.reservation_id for f in findings if f.rule == "reservation-not-targeted"}
    assert offered == {f"cr-{8 - n}" for n in range(MOST_ALIKE)}
    assert sum(finding.idle_slots for finding in findings) == sum(range(9)) + 20


def crowded_zone(pools, reservations, nodes=2, zones="a", template=None, **reserved):
    account = Account()
    for n in range(reservations):
        account.reservation(total=2, free=2, id=f"cr-{n}", match="open", **reserved)
    for n in range(pools):
        account.group(nodes, name=f"pool-{n}", zones=zones, template=template)
        account.members(nodes, zone=zones[-1])
    return account


CROWDS = {
    "reservation-idle": {},
    "reservation-opted-out": {"template": prefer("none")},
    "reservation-zone-balance": {"zones": "ab"},
    "reservation-mismatch": {"InstancePlatform": "Windows"},
    "placement-group-blocks-reservation": {"template": in_group()},
}


@pytest.mark.parametrize("rule", CROWDS)
def test_a_pool_is_compared_with_alike_open_reservations_once(rule, monkeypatch):
    compared, compare = Counter(), matching.compare

    def counting(*arguments):
        compared[size] += 1
        return compare(*arguments)

    monkeypatch.setattr(matching, "compare", counting)
    for size in (12, 48):
        findings = crowded_zone(size, size, **CROWDS[rule]).diagnose().findings
        assert sum(finding.rule == rule for finding in findings) == size
    assert compared[48] <= 4.5 * compared[12]


@pytest.mark.parametrize(
    ("pools", "nodes", "blocked"), [(3, 5, 18), (1, 40, 24), (20, 2, 24)], ids=str
)
def test_many_open_reservations_are_idle_only_beyond_what_pools_could_fill(pools, nodes, blocked):
    findings = crowded_zone(pools, 12, nodes, template=prefer("none")).diagnose().findings
    opted_out = [finding for finding in findings if finding.rule == "reservation-opted-out"]
    assert len({finding.subject for finding in opted_out}) == pools
    assert all(finding.fix.check.passed for finding in opted_out)
    assert sum(finding.idle_slots for finding in opted_out) == blocked
    assert sum(finding.idle_slots for finding in findings) == 24


def test_a_few_open_reservations_are_all_offered_to_each_pool():
    findings = crowded_zone(2, MANY_ALIKE, template=prefer("none")).diagnose().findings
    assert [finding.rule for finding in findings] == ["reservation-opted-out"] * 2 * MANY_ALIKE


def test_reservations_that_differ_in_one_setting_do_not_share_verdicts():
    account = Account()
    differences = [
        {},
        {},
        {"zone": "b"},
        {"match": "targeted"},
        {"InstancePlatform": "Windows"},
        {"Tenancy": "dedicated"},
        {"ReservationType": "capacity-block"},
        {"OwnerId": THEIRS},
        {"PlacementGroupArn": group_arn("tight")},
        {"PlacementGroupArn": group_arn("other")},
    ]
    for n, difference in enumerate(differences):
        account.reservation(id=f"cr-{n}", **{"match": "open"} | difference)
    for n, template in enumerate([{}, in_group(), prefer("none"), target("cr-1")]):
        account.group(2, name=f"pool-{n}", zones="ab", template=template)
        account.members(2)
    snapshot = account.diagnose().snapshot
    matches = [match for pool in snapshot.pools for match in matches_of(snapshot, pool)]
    assert len(matches) == 4 * len(differences)
    for match in matches:
        assert all(match.verdict(row.name) == row.verdict for row in match.comparison.attributes)


def test_a_pool_that_has_filled_many_reservations_counts_them_all_and_describes_a_few():
    account = Account()
    account.group(31, template=prefer("capacity-reservations-only"))
    for n in range(30):
        account.reservation(total=1, free=0, id=f"cr-{n}", match="open")
        account.members(1, slot=f"cr-{n}")
    account.fails(no_capacity())
    cause = account.diagnose().causes()["pool"]
    assert "more, and needs 1 more slot" in cause.summary
    assert sum("pool holds 1" in line.text for line in cause.evidence) == MANY_ALIKE
