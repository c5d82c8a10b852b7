"""Karpenter's Events, NodeClaims, conditions and log, as demand and as causes."""

import json
import random
import re

import pytest

from capacity.core.attempts import AttemptSource, ErrorType
from tests.support.accounts import GPU, ago, no_capacity
from tests.support.cases import case_input
from tests.support.config_files import diagnose_files
from tests.support.karpenter import (
    CAPACITY,
    NOT_TRIED,
    POOL,
    QUOTA,
    Cluster,
    claim_event,
    condition,
    fleet_error,
)
from tests.support.kube import event, listed, requirement

NO_STOCK = f"InsufficientInstanceCapacity: {no_capacity()}"
NO_ADDRESSES = "InsufficientFreeAddressesInSubnet: There are not enough free addresses in subnet"
NO_SPOT = "InsufficientInstanceCapacity: There is no Spot capacity available that matches."
NO_ROLE = (
    "AuthFailure.ServiceLinkedRoleCreationNotPermitted: The provided credentials do not have "
    "permission to create the service-linked role for EC2 Spot Instances."
)
AWS_DATA = ("CapacityReservations", "Reservations", "AutoScalingGroups", "Activities")


def cluster(*capacity, nodes=1, waiting=1, unread=(), **pool):
    made = Cluster(unread)
    made.node_pool(*capacity or ["on-demand"], **pool)
    made.node_class()
    made.nodes(nodes)
    made.pods_wait(waiting, minutes=3)
    return made


def attempts(diagnosis, name=POOL):
    return next(pool for pool in diagnosis.snapshot.pools if pool.name == name).attempts


@pytest.mark.parametrize("nodes", [0, 1])
@pytest.mark.parametrize(
    ("capacity", "error", "rule"),
    [
        ("on-demand", fleet_error(QUOTA), "quota-exceeded"),
        ("on-demand", fleet_error(NO_STOCK), "insufficient-capacity"),
        ("on-demand", fleet_error(NO_ADDRESSES, NO_STOCK), "subnet-exhausted"),
        ("on-demand", NOT_TRIED, "insufficient-capacity"),
        ("on-demand", fleet_error("NeverSeen: Something new."), "node-claim-failing"),
        ("spot", fleet_error(NO_SPOT), "spot-unavailable"),
        ("spot", fleet_error("UnfulfillableCapacity: Unable to fulfill."), "spot-unavailable"),
        ("spot", fleet_error(NO_ROLE), "account-restricted"),
    ],
)
def test_an_event_alone_names_the_cause(capacity, error, rule, nodes):
    made = cluster(capacity, nodes=nodes)
    made.launch_fails(error)
    assert made.verdicts() == [f"error {rule}"]
    assert made.state() == (nodes + 1, nodes, "error")


@pytest.mark.parametrize(
    ("reason", "message", "rule"),
    [
        ("Unauthorized", "User is not authorized to perform this operation", "launch-denied"),
        ("VCPULimitExceeded", "It would exceed your VCPU quota", "quota-exceeded"),
        ("SpotQuotaExceeded", "It would exceed your spot instance quota", "quota-exceeded"),
        ("AMINotFound", "AMI used for instance launch is gone", "launch-template-invalid"),
        ("SpotSLRCreationFailed", "No permission for the role", "account-restricted"),
        ("LaunchFailed", "Instance launch failed", "node-claim-failing"),
    ],
)
def test_failing_claims_are_counted_and_explained(reason, message, rule):
    made = cluster()
    for minutes in (1, 4):
        made.claim(condition("Launched", "Unknown", reason, message, minutes))
    assert made.verdicts() == [f"error {rule}"]
    assert made.state() == (3, 1, "error")


def test_claims_that_fail_together_add_up_and_retries_do_not():
    made = cluster(waiting=3)
    for minutes in (1, 1.2, 2, 5):
        for _ in range(3):
            made.launch_fails(fleet_error(QUOTA), minutes)
    assert made.state() == (4, 1, "error")


def test_karpenters_pause_after_a_refusal_does_not_hide_the_refusal():
    made = cluster()
    made.launch_fails(fleet_error(QUOTA), minutes=3)
    made.launch_fails(NOT_TRIED, minutes=1)
    assert made.verdicts() == ["error quota-exceeded"]


