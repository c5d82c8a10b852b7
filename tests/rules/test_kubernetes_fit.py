import pytest

from tests.support.cases import case_input
from tests.support.config_files import diagnose_files, found, unchecked
from tests.support.kube import (
    BIG,
    GROUP,
    KUEUE,
    check,
    container,
    daemon_set,
    eksctl,
    group,
    job,
    listed,
    loud,
    node,
    node_class,
    node_pool,
    pending,
    pod_spec,
    queues,
    requirement,
    running,
    thing,
)

EXCEEDS = "request-exceeds-node"
NEVER, CLOSE = [("error", EXCEEDS)], [("warning", "request-near-limit")]
OVERSOLD = [("warning", "queue-quota-exceeds-nodes")]
SMALL = group("small", "m6i.large", labels={"size": "small"})
TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
TOLERATED = [{"key": "dedicated", "operator": "Exists"}]
QUEUED = {"kueue.x-k8s.io/queue-name": "team"}
TYPE = "node.kubernetes.io/instance-type"
ONLY_BIG = requirement(TYPE, BIG)


def affinity(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


@pytest.mark.parametrize(
    ("spec", "outcome"),
    [
        (pod_spec("484Gi"), []),
        (pod_spec("500G"), []),
        (pod_spec("490Gi"), CLOSE),
        (pod_spec("0.49Ti"), NEVER),
        (pod_spec(requests={"cpu": "63770m"}), []),
        (pod_spec(requests={"cpu": 64}), NEVER),
        (pod_spec(requests={"nvidia.com/gpu": 1}), NEVER),
        (pod_spec(requests={"nvidia.com/gpu": 0}), []),
        ({"containers": [{"resources": {"limits": {"memory": "500Gi"}}}]}, NEVER),
        ({"containers": [{"resources": {"limits": {"cpu": 99}, "requests": {"cpu": 1}}}]}, []),
        ({"containers": [container("250Gi"), container("250Gi")]}, NEVER),
        (pod_spec("400Gi", initContainers=[container("400Gi")]), []),
        (pod_spec("1Gi", initContainers=[container("500Gi")]), NEVER),
        (
            pod_spec("400Gi", initContainers=[container("99Gi") | {"restartPolicy": "Always"}]),
            NEVER,
        ),
        (pod_spec("480Gi", overhead={"memory": "20Gi"}), NEVER),
        (pod_spec("1Gi", resources={"requests": {"memory": "500Gi"}}), NEVER),
        (pod_spec("1Gi", resources={"limits": {"memory": "500Gi"}}), []),
        (pod_spec(resources={"limits": {"memory": "500Gi"}}), NEVER),
    ],
)
def test_what_the_scheduler_counts(spec, outcome):
    assert loud(check(eksctl(), thing("v1", "Pod", "one", spec))) == outcome


@pytest.mark.parametrize(
    ("groups", "spec", "outcome"),
    [
        ([SMALL, group()], {}, []),
        ([SMALL, group()], {"nodeSelector": {"size": "small"}}, NEVER),
        ([SMALL, group()], {"nodeSelector": {TYPE: "m6i.large"}}, NEVER),
        (
            [SMALL, group()],
            {"affinity": affinity([requirement(GROUP, "batch", operator="NotIn")])},
            NEVER,
        ),
        ([SMALL, group()], {"affinity": affinity([requirement("size", "small")], [ONLY_BIG])}, []),
        ([SMALL, group(taints=[TAINT])], {}, NEVER),
        ([SMALL, group(taints=[TAINT])], {"tolerations": TOLERATED}, []),
        ([SMALL, group(taints=[TAINT | {"effect": "PreferNoSchedule"}])], {}, []),
        ([group(taints=[TAINT])], {"nodeSelector": {GROUP: "batch"}}, NEVER),
        ([group(taints=[TAINT])], {}, [("warning", EXCEEDS)]),
        (
            [SMALL, group("arm", "r7g.16xlarge")],
            {"nodeSelector": {"kubernetes.io/arch": "amd64"}},
            NEVER,
        ),
        ([group(instance_type=None, instanceTypes=["r7i.large", BIG])], {}, []),
    ],
)
def test_only_eligible_pools_count(groups, spec, outcome):
    diagnosis = check(eksctl(*groups), job("100Gi", **spec))
    assert [entry for entry in loud(diagnosis) if entry[1].startswith("request")] == outcome


def test_eks_tolerates_a_gpu_taint_for_pods_that_ask_for_gpus():
    taint = {"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}
    config = eksctl(SMALL, group("gpu", "g5.12xlarge", taints=[taint]))
    assert loud(check(config, job(requests={"nvidia.com/gpu": 4}))) == []
    (finding,) = found(check(config, job(requests={"nvidia.com/gpu": 8})), EXCEEDS)
    assert 'nvidia.com/gpu: "4"' in finding.fix.snippet


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([job("500Gi")], "no node pools"),
        ([eksctl(SMALL, group("new", "r99z.huge")), job("500Gi")], "not in the catalogue"),
        ([eksctl(SMALL, group("any", "${TYPE}")), job("500Gi")], "not known"),
        ([eksctl(), job("500Gi", nodeSelector={"team": "other"})], "no pool in the input matches"),
        ([eksctl(), job("${MEMORY}")], "not a quantity"),
        ([eksctl(), job("500Gi", tolerations="{{ .Values.x }}")], "not a list"),
        ([eksctl(autoModeConfig={"enabled": True}), job("500Gi")], "Auto Mode"),
        ([eksctl(), job(requests={"example.com/fpga": 1})], "example.com/fpga"),
        ([listed(node(labels={"karpenter.sh/nodepool": "x"}), pending("500Gi"))], "NodePool"),
        ([listed(node(type="g5.xlarge"), pending(requests={"nvidia.com/gpu": 1}))], "plugin"),
        ([node(), job("500Gi")], "only some nodes"),
        ([node_pool(requirement(TYPE, BIG, "r99z.huge")), job("600Gi")], "not known"),
    ],
)
def test_what_is_not_fully_known_is_not_checked(objects, reason):
    diagnosis = check(*objects)
    assert not found(diagnosis, EXCEEDS)
    assert reason in unchecked(diagnosis, EXCEEDS)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('module "karpenter" { source = "terraform-aws-modules/eks/aws//modules/karpenter" }', []),
        ('resource "aws_eks_cluster" "a" {\n compute_config {\n enabled = true\n }\n}', []),
        ('resource "aws_eks_cluster" "a" {\n compute_config {\n enabled = false\n }\n}', NEVER),
        ('resource "aws_eks_fargate_profile" "a" {}', []),
        ('# One day: karpenter\nresource "aws_vpc" "a" {}', NEVER),
    ],
)
def test_a_stack_may_show_that_nodes_come_from_elsewhere(text, outcome):
    files = {"main.tf": text, "cluster.json": eksctl(SMALL), "job.json": job("100Gi")}
    assert loud(diagnose_files(files)) == outcome


