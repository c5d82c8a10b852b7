from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.waiting import WaitingWork
from capacity.rules import diagnose
from tests.support.accounts import Account, in_group, no_capacity
from tests.support.autoscaled import DISCOVERY, Cluster, autoscaler, status_yaml, words
from tests.support.cases import AT
from tests.support.kube import BIG, event, job, pending

WAITING = "work-waiting"
QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 64 allows."


def test_a_pod_that_has_waited_ten_minutes_is_an_unexplained_error():
    refusal = event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 something new")
    cluster = Cluster(pending("400Gi", minutes=10), refusal).pool()
    finding = cluster.finding(WAITING)
    assert cluster.verdicts() == [f"error {WAITING}"]
    assert (finding.subject, finding.since) == ("pool", AT - timedelta(minutes=10))
    assert "could not find the cause" in finding.summary
    assert [item.text for item in finding.evidence if item.quoted] == [
        "0/1 nodes are available: 1 Insufficient memory.",
        refusal["message"],
    ]


def gated():
    pod = pending("400Gi")
    pod["status"]["conditions"][0]["reason"] = "SchedulingGated"
    return pod


def suspended():
    made = job("400Gi") | {"status": {"conditions": [{"type": "Suspended", "status": "True"}]}}
    made["spec"]["suspend"] = True
    return made


def preempting():
    pod = pending("400Gi")
    pod["status"]["nominatedNodeName"] = "node-0"
    return pod


def refused(why):
    return [pending("400Gi"), event("NotTriggerScaleUp", f"pod didn't trigger scale-up: 1 {why}")]


def kept_apart(key):
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": key}]}
    message = "1 node(s) didn't match pod anti-affinity rules"
    return pending("1Gi", message=message, affinity={"podAntiAffinity": apart})


QUIET = {
    "nine minutes": [pending("400Gi", minutes=9)],
    "expendable": [pending("400Gi", priority=-11)],
    "expendable by a flag": [
        pending("400Gi", priority=5),
        autoscaler(DISCOVERY, "--expendable-pods-priority-cutoff", "10"),
    ],
    "held by a flag": [
        pending("400Gi", minutes=20),
        autoscaler(DISCOVERY, "--new-pod-scale-up-delay=30m"),
    ],
    "gated": [gated()],
    "suspended": [suspended()],
    "preempting": [preempting()],
    "unbound volume": [pending("1Gi", message="pod has unbound immediate PersistentVolumeClaims")],
    "volume elsewhere": [pending("1Gi", message="1 node(s) had volume node affinity conflict")],
    "volume, says the autoscaler": refused("node(s) had volume node affinity conflict"),
    "spread, says the autoscaler": refused("node(s) didn't match pod topology spread constraints"),
    "one for each zone": [kept_apart("topology.kubernetes.io/zone")],
    "just promised": [pending("400Gi"), event("TriggeredScaleUp", "pod triggered scale-up")],
}


@pytest.mark.parametrize("name", QUIET)
def test_pods_that_need_no_new_node_yet_stay_quiet(name):
    cluster = Cluster(*QUIET[name]).pool()
    assert cluster.verdicts() == []
    assert cluster.diagnose().health == {"pool": "healthy"}


@pytest.mark.parametrize(
    "objects",
    [
        [pending("400Gi", priority=-10)],
        [kept_apart("kubernetes.io/hostname")],
        [pending("400Gi"), event("TriggeredScaleUp", "pod triggered scale-up", minutes=40)],
        refused("node(s) had volume node affinity conflict, 1 max node group size reached"),
    ],
    ids=[
        "at the cut-off",
        "one for each node",
        "promised long ago",
        "only another group lacks the volume",
    ],
)
def test_look_alikes_that_do_need_a_node(objects):
    assert Cluster(*objects).pool().causes() == {"pool": WAITING}


def test_a_pod_that_no_node_would_hold_is_not_the_pools_fault():
    causes = Cluster(pending("600Gi")).pool().causes()
    assert causes == {"lab/default/job/align": "request-exceeds-node"}


@pytest.mark.parametrize("stage", ["asked for", "booting", "not ready", "just ready"])
def test_a_node_on_its_way_is_no_error_and_not_yet_health(stage):
    cluster = Cluster(pending("400Gi")).pool()
    if stage == "asked for":
        cluster.last["DesiredCapacity"] += 1
        cluster.activity("Launching a new EC2 instance: i-9", 0.5, status="PreInService")
    else:
        cluster.grow(1, minutes=2, joins=stage != "booting", ready=stage == "just ready")
    assert cluster.verdicts() == []
    assert cluster.diagnose().health == {"pool": "waiting"}


def test_only_the_pool_that_should_grow_is_blamed():
    cluster = Cluster(pending("1Gi", nodeSelector={"team": "b"})).pool(name="a").pool(name="b")
    assert cluster.causes() == {"b": WAITING}
    assert len(Cluster(pending("1Gi")).pool(name="a").pool(name="b").causes()) == 1


def test_a_full_group_that_scales_is_blamed_before_one_that_does_not():
    cluster = Cluster(pending("1Gi"), autoscaler()).pool(name="fixed", tags=()).pool(most=1)
    assert cluster.causes() == {"pool": "pool-at-max"}


