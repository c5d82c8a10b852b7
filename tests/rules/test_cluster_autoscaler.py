import json
import random
import shlex

import pytest

from capacity.collect.kubernetes.slim import slim
from capacity.redaction import Redactor
from tests.support.accounts import diagnose_documents, no_capacity
from tests.support.autoscaled import (
    DISCOVERY,
    ENABLED,
    OWNED,
    TEMPLATE,
    Cluster,
    autoscaler,
    status_text,
    status_yaml,
    words,
)
from tests.support.kube import BIG, event, listed, pending, requirement

WAITING, IGNORES, MISMATCH = "work-waiting", "autoscaler-ignores-group", "node-template-mismatch"
STOPPED, BACKOFF = "autoscaler-stopped", "autoscaler-backoff"
TAGS = {ENABLED: "true", OWNED: "owned"}


def tags_in(fix):
    command = shlex.split(fix.snippet)
    return {tag["Key"]: tag["Value"] for tag in json.loads(command[command.index("--tags") + 1])}


@pytest.mark.parametrize("status", [status_yaml, status_text])
@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, WAITING),
        ({"scale_up": "Backoff"}, BACKOFF),
        ({"name": "another"}, IGNORES),
        ({"cluster": "Unhealthy"}, STOPPED),
        ({"minutes": 30, "scale_up": "Backoff"}, STOPPED),
        ({"most": 1}, STOPPED),
    ],
)
def test_the_status_is_read_in_both_formats(status, settings, rule):
    assert Cluster(pending("400Gi"), status(**settings)).pool().verdicts() == [f"error {rule}"]
    assert Cluster(status(**settings)).pool().verdicts() == []


@pytest.mark.parametrize("status", [status_yaml, status_text])
def test_a_damaged_status_stops_nothing(status):
    rng = random.Random(1)
    for _ in range(25):
        damaged = status(scale_up="Backoff")
        text, cut = damaged["data"]["status"], rng.randrange(200)
        damaged["data"]["status"] = text[:cut] + rng.choice(["", "[", "\n- 7\n", text[cut + 9 :]])
        assert "pool" in Cluster(pending("400Gi"), damaged).pool().causes()


@pytest.mark.parametrize(
    ("reason", "rule", "confidence"),
    [
        ("1 in backoff after failed scale-up", BACKOFF, "possible"),
        ("1 max cluster cpu, memory limit reached", STOPPED, "confirmed"),
    ],
)
def test_its_event_on_the_pod_gives_the_reason(reason, rule, confidence):
    refusal = event("NotTriggerScaleUp", f"pod didn't trigger scale-up: {reason}")
    finding = Cluster(pending("400Gi"), refusal).pool().finding(rule)
    assert (finding.severity, finding.confidence) == ("error", confidence)
    assert refusal["message"] in words(finding)


def test_an_event_of_the_newer_api_is_read_alike():
    older = event("NotTriggerScaleUp", "1 in backoff after failed scale-up")
    newer = {key: older[key] for key in ("kind", "metadata", "reason")} | {
        "apiVersion": "events.k8s.io/v1",
        "regarding": older["involvedObject"],
        "note": older["message"],
        "reportingController": "cluster-autoscaler",
        "eventTime": older["lastTimestamp"],
    }
    one, other = (Cluster(e).pool().diagnose().snapshot.kubernetes.events for e in (older, newer))
    assert [(e.message, e.name, e.source, e.last_at) for e in one] == [
        (e.message, e.name, e.source, e.last_at) for e in other
    ]


def test_an_autoscaler_that_does_not_run():
    finding = Cluster(pending("400Gi"), autoscaler(ready=0)).pool().finding(STOPPED)
    assert finding.fix.snippet.endswith("deployment/ca")


@pytest.mark.parametrize(
    ("flag", "tags", "rule"),
    [
        (DISCOVERY, TAGS, WAITING),
        (DISCOVERY, {ENABLED: "true"}, IGNORES),
        (DISCOVERY, {ENABLED: "false", OWNED: ""}, WAITING),
        (f"--node-group-auto-discovery=asg:tag={ENABLED}=true", {ENABLED: "false"}, IGNORES),
        (DISCOVERY.replace("lab", "$(CLUSTER)"), TAGS, WAITING),
        ("--nodes=0:10:pool", {}, WAITING),
        ("--nodes=0:10:another", TAGS, IGNORES),
        ("--v=4", {}, WAITING),
    ],
)
def test_discovery_flags_are_held_against_the_groups_tags(flag, tags, rule):
    assert Cluster(pending("400Gi"), autoscaler(flag)).pool(tags=tags).causes() == {"pool": rule}
    assert Cluster(autoscaler(flag)).pool(tags=tags).verdicts() == []


def test_the_missing_discovery_tag_is_offered():
    cluster = Cluster(pending("400Gi"), autoscaler()).pool(tags=[ENABLED])
    assert tags_in(cluster.finding(IGNORES).fix) == {OWNED: "true"}


@pytest.mark.parametrize("name", ["<YOUR CLUSTER NAME>", "staging"])
def test_a_flag_that_names_another_cluster_is_corrected_and_not_copied(name):
    cluster = Cluster(pending("400Gi"), autoscaler(DISCOVERY.replace("lab", name))).pool()
    finding = cluster.finding(IGNORES)
    assert name in finding.summary
    assert ("lab" in finding.fix.summary, finding.fix.snippet) == (True, "")


def test_a_failed_launch_outranks_what_the_autoscaler_says():
    cluster = Cluster(pending("400Gi"), autoscaler(ready=0)).pool(tags=())
    cluster.fails(no_capacity(BIG), 5, aim=2)
    assert cluster.causes() == {"pool": "insufficient-capacity"}