def test_karpenter_is_no_unknown_once_its_pools_are_given():
    config = eksctl(SMALL, karpenter={"version": "1.8.0"})
    assert loud(check(config, job("600Gi"))) == []
    assert loud(check(config, node_pool(ONLY_BIG), job("600Gi"))) == NEVER


def test_nodes_alone_make_pools_unless_an_autoscaler_may_have_others():
    diagnosis = check(listed(node(), node("node-1", ready=False), pending("500Gi")))
    assert loud(diagnosis) == NEVER
    (pool,) = diagnosis.snapshot.pools
    assert (pool.name, pool.requested, pool.obtained, pool.ready) == ("nodes/batch", None, 2, 1)

    scaler = running("1Gi", "node-0", ("ReplicaSet", "scaler"))
    scaler["spec"]["containers"][0]["image"] = "registry.k8s.io/cluster-autoscaler:v1.34.0"
    assert loud(check(listed(node(), scaler, pending("500Gi")))) == []


@pytest.mark.parametrize(("memory", "outcome"), [("486Gi", []), ("487Gi", NEVER)])
def test_an_observed_node_beats_the_estimate(memory, outcome):
    assert loud(check(eksctl(), listed(node()), job(memory))) == outcome


@pytest.mark.parametrize(
    ("daemons", "outcome"),
    [
        ([daemon_set("2Gi")], NEVER),
        ([running("2Gi", "node-0")], NEVER),
        ([daemon_set("2Gi", nodeSelector={"size": "small"})], []),
        ([daemon_set("2Gi", requests={"nvidia.com/gpu": 1})], []),
        ([daemon_set("1Gi"), running("1Gi", "node-0")], []),
        ([running("2Gi", "node-0", ("Job", "other"))], []),
    ],
)
def test_daemons_take_their_share_once(daemons, outcome):
    assert loud(check(listed(node(), *daemons, pending("485Gi", minutes=1)))) == outcome


