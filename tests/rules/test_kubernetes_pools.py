import json
from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.rules import diagnose
from tests.support.accounts import ago, no_capacity
from tests.support.cases import AT, case_input
from tests.support.config_files import diagnose_files, found, read_files, unchecked
from tests.support.kube import (
    BIG,
    GROUP,
    check,
    listed,
    loud,
    node,
    node_pool,
    pending,
    requirement,
    thing,
)

AT_MAX, NOT_JOINING = "pool-at-max", "nodes-not-joining"
BATCH_NODE = node(instance="i-030f66b30229eb3e7")
UNJOINED = ("i-03e6344dc4208bb4a", "i-0c45aec039c987d29", "i-0fabec4514e9b923d")


def account(case, *state):
    files = {path.name: json.loads(path.read_text()) for path in case_input(case).iterdir()}
    return files | ({"cluster.json": listed(*state)} if state else {})


def full_pool(*state):
    return account("pods-wait-at-max-size", *state)


def failed_group(*state, issue=True):
    files = account("instances-never-join", *state)
    if not issue:
        files["nodegroup-default.json"]["nodegroup"] |= {"health": {}, "status": "ACTIVE"}
    return files


def joined(count, **settings):
    labels = {GROUP: "default"}
    return [node(f"n-{i}", instance=i, labels=labels, **settings) for i in UNJOINED[:count]]


def test_a_full_pool_is_told_how_far_to_grow():
    pods = [pending("200Gi", f"align-{n}") for n in range(3)]
    (finding,) = found(diagnose_files(full_pool(BATCH_NODE, *pods)), AT_MAX)
    assert (finding.subject, finding.severity) == ("lab/batch", "error")
    assert "maxSize=3" in finding.fix.snippet


@pytest.mark.parametrize(
    "state",
    [
        [BATCH_NODE, pending("400Gi", minutes=1)],
        [BATCH_NODE, pending("500Gi")],
        [BATCH_NODE, pending("1Gi", message="pod has unbound immediate PersistentVolumeClaims")],
        [BATCH_NODE, pending("400Gi"), node_pool(status={"resources": {"cpu": "0"}})],
        [node(instance="i-030f66b30229eb3e7", ready=False, minutes=1), pending("400Gi")],
    ],
    ids=["just made", "too large", "needs a volume", "Karpenter can help", "a node is on its way"],
)
def test_the_maximum_is_not_always_to_blame(state):
    assert not found(diagnose_files(full_pool(*state)), AT_MAX)


def test_a_pool_below_its_maximum_is_not_blamed():
    files = full_pool(BATCH_NODE, pending("400Gi"))
    files["groups.json"]["AutoScalingGroups"][0]["MaxSize"] = 2
    assert loud(diagnose_files(files)) == [("error", "work-waiting")]


def test_placeholder_pods_earn_a_warning():
    files = full_pool(BATCH_NODE, pending("400Gi", priority=-1))
    assert loud(diagnose_files(files)) == [("warning", AT_MAX)]


def test_nodes_alone_do_not_show_a_maximum():
    assert "maximum" in unchecked(check(listed(node(), pending("400Gi"))), AT_MAX)


@pytest.mark.parametrize(("limit", "rule"), [(100, AT_MAX), (128, "work-waiting")])
def test_a_node_pool_at_its_limit(limit, rule):
    pool = node_pool(
        requirement("node.kubernetes.io/instance-type", BIG),
        limits={"cpu": limit},
        status={"resources": {"cpu": "64"}},
    )
    state = listed(node(labels={"karpenter.sh/nodepool": "batch"}), pool, pending("400Gi"))
    assert loud(check(state)) == [("error", rule)]


@pytest.mark.parametrize(("reason", "fails"), [("LaunchFailed", 1), ("AwaitingReconciliation", 0)])
def test_a_node_claim_that_fails_to_launch(reason, fails):
    launched = {"type": "Launched", "status": "Unknown", "reason": reason, "message": no_capacity()}
    labels = {"karpenter.sh/nodepool": "gpu"}
    claim = thing(
        "karpenter.sh/v1", "NodeClaim", "gpu-x", {}, {"conditions": [launched]}, labels=labels
    )
    findings = found(check(claim), "node-claim-failing")
    assert [(f.subject, "no capacity" in f.summary) for f in findings] == [
        ("karpenter/gpu", True)
    ] * fails


def test_instances_without_a_node_are_named_and_priced():
    diagnosis = diagnose_files(failed_group(*joined(1), issue=False))
    (finding,) = found(diagnosis, NOT_JOINING)
    assert finding.summary.startswith("2 of 3")
    assert UNJOINED[0] not in finding.evidence[0].text
    assert finding.usd_per_hour == round(2 * finding.rate.usd_per_hour, 2)
    assert diagnosis.snapshot.pools[0].ready == 1


@pytest.mark.parametrize(("minutes", "errors"), [(5, 0), (20, 1)])
def test_a_node_that_is_not_ready_gets_fifteen_minutes(minutes, errors):
    files = failed_group(*joined(3, ready=False, minutes=minutes), issue=False)
    assert len(found(diagnose_files(files), NOT_JOINING)) == errors


def test_young_instances_are_booting():
    files = failed_group(*joined(1), issue=False)
    for reservation in files["instances.json"]["Reservations"]:
        for instance in reservation["Instances"]:
            instance["LaunchTime"] = ago(10)
    assert not found(diagnose_files(files), NOT_JOINING)


def test_a_stale_creation_failure_is_history():
    assert not found(diagnose_files(failed_group(*joined(3))), NOT_JOINING)
    files = failed_group()
    files["nodegroup-default.json"]["nodegroup"]["health"]["issues"][0]["resourceIds"] = ["i-0abc"]
    diagnosis = diagnose_files(files)
    assert not found(diagnosis, NOT_JOINING)
    assert "no Kubernetes data" in unchecked(diagnosis, NOT_JOINING)


@pytest.mark.parametrize("named", [{}, {"alpha.eksctl.io/cluster-name": "prod"}])
def test_the_nodes_of_another_cluster_say_nothing(named):
    stranger = node(instance="i-0123456789abcdef0", labels={GROUP: "default", **named})
    diagnosis = diagnose_files(failed_group(stranger, issue=False))
    assert diagnosis.snapshot.pools[0].ready is None
    assert "cluster prod" in unchecked(diagnosis, NOT_JOINING)


def test_a_node_that_is_no_instance_does_not_stop_the_check():
    hybrid = node("on-premises", labels={"eks.amazonaws.com/compute-type": "hybrid"})
    assert found(diagnose_files(failed_group(hybrid, *joined(1), issue=False)), NOT_JOINING)


def test_one_page_of_nodes_says_nothing():
    files = failed_group(*joined(1), issue=False)
    files["cluster.json"]["metadata"] = {"continue": "more"}
    diagnosis = diagnose_files(files)
    assert not found(diagnosis, NOT_JOINING)
    assert diagnosis.snapshot.reading(ResourceType.KUBERNETES).status is Status.PARTIAL


@pytest.mark.parametrize(("status", "clears"), [(Status.ABSENT, True), (Status.FAILED, False)])
def test_a_failing_cluster_read_clears_nothing(status, clears):
    snapshot = read_files(failed_group(issue=False))
    snapshot.coverage[ResourceType.KUBERNETES] = FetchStatus(status, AT - timedelta(minutes=1))
    diagnosis = diagnose(snapshot)
    assert diagnosis.clears("prod/default", NOT_JOINING) is clears
    assert diagnosis.clears("prod/default/job/align", "request-exceeds-node") is clears