def test_the_copy_of_an_event_on_the_pod_is_the_same_failure():
    made = cluster()
    claim = made.launch_fails(fleet_error(QUOTA))["involvedObject"]["name"]
    words = f"NodeClaim {claim} nominated for this pod failed to launch: {fleet_error(QUOTA)}"
    made.put(event("InsufficientCapacityError", words, source="karpenter"))
    assert made.state() == (2, 1, "error")
    del made.objects[-2]
    assert made.verdicts() == ["error quota-exceeded"]


@pytest.mark.parametrize(
    ("label", "values", "running", "codes"),
    [
        ("family", ["g5", "g6"], "g5.xlarge", ["L-DB2E81BA"]),
        ("category", ["c", "m", "r"], "m5.large", ["L-1216C47A"]),
        ("category", ["g", "m"], "m5.large", []),
    ],
)
def test_a_quota_is_named_only_where_all_allowed_types_share_it(label, values, running, codes):
    allowed = requirement(f"karpenter.k8s.aws/instance-{label}", *values)
    made = cluster(types=(), more=[allowed], nodes=0)
    made.nodes(type=running)
    made.launch_fails(fleet_error(QUOTA))
    assert re.findall(r"L-\w+", made.finding("quota-exceeded").summary) == codes


def test_an_event_beside_its_cloudtrail_record_counts_once():
    alone = diagnose_files({}, [case_input("karpenter-vcpu-quota")])
    before = attempts(alone, "train/gpu")
    failed = claim_event("gpu-aaaaa", fleet_error(QUOTA))
    failed["lastTimestamp"] = before[0].at.isoformat()
    both = diagnose_files({"events.json": listed(failed)}, [case_input("karpenter-vcpu-quota")])
    assert attempts(both, "train/gpu") == before


def test_an_old_event_is_history():
    made = cluster()
    made.launch_fails(fleet_error(QUOTA), minutes=45)
    assert (made.verdicts(), made.state()) == ([], (1, 1, "healthy"))


@pytest.mark.parametrize("without", [(), AWS_DATA])
def test_a_later_launch_makes_a_failure_good(without):
    made = cluster()
    made.launch_fails(fleet_error(NO_STOCK), minutes=2)
    made.nodes(minutes=1, joined=False, zone="b")
    assert made.verdicts(without) == []


def test_a_failure_that_no_pod_waits_on_is_over():
    made = cluster(waiting=0)
    made.launch_fails(fleet_error(NO_STOCK))
    made.node_pool("on-demand", name="other")
    made.pods_wait(minutes=2, nodeSelector={"karpenter.sh/nodepool": "other"})
    assert made.verdicts() == []
    made.unread = ["Pod"]
    assert made.verdicts() == ["error insufficient-capacity"]


def test_a_failure_is_not_held_against_pods_that_came_after_it():
    made = cluster()
    made.launch_fails(fleet_error(QUOTA), minutes=15)
    assert made.verdicts() == []


def test_another_node_pool_may_take_the_pods():
    made = cluster()
    made.node_pool("on-demand", name="fallback")
    made.launch_fails(fleet_error(NO_STOCK), minutes=2)
    assert made.verdicts() == ["error insufficient-capacity"]
    made.nodes(pool="fallback", minutes=1, joined=False)
    assert made.verdicts() == []


def test_one_larger_node_may_take_the_pods_of_several_failed_claims():
    made = cluster(waiting=2)
    for _ in range(2):
        made.launch_fails(fleet_error(NO_STOCK), minutes=2)
    made.nodes(minutes=1, joined=False)
    words = f"Pod should schedule on: nodeclaim/{made.objects[-1]['metadata']['name']}"
    made.put(event("Nominated", words, name="align-a", source="karpenter"))
    assert made.verdicts() == ["error insufficient-capacity"]
    made.put(event("Nominated", words, name="align-b", source="karpenter"))
    assert made.verdicts() == []


def test_a_claim_on_its_way_is_no_failure():
    made = cluster()
    made.claim(condition("Launched", "Unknown", "AwaitingReconciliation"))
    assert made.verdicts() == []


