"""The link between a NodePool and reservations, and the fixes that make it."""

import pytest
import yaml

from capacity.analysis.readiness import checklist
from capacity.rules import RULES
from tests.support.accounts import FULL, GPU, THEIRS, ago, no_capacity
from tests.support.config_files import diagnose_files
from tests.support.karpenter import CAPACITY, POOL, Cluster, fleet_error
from tests.support.kube import requirement

BY_ID, BY_TAG = {"id": "cr-1"}, {"tags": {"team": "ll*"}}
TAGGED = {"Tags": [{"Key": "team", "Value": "llm"}]}
TOMORROW = {"State": "scheduled", "StartDate": ago(-1400), "ReservationType": "capacity-block"}
ZONE, FAMILY = "topology.kubernetes.io/zone", "karpenter.k8s.aws/instance-family"
RESERVATION_FULL = fleet_error(f"ReservationCapacityExceeded: {FULL}")


def cluster(capacity, *terms, slots=None, node_class=None, **pool):
    made = Cluster()
    made.reservation(**TAGGED | (slots or {}))
    made.node_pool(*capacity.split(), **pool)
    made.node_class(*terms, kind=pool.get("kind", "EC2NodeClass"), **node_class or {})
    return made


def fix_of(made):
    fix = made.diagnose().findings[0].fix
    assert fix.check.passed, fix.check
    return [part["spec"] for part in yaml.safe_load_all(fix.snippet)], fix


def allowing(*values):
    return {"template": {"spec": {"requirements": [requirement(CAPACITY, *values)]}}}


SELECTING = {"capacityReservationSelectorTerms": [BY_ID]}


@pytest.mark.parametrize("match", ["open", "targeted"])
@pytest.mark.parametrize(
    ("capacity", "terms", "because", "edits"),
    [
        ("reserved on-demand", [], "selects no reservation", [SELECTING]),
        ("reserved on-demand", [{"tags": {"team": "x"}}], "(tag team=x) matches no", [SELECTING]),
        ("reserved on-demand", [BY_TAG | {"ownerID": THEIRS}], "matches no active", [SELECTING]),
        (
            "on-demand",
            [BY_TAG],
            "selects the reservation, but",
            [allowing("reserved", "on-demand")],
        ),
        ("on-demand", [], "and the NodePool", [SELECTING, allowing("reserved", "on-demand")]),
    ],
)
def test_why_it_buys_on_demand_beside_idle_slots(capacity, terms, because, edits, match):
    made = cluster(capacity, *terms, slots={"match": match})
    made.nodes(2)
    assert made.verdicts() == ["error reservation-opted-out"]
    assert because in made.finding("reservation-opted-out").summary
    specs, fix = fix_of(made)
    assert specs == edits
    assert "falls back to On-Demand" in fix.summary


def test_a_capacity_block_is_offered_with_no_market_type():
    made = cluster("reserved on-demand", slots={"ReservationType": "capacity-block"})
    made.nodes(2)
    assert (made.verdicts(), fix_of(made)[0]) == (["error reservation-opted-out"], [SELECTING])


def test_auto_mode_is_told_of_its_own_class_and_of_open_reservations():
    made = cluster("reserved on-demand", kind="NodeClass")
    made.nodes(2, preference="open")
    assert made.verdicts() == ["error reservation-not-targeted"]
    specs, fix = fix_of(made)
    assert specs == [SELECTING]
    assert "NodeClass main" in fix.snippet and "EC2NodeClass" not in str(fix)
    assert "whole cluster stops using open reservations" in str(fix)


@pytest.mark.parametrize("capacity", ["reserved on-demand", ""])
def test_selected_but_unused(capacity):
    made = cluster(capacity, BY_ID)
    made.nodes(2, preference="open")
    assert made.verdicts() == ["error reservation-selected-unused"]
    assert "feature gate" in made.finding("reservation-selected-unused").fix.summary


def test_a_slot_that_came_free_beside_overflow_is_no_error():
    made = cluster("reserved on-demand", BY_ID, slots={"free": 1})
    made.nodes(3, slot="cr-1")
    made.nodes(1)
    assert made.verdicts() == ["warning reservation-selected-unused"]


@pytest.mark.parametrize(
    "about",
    [
        {"minutes": 5},
        {"requires": [requirement(CAPACITY, "on-demand")]},
        {"requires": [requirement(ZONE, "us-east-1b")], "zone": "b"},
    ],
)
def test_slots_that_its_nodes_could_not_have_taken_are_only_idle_and_stay_wanted(about):
    made = cluster("reserved on-demand", BY_TAG)
    made.nodes(**about)
    assert made.verdicts() == ["warning reservation-idle"]
    assert made.finding("reservation-idle").fix.summary.startswith("Keep the reservation")