def test_the_largest_request_is_given_in_the_requests_own_unit_at_its_line():
    (finding,) = found(check(listed(node()), job("512000Mi")), EXCEEDS)
    assert "room for 497664Mi" in finding.summary
    assert finding.location.text.strip() == "memory: 512000Mi"


def test_a_subject_is_the_owner_and_outlives_its_pods():
    revision = {"pod-template-hash": "6d5f"}
    pods = [
        pending("500Gi", "web-6d5f-aaaaa", ("ReplicaSet", "web-6d5f"), labels=revision),
        pending("500Gi", "web-6d5f-bbbbb", ("ReplicaSet", "web-6d5f"), labels=revision),
        pending("500Gi", "nightly-29540160-ccccc", ("Job", "nightly-29540160")),
    ]
    subjects = [finding.subject for finding in found(check(listed(node(), *pods)), EXCEEDS)]
    assert subjects == ["default/cronjob/nightly", "default/deployment/web"]


@pytest.mark.parametrize(
    ("version", "kind", "wrap"),
    [
        ("apps/v1", "StatefulSet", lambda t: t),
        ("batch/v1", "CronJob", lambda t: {"jobTemplate": {"spec": t}}),
        ("kubeflow.org/v1", "PyTorchJob", lambda t: {"pytorchReplicaSpecs": {"Worker": t}}),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            lambda t: {"replicatedJobs": [{"template": {"spec": t}}]},
        ),
    ],
)
def test_the_usual_kinds_are_read(version, kind, wrap):
    spec = wrap({"template": {"spec": pod_spec("500Gi")}})
    assert loud(check(eksctl(), thing(version, kind, "big", spec))) == NEVER


def test_what_asks_for_no_node_is_no_error():
    template = {"template": {"spec": pod_spec("500Gi")}}
    done = job("500Gi") | {"status": {"succeeded": 1}}
    patch = thing("apps/v1", "Deployment", "web", {"template": {"spec": pod_spec("500Gi")}})
    del patch["spec"]["template"]["spec"]["containers"][0]["image"]
    assert loud(check(eksctl(), done, patch)) == []
    parked = thing("apps/v1", "Deployment", "web", template | {"replicas": 0})
    assert loud(check(eksctl(), parked)) == [("warning", EXCEEDS)]


def test_clusters_stay_apart():
    files = {
        "large.json": listed(node("a", "900Gi", type="r7i.48xlarge"), running("9Gi", "a")),
        "small.json": listed(node("b"), pending("500Gi"), pending("485Gi", owner=("Job", "ok"))),
        "anywhere.json": job("500Gi", name="roaming"),
    }
    assert [f.subject for f in found(diagnose_files(files), EXCEEDS)] == ["small/default/job/align"]


def test_a_stuck_pod_whose_selector_matches_no_pool_of_the_account_is_an_error():
    account = [p for p in case_input("pods-wait-at-max-size").iterdir() if p.name != "cluster.json"]
    state = listed(node(instance="i-030f66b30229eb3e7"), pending("1Gi", nodeSelector={"a": "b"}))
    (finding,) = found(check(state, beside=account), EXCEEDS)
    assert (finding.severity, finding.summary) == (
        "error",
        "A pod cannot run in any pool: no pool matches a=b.",
    )