def test_the_events_of_a_deleted_node_pool_make_no_pool():
    made = cluster()
    made.launch_fails(fleet_error(QUOTA), pool="old")
    assert [pool.name for pool in made.diagnose().snapshot.pools] == [POOL]


@pytest.mark.parametrize(
    ("unread", "health"), [((), "healthy"), (["Event"], "unknown"), (["NodeClaim"], "unknown")]
)
def test_without_cloudtrail_health_takes_claims_and_events(unread, health):
    for nodes in (0, 1):
        assert cluster(nodes=nodes, waiting=0, unread=unread).state()[1:] == (nodes, health)


def test_an_unknown_pool_says_what_would_show_its_failures():
    reasons = [e.reason for e in cluster(unread=["Event"]).diagnose().unchecked_for(POOL)]
    assert any("CloudTrail" in reason and "nodeclaims,events" in reason for reason in reasons)


def test_a_static_pool_requests_its_replicas():
    made = cluster(replicas=3, waiting=0)
    made.launch_fails(fleet_error(QUOTA), minutes=40)
    assert (made.state(), made.verdicts()) == ((3, 1, "error"), ["error quota-exceeded"])


def test_a_static_pool_that_has_just_grown_is_not_short():
    made = cluster(replicas=3, waiting=0)
    for _ in range(2):
        made.claim(condition("Launched", "Unknown", "AwaitingReconciliation"))
    assert (made.state(), made.verdicts()) == ((3, 1, "waiting"), [])


@pytest.mark.parametrize(("limit", "verdicts"), [(2, ["error replicas-above-limit"]), (3, [])])
def test_replicas_beside_the_node_limit(limit, verdicts):
    made = cluster(replicas=3, nodes=limit, waiting=0, limits={"nodes": str(limit)})
    assert made.verdicts() == verdicts


@pytest.mark.parametrize(("zones", "rule"), [("c", "type-not-offered"), ("bc", "work-waiting")])
def test_pods_wait_for_a_type_that_the_subnets_zones_lack(zones, rule):
    made = cluster(nodes=0, waiting=0)
    made.offer(GPU, zones)
    assert made.verdicts() == []
    made.pods_wait()
    assert made.verdicts() == [f"error {rule}"]


def broken_class(kind="EC2NodeClass", status="False", minutes=30, **pool):
    made = Cluster()
    ready = condition("Ready", status, "UnhealthyDependents", "NodeClassReady=False", minutes)
    made.node_pool("on-demand", kind=kind, conditions=[ready], **pool)
    subnets = condition("SubnetsReady", status, "SubnetsNotFound", "No Subnets match", minutes)
    made.node_class(kind=kind, status={"conditions": [ready, subnets]})
    made.nodes()
    return made


@pytest.mark.parametrize("kind", ["EC2NodeClass", "NodeClass"])
def test_a_class_that_is_not_ready(kind):
    made = broken_class(kind)
    assert made.verdicts() == ["warning node-pool-not-ready"]
    made.pods_wait()
    assert made.verdicts() == ["error node-pool-not-ready"]
    summary = made.finding("node-pool-not-ready").summary
    assert f"since {kind} main is not ready: No Subnets match" in summary


def test_a_class_that_was_just_edited_is_no_fault():
    assert broken_class(status="Unknown", minutes=1).verdicts() == []


def test_instances_that_never_register():
    fault = condition("NodeRegistrationHealthy", "False", "RegistrationFailed", "Failed", 60)
    made = cluster(conditions=[condition("Ready"), fault], waiting=0)
    assert made.verdicts() == ["warning node-claim-not-registering"]
    made.nodes(minutes=8, joined=False)
    assert made.verdicts() == ["error node-claim-not-registering"]
    made.nodes(minutes=4)
    assert made.verdicts() == []


@pytest.mark.parametrize(
    ("error", "severity"),
    [
        (NO_ROLE, "warning"),
        ("MaxSpotInstanceCountExceeded: Max spot", "warning"),
        (NO_SPOT, "info"),
    ],
)
def test_on_demand_where_spot_is_allowed_is_explained(error, severity):
    made = cluster("spot", "on-demand", nodes=0, waiting=0)
    made.launch_fails(fleet_error(error), minutes=30.1)
    made.nodes(minutes=30)
    (finding,) = made.diagnose().findings
    assert (finding.rule, finding.severity) == ("spot-fallback", severity)
    assert finding.evidence[-1].text.startswith(error)