def test_drift_replaces_a_reserved_node_quietly():
    made = cluster("reserved on-demand", BY_ID, slots={"total": 2, "free": 0})
    made.nodes(2, slot="cr-1")
    made.launch_fails(RESERVATION_FULL, minutes=2)
    made.nodes(minutes=1.9, joined=False, zone="b")
    assert made.verdicts() == []


def test_a_reserved_pool_may_have_subnets_in_other_zones():
    made = cluster("reserved", BY_TAG, slots={"free": 0})
    made.reservation(id="cr-old", State="expired", **TAGGED)
    made.nodes(4, slot="cr-1")
    assert (made.verdicts(), made.state()) == ([], (4, 4, "healthy"))


def test_pods_wait_on_a_full_reservation_and_karpenter_says_nothing():
    made = cluster("reserved", BY_ID, slots={"free": 0})
    made.nodes(4, slot="cr-1")
    made.pods_wait(2)
    assert made.verdicts() == ["error reservation-exhausted"]


def test_pods_that_insist_on_reserved_have_no_fallback():
    made = cluster("reserved on-demand", BY_ID, slots={"free": 0})
    made.nodes(4, slot="cr-1")
    made.nodes(1)
    made.pods_wait(nodeSelector={CAPACITY: "reserved"})
    assert made.verdicts() == ["error reservation-exhausted"]
    made.pods_wait()
    assert made.verdicts() == ["error work-waiting"]


def test_node_pools_that_share_a_class_each_take_what_suits_them():
    made = cluster("reserved", BY_TAG, slots={"free": 0})
    made.node_pool("reserved", "on-demand", name="cpu", types=["m5.large"])
    made.nodes(4, slot="cr-1")
    made.nodes(2, pool="cpu", type="m5.large")
    assert made.verdicts() == []


def test_a_selected_reservation_outside_the_subnets():
    made = cluster("reserved", BY_ID, slots={"zone": "c"}, replicas=2)
    assert made.verdicts() == ["error reservation-mismatch"]
    assert "us-east-1c" in made.finding("reservation-mismatch").summary


def test_a_selector_that_matches_nothing():
    elsewhere = {"InstanceType": "m5.large", "free": 0}
    made = cluster("reserved on-demand", {"tags": {"team": "x"}}, slots=elsewhere)
    assert made.verdicts() == ["warning reservation-not-selected"]
    made = cluster("reserved", {"tags": {"team": "x"}}, replicas=2)
    assert made.verdicts()[0] == "error reservation-not-selected"
    assert fix_of(made)[0] == [SELECTING]


@pytest.mark.parametrize(
    ("capacity", "verdict", "outcome"),
    [("reserved", "error", "launches fail"), ("reserved on-demand", "warning", "pays On-Demand")],
)
def test_an_ended_reservation_stops_only_a_pool_with_no_fallback(capacity, verdict, outcome):
    made = cluster(capacity, BY_ID, slots={"State": "expired"}, replicas=2)
    made.nodes(2 if verdict == "warning" else 0)
    assert made.verdicts() == [f"{verdict} reservation-inactive"]
    assert outcome in made.finding("reservation-inactive").summary


@pytest.mark.parametrize(("capacity", "fails"), [("reserved", True), ("reserved on-demand", False)])
def test_the_end_of_a_reservation_threatens_only_a_pool_with_no_fallback(capacity, fails):
    made = cluster(capacity, BY_ID, slots={"free": 0, "EndDate": ago(-120)})
    made.nodes(4, slot="cr-1")
    assert ("ended reservation fail" in made.finding("reservation-ending").fix.summary) == fails


def test_karpenters_early_drain_of_a_block_is_no_shortfall():
    block = {"free": 3, "ReservationType": "capacity-block", "EndDate": ago(-35)}
    made = cluster("reserved", BY_ID, slots=block, replicas=4)
    made.nodes(slot="cr-1", InstanceLifecycle="capacity-block")
    assert made.verdicts() == ["warning reservation-ending"]


def test_a_spot_pool_keeps_spot_when_it_is_allowed_reserved():
    made = cluster("spot", BY_ID)
    made.nodes(2, InstanceLifecycle="spot")
    fix = made.finding("reservation-not-selected").fix
    assert yaml.safe_load(fix.snippet)["spec"] == allowing("reserved", "spot")
    assert "2 of 2, in reserved slots" in fix.check.summary


