"""Will it launch: the counts, what stops the rest, and what is not known."""

from copy import deepcopy
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.analysis.preflight import TooMany, preflight
from capacity.core.coverage import ResourceType
from capacity.core.documents import Location
from capacity.core.pools import Member, ScheduledAction
from capacity.core.resources import Instance, PlacementGroup, ReservationPolicy
from capacity.rules import RULES, diagnose
from tests.support.cases import AT, case_names
from tests.support.reserved import GPU, HERE, HOUR, MINUTE, START, account, block, group, slots
from tests.support.what_if import case_snapshot

P_QUOTA, VCPUS = "L-417A185B", 96
OPEN = {"market": "on-demand", "policy": ReservationPolicy()}
ONLY_RESERVED = {"market": "on-demand"}
IDLE = slots(free=4, targeted=False)


def pool(launch=OPEN, **more):
    return group(launch=launch, **{"max_size": 20, "scheduled": []} | more)


def ask(count, *things, when=None, quota=10_000, **options):
    snapshot = account(AT, *things, **options)
    snapshot.quotas[P_QUOTA] = quota
    return preflight(RULES, snapshot, snapshot.pools[0], count, when)


def counts(answer):
    return answer.running, answer.assured, answer.on_stock, answer.stopped, answer.unknown


def test_only_reserved_slots_make_a_go():
    assert ask(4, pool(), IDLE).verdict == "go"
    more = ask(6, pool(), IDLE)
    assert (more.verdict, counts(more)) == ("depends-on-stock", (0, 4, 2, 0, 0))


@pytest.mark.parametrize(
    ("asked", "options", "rule", "expected"),
    [
        (pool(max_size=6), {}, "pool-at-max", (0, 4, 2, 4, 0)),
        (pool(), {"quota": 7 * VCPUS}, "quota-exceeded", (0, 4, 3, 3, 0)),
        (pool(), {"quota": 0}, "quota-exceeded", (0, 4, 0, 6, 0)),
        (pool(), {"addresses": 5}, "subnet-exhausted", (0, 4, 1, 5, 0)),
        (pool(ONLY_RESERVED), {}, "reservation-exhausted", (0, 4, 0, 6, 0)),
        (pool(suspended={"Launch": "by hand"}), {}, "launch-suspended", (0, 0, 0, 10, 0)),
        (pool(OPEN | {"architecture": "arm64"}), {}, "architecture-mismatch", (0, 0, 0, 10, 0)),
        (
            pool(OPEN | {"placement_group": PlacementGroup("apart", strategy="spread")}),
            {},
            "placement-group-limit",
            (0, 0, 7, 3, 0),
        ),
    ],
)
def test_what_stops_the_rest(asked, options, rule, expected):
    answer = ask(10, asked, IDLE, **options)
    assert (answer.verdict, answer.rules, counts(answer)) == ("no-go", [rule], expected)


def test_slots_outside_the_placement_group_assure_nothing():
    grouped = pool(OPEN | {"placement_group": PlacementGroup("tight", strategy="cluster")})
    answer = ask(4, grouped, IDLE)
    assert (answer.verdict, answer.assured) == ("depends-on-stock", 0)
    assert [f.rule for f in answer.warnings] == ["placement-group-blocks-reservation"]


@pytest.mark.parametrize(
    ("when", "rule"),
    [
        (None, "reservation-not-started"),
        (START - MINUTE, "reservation-not-started"),
        (START, None),
        (START + 23 * HOUR, None),
        (START + 23.75 * HOUR, "reservation-ending"),
        (START + 30 * HOUR, "reservation-ending"),
    ],
)
def test_a_block_serves_from_its_start_to_its_drain(when, rule):
    answer = ask(4, group(), block(), when=when)
    assert answer.rules[:1] == ([rule] if rule else [])
    assert answer.assured == (0 if rule else 4)


def test_an_unpaid_block_assures_nothing():
    answer = ask(4, group(), block(state="payment-pending"), when=START)
    assert (answer.verdict, counts(answer)) == ("unknown", (0, 0, 0, 0, 4))


def test_a_scheduled_action_may_raise_the_maximum():
    raised = group(max_size=0, scheduled=[ScheduledAction("up", START, max_size=4)])
    assert ask(4, raised, block(), when=START).verdict == "go"


def test_a_pool_that_wants_the_same_slots_goes_first():
    rival = group("rival", scheduled=[ScheduledAction("up", START, desired=3)])
    answer = ask(4, group(scheduled=[]), rival, block(), when=START)
    assert (answer.assured, answer.rules) == (1, ["reservation-exhausted"])