def test_on_demand_that_the_pods_asked_for_is_no_fallback():
    made = cluster("spot", "on-demand", nodes=0, waiting=0)
    made.nodes(requires=[requirement(CAPACITY, "on-demand")])
    assert made.diagnose().findings == []


def log_line(claim, error, message="failed launching nodeclaim"):
    line = {"level": "ERROR", "time": ago(1), "logger": "controller", "message": message}
    return json.dumps(line | {"NodeClaim": {"name": claim}, "error": error}, separators=",:")


@pytest.mark.parametrize(
    "saved",
    [
        "{other}\n{failed}\n",
        "[pod/karpenter-0/controller] {other}\n[pod/karpenter-0/controller] {failed}\n",
        'Found 2 pods, using pod/karpenter-0\n{failed}\npanic: stop\n{{"level":"INFO","ti',
    ],
)
def test_the_log_gives_what_the_event_cut_off(saved):
    error = fleet_error(NO_STOCK, NO_STOCK.replace("1a", "1b"), QUOTA)
    made = cluster()
    claim = made.launch_fails(error)["involvedObject"]["name"]
    assert made.verdicts() == ["error insufficient-capacity"]
    files = {f"{n}.json": data for n, data in enumerate(made.documents())}
    log = saved.format(other=log_line("gpu-zzzzz", "", "created"), failed=log_line(claim, error))
    diagnosis = diagnose_files(files | {"karpenter.log": log})
    assert diagnosis.findings[0].rule == "quota-exceeded"
    assert {(a.source, a.asked) for a in attempts(diagnosis)} == {(AttemptSource.KARPENTER_LOG, 1)}


@pytest.mark.slow
def test_an_error_cut_anywhere_is_one_failure_and_never_the_constant_code():
    rng, error = random.Random(11), fleet_error(QUOTA[:80], NO_ADDRESSES)
    for cut in rng.sample(range(len(fleet_error()[:62]) + 20, len(error)), 25):
        made = cluster()
        made.launch_fails(error[:cut] + "...")
        kinds = {attempt.error_type for attempt in attempts(made.diagnose())}
        assert ErrorType.VCPU_QUOTA in kinds and ErrorType.UNFULFILLABLE not in kinds
        assert made.state() == (2, 1, "error")


def test_a_young_instance_is_not_awaited_if_those_before_it_never_joined():
    cluster = Cluster()
    cluster.node_pool("on-demand")
    cluster.node_class()
    cluster.nodes(2)
    cluster.pods_wait(minutes=50)
    cluster.nodes(1, joined=False, minutes=4)
    assert cluster.verdicts() == []
    tags = {"karpenter.sh/nodepool": "gpu", "eks:eks-cluster-name": "lab"}
    for minutes in (49, 34, 19):
        cluster.instance(minutes=minutes, state="terminated", tags=tags)
    assert cluster.verdicts() == ["error work-waiting"]
    assert "failing to join" in str(cluster.finding("work-waiting").evidence)


def test_a_shortage_of_spot_does_not_spoil_the_fix_for_on_demand():
    cluster = Cluster()
    cluster.node_pool("spot", "on-demand")
    cluster.node_class()
    cluster.nodes(1)
    cluster.pods_wait()
    no_spot = "InsufficientInstanceCapacity: There is no Spot capacity available."
    cluster.launch_fails(fleet_error(no_spot), 4)
    cluster.launch_fails(fleet_error(QUOTA), 3.9)
    assert "request-service-quota-increase" in cluster.finding("quota-exceeded").fix.snippet


def test_nodes_without_a_device_plugin_are_noticed_at_the_limit_too():
    cluster = Cluster()
    node_pool = cluster.node_pool("on-demand", limits={"nvidia.com/gpu": "16"})
    node_pool["status"]["resources"] = {"nvidia.com/gpu": "16"}
    cluster.node_class()
    cluster.nodes(2)
    cluster.pods_wait(requests={"nvidia.com/gpu": "8"})
    assert cluster.verdicts() == ["error nodes-unusable"]