def test_the_placement_group_of_the_class_blocks_the_reservation():
    group = {"placementGroupSelector": {"name": "tight"}, "zones": "a"}
    made = cluster("reserved", BY_ID, slots={"free": 2}, node_class=group, replicas=4)
    made.nodes(2, slot="cr-1")
    made.launch_fails(fleet_error(f"InsufficientInstanceCapacity: {no_capacity()}"))
    assert made.verdicts() == ["error placement-group-blocks-reservation"]
    assert fix_of(made)[0] == [{"placementGroupSelector": None}]


@pytest.mark.parametrize("term", [BY_ID, BY_TAG])
def test_tomorrows_block(term):
    made = cluster("reserved on-demand", term, slots=TOMORROW)
    assert made.verdicts() == []
    made = cluster("on-demand", term, slots=TOMORROW)
    assert made.verdicts() == ["warning reservation-not-selected"]
    assert fix_of(made)[0] == [allowing("reserved", "on-demand")]
    made.node_pool("reserved", name="blocks")
    assert made.verdicts() == []


@pytest.mark.parametrize(("capacity", "verdict"), [("reserved", "go"), ("on-demand", "no-go")])
def test_go_no_go_sees_the_link(capacity, verdict):
    snapshot = cluster(capacity, BY_TAG, slots=TOMORROW).diagnose().snapshot
    result = checklist(RULES, snapshot, snapshot.reservations["cr-1"])
    assert result.pools == (POOL,)
    assert {check.verdict for check in result.checks if "match" in check.title} == {"go"}
    targeted = next(check for check in result.checks if "targets" in check.title)
    assert targeted.verdict == verdict
    assert ("reserved in the NodePool" in targeted.detail) == (verdict == "no-go")


@pytest.mark.parametrize(
    ("reserved", "pool", "verdict"),
    [
        ("m6i.2xlarge", {"more": [requirement(FAMILY, "m6i", "m6a")]}, "error"),
        ("m6i.2xlarge", {}, "warning"),
        ("m6i.large", {}, None),
        ("m6g.2xlarge", {}, None),
        ("m6i.24xlarge", {}, None),
        (GPU, {}, None),
        ("m6i.2xlarge", {"more": [requirement(FAMILY, "m6a")]}, None),
    ],
)
def test_another_type_is_blamed_only_where_the_reserved_one_would_do(reserved, pool, verdict):
    made = cluster("on-demand", slots={"InstanceType": reserved, "match": "open"}, types=(), **pool)
    made.nodes(4, type="m6a.2xlarge")
    expected = f"{verdict} reserved-type-not-first" if verdict else "warning reservation-idle"
    assert made.verdicts() == [expected]


def test_a_pool_that_allows_any_type_is_not_charged_for_an_unrelated_reservation():
    made = cluster("on-demand", slots={"match": "open"}, types=())
    made.nodes(type="m5.large", preference="open")
    made.pods_wait(minutes=3)
    made.launch_fails(fleet_error(f"InsufficientInstanceCapacity: {no_capacity('m5.large')}"))
    assert made.verdicts() == ["error insufficient-capacity", "warning reservation-idle"]
    assert made.finding("insufficient-capacity").reservation_id is None


def test_a_fix_never_narrows_a_node_pool_that_lists_no_types():
    made = cluster("on-demand", slots={"free": 0}, types=(), more=[requirement(FAMILY, "p4d")])
    made.pods_wait(minutes=3)
    made.launch_fails(fleet_error(f"InsufficientInstanceCapacity: {no_capacity()}"))
    assert "instance-type" not in made.finding("insufficient-capacity").fix.snippet


def test_without_its_class_a_pool_keeps_the_fallback_that_its_node_pool_allows():
    made = cluster("reserved on-demand", BY_ID, slots={"free": 0})
    made.unread = ["EC2NodeClass"]
    made.nodes(4, slot="cr-1")
    (pool,) = made.diagnose().snapshot.pools
    assert [(x.policy.reservation_ids, x.policy.required) for x in pool.launches] == [
        (("cr-1",), False)
    ]


def test_a_manifest_is_checked_against_the_account():
    made = cluster("on-demand", BY_ID)
    manifests = [{k: v for k, v in each.items() if k != "status"} for each in made.objects]
    made.objects, made.unread = [], ["Node", "Pod", "NodeClaim", "Event"]
    files = {f"{n}.json": data for n, data in enumerate(made.documents())}
    findings = diagnose_files(files | {"pool.yaml": yaml.safe_dump_all(manifests)}).findings
    assert ("reservation-not-selected", "pool.yaml") in [
        (f.rule, f.location.file) for f in findings if f.location
    ]