def test_booting_nodes_hold_their_slots():
    nodes = [Instance(f"i-{n}", GPU, "pending", HERE, AT, reservation_id="cr-1") for n in range(4)]
    members = [Member(node.id, GPU, "Pending") for node in nodes]
    booting = pool(ONLY_RESERVED, requested=4, members=members, instances=nodes)
    assert counts(ask(4, booting, slots(), *nodes)) == (4, 0, 0, 0, 0)


@pytest.mark.parametrize(
    "kind",
    [
        ResourceType.RESERVATIONS,
        ResourceType.INSTANCES,
        ResourceType.SUBNETS,
        ResourceType.ACTIVITIES,
        ResourceType.SCHEDULED_ACTIONS,
    ],
)
def test_missing_data_is_neither_go_nor_no_go(kind):
    answer = ask(4, group(), block(), when=START, denied=[kind])
    assert answer.verdict == "unknown"
    assert f"read:{kind}" in " ".join(answer.not_checked)


def test_a_config_takes_over_the_slots_of_the_pool_that_it_replaces():
    nodes = [Instance(f"i-{n}", GPU, "running", HERE, reservation_id="cr-1") for n in range(4)]
    running = pool(ONLY_RESERVED, requested=4, obtained=4, instances=nodes)
    declared = pool(ONLY_RESERVED, location=Location("main.tf"), obtained=None, group_name=None)
    assert counts(ask(4, declared, running, slots(), *nodes)) == (0, 4, 0, 0, 0)
    assert counts(ask(5, declared, running, slots(), *nodes)) == (0, 4, 0, 1, 0)


def test_a_reservation_that_a_config_has_yet_to_make_depends_on_stock():
    file = Location("main.tf")
    declared = pool(ONLY_RESERVED, location=file, obtained=None, group_name=None)
    assert counts(ask(4, declared, slots(free=4, location=file))) == (0, 0, 4, 0, 0)


def test_todays_shortage_says_nothing_of_next_week_but_a_denial_does():
    def verdicts(case):
        snapshot = case_snapshot(case)
        times = (None, snapshot.at + 168 * HOUR)
        return [preflight(RULES, snapshot, snapshot.pools[0], None, at).rules for at in times]

    assert verdicts("zone-out-of-capacity") == [["insufficient-capacity"], []]
    assert verdicts("kms-key-kills-instances") == [["kms-key-unusable"]] * 2


def test_a_pool_that_is_short_for_no_known_reason_is_no_go_ahead():
    answer = ask(4, pool(requested=4, gap_since=AT - HOUR), IDLE)
    assert answer.verdict == "unknown"
    assert "is short now" in answer.not_checked[0]


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        ("instances-never-join", "nodes-not-joining"),
        ("health-check-churn", "launch-loop"),
    ],
)
def test_nodes_that_launch_and_do_not_work_are_no_go(case, rule):
    snapshot = case_snapshot(case)
    assert preflight(RULES, snapshot, snapshot.pools[0]).rules == [rule]


def test_a_count_beyond_reason_is_refused():
    with pytest.raises(TooMany):
        ask(10_001, pool())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*(st.integers(0, 12) for _ in range(4)), st.integers(1, 12))
def test_the_counts_are_the_least_of_the_limits(free, maximum, addresses, spare_quota, count):
    idle = replace(IDLE, total=12, available=free)
    quota = (12 + spare_quota) * VCPUS
    answer = ask(count, pool(max_size=maximum), idle, quota=quota, addresses=addresses)
    gets = min(count, maximum, addresses, free + spare_quota)
    assert counts(answer) == (0, min(gets, free), gets - min(gets, free), count - gets, 0)
    assert (answer.verdict == "no-go") == (gets < count)


@pytest.mark.parametrize("case", case_names())
def test_every_pool_of_every_case(case):
    snapshot = case_snapshot(case)
    causes, before = diagnose(snapshot).causes(), deepcopy(snapshot)
    for each in snapshot.pools:
        answer = preflight(RULES, snapshot, each)
        assert sum(counts(answer)) == answer.count
        assert min(counts(answer)) >= 0
        assert set(answer.rules) <= {rule.id for rule in RULES}
        if (
            each.live
            and each.name not in causes
            and each.requested == each.obtained == answer.count
        ):
            assert answer.verdict == "go"
        if answer.verdict == "go":
            assert answer.running + answer.assured == answer.count
    assert snapshot == before