@pytest.mark.parametrize(
    ("requirements", "memory", "outcome"),
    [
        ([ONLY_BIG], "465Gi", []),
        ([ONLY_BIG], "484Gi", CLOSE),
        ([ONLY_BIG], "500Gi", NEVER),
        ([requirement("karpenter.k8s.aws/instance-family", "r7i")], "500Gi", []),
        (
            [
                requirement("karpenter.k8s.aws/instance-category", "c", "m"),
                requirement("karpenter.k8s.aws/instance-cpu", "33", operator="Lt"),
            ],
            "200Gi",
            NEVER,
        ),
    ],
)
def test_karpenter_offers_the_types_that_meet_its_requirements(requirements, memory, outcome):
    assert loud(check(node_pool(*requirements), node_class(), job(memory))) == outcome


def test_karpenter_believes_a_node_that_it_has_seen():
    seen = listed(node(labels={"karpenter.sh/nodepool": "batch"}))
    assert loud(check(node_pool(ONLY_BIG), node_class(), seen, job("484Gi"))) == []


@pytest.mark.parametrize("version", [KUEUE, "kueue.x-k8s.io/v1beta1"])
@pytest.mark.parametrize(
    ("quota", "labels", "outcome"),
    [
        ("968Gi", {GROUP: "batch"}, []),
        ("1000Gi", {GROUP: "batch"}, OVERSOLD),
        ("1000Gi", None, []),
        ("1000Gi", {GROUP: "elsewhere"}, []),
    ],
)
def test_a_quota_is_compared_with_its_flavors_pools(version, quota, labels, outcome):
    assert loud(check(eksctl(group(), SMALL), *queues(quota, labels, version))) == outcome


def test_queues_that_share_a_flavor_add_up():
    flavor, first, _ = queues("600Gi")
    second = first | {"metadata": {"name": "other"}}
    (finding,) = found(check(eksctl(), flavor, first, second), "queue-quota-exceeds-nodes")
    assert "1200Gi over 2 queues" in finding.summary


def test_a_quota_is_compared_with_a_node_pools_limit():
    assert loud(check(node_pool(limits={"cpu": 100}), *queues(200, resource="cpu"))) == OVERSOLD
    assert loud(check(node_pool(), *queues(200, resource="cpu"))) == []


def test_a_flavor_steers_a_job_and_lends_it_tolerations():
    config = eksctl(SMALL, group(taints=[TAINT]))
    big = job("100Gi", labels=QUEUED)
    assert loud(check(config, *queues("900Gi", {GROUP: "batch"}, tolerations=TOLERATED), big)) == []
    assert NEVER[0] in loud(check(config, *queues("900Gi", {"size": "small"}), big))
    assert loud(check(config, big)) == []


@pytest.mark.parametrize(
    ("settings", "over"),
    [
        ({}, True),
        ({"cohortName": "all"}, False),
        ({"cohort": "all", "quota_extra": {"borrowingLimit": "10Gi"}}, True),
        ({"cohort": "all", "quota_extra": {"borrowingLimit": "50Gi"}}, False),
    ],
)
def test_a_job_above_all_that_its_queue_can_grant(settings, over):
    diagnosis = check(*queues("250Gi", **settings), job("100Gi", labels=QUEUED, parallelism=3))
    assert loud(diagnosis) == ([("warning", "workload-exceeds-quota")] if over else [])


def test_a_workload_that_kueue_holds_for_ever_is_an_error():
    sets = [{"count": 3, "template": {"spec": pod_spec("100Gi")}}]
    status = {"conditions": [{"type": "QuotaReserved", "status": "False", "message": "> maximum"}]}
    owners = [{"kind": "Job", "name": "align"}]
    spec = {"queueName": "team", "podSets": sets}
    held = thing(KUEUE, "Workload", "job-align-1f3a9", spec, status, ownerReferences=owners)
    (finding,) = found(check(*queues("250Gi"), held), "workload-exceeds-quota")
    assert (finding.severity, finding.subject) == ("error", "default/job/align")
    assert finding.evidence[0].text == "> maximum"


@pytest.mark.parametrize(("memory", "outcome"), [("500Gi", NEVER), ("484Gi", [])])
def test_the_charts_largest_job_must_fit(memory, outcome):
    values = {"kueue": {"maxJobResources": {"cpu": 62, "memory": memory}}}
    assert loud(check(eksctl(group(taints=[TAINT])), values)) == outcome