def at_zero(pod, type=BIG, **template):
    tags = TAGS | {TEMPLATE + key.replace("_", "/"): value for key, value in template.items()}
    cluster = Cluster(pod, autoscaler()).pool(name="base", type="m5.large", memory="7Gi", most=1)
    return cluster.pool(0, tags=tags, type=type)


def affinity(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": [term]} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


GPU_TEAM = {"nodeSelector": {"team": "gpu"}}
DISK = {"requests": {"ephemeral-storage": "50Gi"}}
EITHER = {"affinity": affinity(requirement("a", "1"), requirement("team", "gpu"))}


@pytest.mark.parametrize(
    ("spec", "template", "tag"),
    [
        (GPU_TEAM, {}, "label/team"),
        (GPU_TEAM, {"label_team": "gpus"}, "label/team"),
        (GPU_TEAM, {"label_team": "gpu"}, None),
        (EITHER, {"label_team": "gpu"}, None),
        ({"nodeSelector": {"node.kubernetes.io/instance-type": BIG}}, {}, None),
        (DISK, {}, "resources/ephemeral-storage"),
        (DISK, {"resources_ephemeral-storage": "20Gi"}, "resources/ephemeral-storage"),
        (DISK, {"resources_ephemeral-storage": "100G"}, None),
        ({}, {"resources_memory": "64Gi"}, "resources/memory"),
        ({}, {"taint_dedicated": "ml:NoSchedule"}, "taint/dedicated"),
        ({}, {"taint_dedicated": "ml:PreferNoSchedule"}, None),
        ({"tolerations": [{"operator": "Exists"}]}, {"taint_dedicated": "ml:NoSchedule"}, None),
    ],
)
def test_a_pod_is_held_against_the_node_template_tags(spec, template, tag):
    cluster = at_zero(pending("100Gi", **spec), **template)
    assert cluster.causes() == {"pool": MISMATCH if tag else WAITING}
    assert not tag or TEMPLATE + tag in cluster.finding(MISMATCH).summary


def test_a_label_that_nothing_confirms_is_only_a_possible_cause():
    finding = at_zero(pending("100Gi", **GPU_TEAM)).finding(MISMATCH)
    assert finding.confidence == "possible"
    assert tags_in(finding.fix) == {f"{TEMPLATE}label/team": "gpu"}


def test_a_group_with_a_node_needs_no_template_tags():
    cluster = Cluster(pending("400Gi", nodeSelector={"team": "pool"}), autoscaler()).pool()
    assert cluster.causes() == {"pool": WAITING}


def test_an_empty_group_is_not_told_to_take_the_labels_of_a_full_one():
    cluster = at_zero(pending("1Gi", nodeSelector={"team": "base"}))
    assert cluster.causes() == {"base": "pool-at-max"}


def test_of_several_empty_groups_the_one_that_the_pod_names_is_blamed():
    key = "alpha.eksctl.io/nodegroup-name"
    cluster = Cluster(pending("1Gi", nodeSelector={key: "two"}), autoscaler())
    for name, group in (("one", "asg-a"), ("two", "asg-b"), ("three", "asg-c")):
        cluster.pool(0, group, TAGS | {key: name})
    assert cluster.causes() == {"asg-b": MISMATCH}


def test_an_old_status_beside_a_new_event_is_no_outage():
    objects = (pending("400Gi"), status_yaml(minutes=30), event("NotTriggerScaleUp", "no"))
    assert Cluster(*objects).pool().causes() == {"pool": WAITING}


@pytest.mark.parametrize(
    "cluster",
    [
        at_zero(pending("100Gi", **GPU_TEAM)),
        Cluster(pending("400Gi"), autoscaler()).pool(name="trainers", tags=[ENABLED]),
        Cluster(pending("400Gi"), status_text("trainers", "Backoff")).pool(name="trainers"),
        Cluster(pending("400Gi"), status_yaml("trainers", "Backoff")).pool(name="trainers"),
    ],
)
def test_a_redacted_poll_gives_the_same_cause(cluster):
    for made in (each for each in cluster.objects if each["kind"] == "Deployment"):
        running = {"nodeName": "n", **made["spec"]["template"]["spec"]}
        made |= {"apiVersion": "v1", "kind": "Pod", "spec": running, "status": {"phase": "Running"}}
    polled = [
        {"apiVersion": "v1", "kind": each["kind"]} | slim(each["kind"], each)
        for each in cluster.objects
    ]
    documents = [*cluster.documents()[:-1], listed(*polled)]
    hidden = Redactor(documents).data(documents)
    assert "trainers" not in json.dumps(hidden)
    rules = [finding.rule for finding in diagnose_documents(hidden).causes().values()]
    assert rules == [*cluster.causes().values()]


@pytest.mark.parametrize(
    ("reason", "rule"),
    [("1 node(s) didn't match Pod's node affinity/selector", MISMATCH), ("1 other", WAITING)],
)
def test_a_managed_group_needs_no_label_tag_unless_the_autoscaler_says_so(reason, rule):
    cluster = at_zero(pending("100Gi", **GPU_TEAM))
    cluster.node_group(labels={"team": "gpu"})
    cluster.objects.append(event("NotTriggerScaleUp", f"pod didn't trigger scale-up: {reason}"))
    assert cluster.causes() == {"lab/pool": rule}
    assert ("eks:DescribeNodegroup" in cluster.finding(rule).fix.summary) == (rule == MISMATCH)


def test_the_discovery_tag_alone_ties_an_empty_group_to_its_cluster():
    cluster = at_zero(pending("100Gi", **GPU_TEAM))
    cluster.last["Tags"].pop()
    assert cluster.causes() == {"pool": MISMATCH}