def lowered(message, *minutes, pod_minutes=60):
    pods = [pending("400Gi", f"align-{n}", minutes=pod_minutes) for n in range(3)]
    cluster = Cluster(*pods, autoscaler(), status_yaml(scale_up="Backoff")).pool()
    cluster.fails(message, *minutes, aim=4)
    return cluster


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        (no_capacity(BIG), "insufficient-capacity"),
        (QUOTA, "quota-exceeded"),
        ("Something nobody has seen.", "unexplained-shortfall"),
    ],
)
def test_failed_launches_stay_the_cause_after_desired_was_lowered(message, rule):
    cluster = lowered(message, 25, 55)
    assert [v for v in cluster.verdicts() if v.startswith("error")] == [f"error {rule}"]
    assert message in words(cluster.finding(rule))
    assert "3 pods have waited" in words(cluster.finding(rule))


def test_the_pool_is_not_healthy_between_the_lowering_and_the_tenth_minute():
    diagnosis = lowered(no_capacity(BIG), 2, pod_minutes=3).diagnose()
    assert diagnosis.health == {"pool": "waiting"}
    assert not diagnosis.clears("pool", "insufficient-capacity")


def test_an_unreadable_cluster_does_not_clear_a_lowered_request():
    cluster = lowered(no_capacity(BIG), 25)
    cluster.objects = []
    snapshot = cluster.diagnose().snapshot
    assert diagnose(snapshot).clears("pool", "insufficient-capacity")
    snapshot.coverage[ResourceType.KUBERNETES] = FetchStatus(Status.FAILED)
    assert not diagnose(snapshot).clears("pool", "insufficient-capacity")


def test_one_booting_node_does_not_excuse_three_that_failed():
    cluster = lowered(no_capacity(BIG), 2)
    cluster.grow(1, minutes=2, joins=False)
    assert cluster.causes() == {"pool": "insufficient-capacity"}


def test_another_group_that_took_over_ends_the_error():
    cluster = lowered(no_capacity(BIG), 5).pool(3, "other", minutes=2, joins=False)
    assert cluster.causes() == {}


def test_a_failure_from_before_the_pods_is_not_their_cause():
    cluster = Cluster(pending("400Gi", minutes=12)).pool()
    cluster.fails(no_capacity(BIG), 55, aim=2)
    assert cluster.causes() == {"pool": WAITING}


@pytest.mark.parametrize(("rounds", "causes"), [((40, 20), {"pool": WAITING}), ((20,), {})])
def test_instances_that_are_replaced_before_they_join_are_not_on_their_way(rounds, causes):
    cluster = Cluster(pending("400Gi")).pool()
    for minutes in rounds:
        tags = {"aws:autoscaling:groupName": "pool"}
        cluster.instance(type=BIG, minutes=minutes, state="terminated", tags=tags)
    cluster.grow(1, minutes=3, joins=False)
    assert cluster.causes() == causes


@pytest.mark.parametrize(
    ("minutes", "failure", "rule"),
    [(9, None, None), (11, None, WAITING), (None, None, None), (None, QUOTA, "quota-exceeded")],
)
def test_work_of_any_launcher_is_judged_alike(minutes, failure, rule):
    account = Account()
    account.group(0, MaxSize=4)
    if failure:
        account.fails(failure, 5, aim=2)
    snapshot = account.diagnose().snapshot
    since = minutes and AT - timedelta(minutes=minutes)
    snapshot.pools[0].waiting = [WaitingWork("queue", "job", 2, since, "UNDETERMINED")]
    cause = diagnose(snapshot).causes().get("pool")
    assert (cause and cause.rule) == rule
    assert not cause or "UNDETERMINED" in words(cause)


def test_no_new_node_serves_a_pod_that_names_its_node():
    selector = {"kubernetes.io/hostname": "n1"}
    assert Cluster(pending("400Gi", nodeSelector=selector)).pool(labels=selector).verdicts() == []


def test_instances_that_never_joined_are_a_nearer_cause_than_the_autoscaler():
    cluster = Cluster(pending("400Gi"), autoscaler(ready=0)).pool(tags=())
    cluster.grow(1, minutes=30, joins=False)
    assert cluster.verdicts() == ["error nodes-not-joining"]


def test_a_pod_with_a_volume_waits_for_a_node_once_the_autoscaler_has_tried_one():
    message = "0/3 nodes are available: 1 Insufficient memory, 2 volume node affinity conflict."
    cluster = Cluster(autoscaler(), pending("400Gi", message=message)).pool()
    cluster.fails(no_capacity(BIG), 7, aim=2)
    assert cluster.causes() == {}
    cluster.objects.append(event("TriggeredScaleUp", "pod triggered scale-up", minutes=8))
    assert cluster.causes() == {"pool": "insufficient-capacity"}


def test_a_promised_node_does_not_make_an_unbound_volume_a_lack_of_nodes():
    pod = pending("400Gi", message="pod has unbound immediate PersistentVolumeClaims")
    promise = event("TriggeredScaleUp", "pod triggered scale-up", minutes=30)
    assert Cluster(autoscaler(), pod, promise).pool().causes() == {}


def test_a_spread_group_is_full_though_the_request_was_lowered():
    cluster = Cluster(autoscaler(), pending("400Gi")).pool(7)
    cluster.records["LaunchTemplateVersions"][-1]["LaunchTemplateData"] |= in_group("apart")
    cluster.fails(no_capacity(BIG), 9, aim=8)
    assert cluster.causes() == {"pool": "placement-group-limit"}
