"""Polls a real kube-apiserver, and compares our verdicts with the real kube-scheduler's."""

import base64
import json
import random
import sys
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from capacity.analysis.kubernetes.fit import Fitter, Verdict
from capacity.collect import kubernetes
from capacity.collect.access import Access, open_session
from capacity.collect.kubernetes import add_clusters, api
from capacity.collect.kubernetes.connection import eks_token
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection, Document
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.control_plane import control_plane, wait_for
from tests.support.kube import GROUP, node, node_class, node_pool, queues, requirement, thing
from tests.support.programs import free_port

ROLE = Path(__file__).resolve().parents[2] / "deploy/cluster-role.yaml"
PODS = "/api/v1/namespaces/default/pods"
GPU, SEEDED = "nvidia.com/gpu", 200
# By pool: type, CPUs, MiB, labels and taint. A daemon takes 1 CPU and 1 GiB of each node.
POOLS = {
    "small": ("m6i.xlarge", 4, 15_000, {"tier": "1", "disk": "ssd"}, None),
    "cores": ("c6i.8xlarge", 32, 60_000, {"tier": "2"}, ("spot", "PreferNoSchedule")),
    "memory": ("r6i.4xlarge", 16, 124_000, {"tier": "3", "disk": "hdd"}, ("team", "NoExecute")),
    "gpu": ("g5.12xlarge", 48, 188_000, {"tier": "4", "disk": "ssd"}, (GPU, "NoSchedule")),
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        for item in yaml.safe_load_all(ROLE.read_text()):
            started.call("POST", f"/apis/{item['apiVersion']}/{item['kind'].lower()}s", item)
        for name in POOLS:
            add_node(started, name)
        wait_for(lambda: started.serves("/api/v1/nodes", "reader"))
        yield started


def add_node(plane, name):
    kind, cpus, mib, labels, taint = POOLS[name]
    made = node(
        name,
        f"{mib}Mi",
        type=kind,
        labels={GROUP: name, **labels},
        taints=[{"key": taint[0], "value": "yes", "effect": taint[1]}] if taint else [],
        devices={"cpu": str(cpus), **({GPU: "4"} if name == "gpu" else {})},
    )
    plane.call("POST", "/api/v1/nodes", made)
    agent = {"name": "agent", "image": "agent", "env": [{"name": "KEY", "value": "hunter2"}]}
    agent |= {"args": ["hunter2"], "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
    metadata = {
        "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "1"}
        ],
        "annotations": {"note": "hunter2"},
    }
    spec = {"nodeName": name, "containers": [agent]}
    plane.call("POST", PODS, thing("v1", "Pod", f"agent-{name}", spec, **metadata))


def poll(kubeconfig=None, documents=()):
    collection = Collection(None, "us-east-1", datetime.now(UTC), list(documents), {})
    add_clusters(collection, Access(), kubeconfig)
    return collection


def seeded_resources(rng, parts):
    """On a node's very limit, just beside it, or well inside, in any spelling."""
    _, cpus, mib, _, _ = rng.choice(list(POOLS.values()))
    scale = rng.choice([1, 1, 0.5, 0.1]) / parts
    milli = int((cpus - 1) * 1000 * scale) + rng.choice([0, 0, 0, 1, -1])
    size = int((mib - 1024) * scale) + rng.choice([0, 0, 0, 1, -1])
    spellings = [f"{size}Mi", f"{size * 1024}Ki", str(size * 2**20), f"{size * 1.048576:.6f}M"]
    asked = {"cpu": rng.choice([f"{milli}m", str(milli / 1000)]), "memory": rng.choice(spellings)}
    resources = {rng.choice(["requests", "requests", "limits"]): asked}
    if rng.random() < 0.15:
        resources.setdefault("limits", {})[GPU] = rng.choice([1, 2, 4, 5])
    return resources


def seeded_spec(rng):
    count, early = rng.choice([1, 1, 2]), rng.choice([0, 0, 1, 2])
    made = [
        {"name": f"c{n}", "image": "x", "resources": seeded_resources(rng, count + early // 2)}
        for n in range(count + early)
    ]
    for each in made[count:]:
        each |= rng.choice([{}, {"restartPolicy": "Always"}])
    spec = {"containers": made[:count], "initContainers": made[count:]}
    spec["tolerations"] = rng.sample(
        [
            {"operator": "Exists"},
            {"key": "team", "value": "yes"},
            {"key": "team", "value": "no"},
            {"key": "team", "operator": "Exists", "effect": "NoSchedule"},
            {"key": GPU, "operator": "Exists"},
        ],
        rng.choice([0, 1, 2, 3]),
    )
    if rng.random() < 0.25:
        spec["nodeSelector"] = rng.choice([{"disk": "ssd"}, {GROUP: "memory"}, {"disk": "tape"}])
    if rng.random() < 0.4:
        expressions = [
            requirement("disk", "ssd", "hdd"),
            requirement("disk", "ssd", operator="NotIn"),
            requirement("disk", operator="Exists"),
            requirement("disk", operator="DoesNotExist"),
            requirement("tier", "2", operator="Gt"),
            requirement("tier", "4", operator="Lt"),
        ]
        terms = [
            {"matchExpressions": rng.sample(expressions, rng.choice([1, 2]))}
            for _ in range(rng.choice([1, 2]))
        ]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        spec["affinity"] = {"nodeAffinity": required}
    return spec


def scheduler_places(plane, name, spec):
    """One pod at a time, so that each meets nodes that hold only their daemons."""

    def decision():
        conditions = plane.call("GET", f"{PODS}/{name}")["status"].get("conditions", [])
        return next((c["status"] for c in conditions if c["type"] == "PodScheduled"), None)

    plane.call("POST", PODS, thing("v1", "Pod", name, spec))
    placed = wait_for(decision) == "True"
    plane.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
    return placed


def test_our_verdict_is_the_schedulers(plane, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 70)
    specs = {f"pod-{seed}": seeded_spec(random.Random(seed)) for seed in range(SEEDED)}
    for name, spec in specs.items():
        plane.call("POST", PODS, thing("v1", "Pod", name, spec | {"schedulerName": "nobody"}))
    snapshot = read_collection(poll(plane.kubeconfig("reader")))
    plane.call("DELETE", f"{PODS}?fieldSelector=spec.schedulerName=nobody")

    fitter = Fitter(snapshot)
    ours = {
        workload.name.rpartition("/")[2]: fitter.judge(workload, workload.shapes[0]).verdict
        for workload in snapshot.kubernetes.workloads
    }
    placed = {name: scheduler_places(plane, name, spec) for name, spec in specs.items()}
    assert ours == {name: Verdict.FITS if yes else Verdict.NEVER for name, yes in placed.items()}
    assert SEEDED / 4 < sum(placed.values()) < SEEDED * 3 / 4
    blamed = {finding.subject.rpartition("/")[2] for finding in diagnose(snapshot).findings}
    assert blamed
    assert not any(placed[name] for name in blamed)


def test_the_shipped_role_reads_everything_and_no_secret_is_kept(plane):
    objects = [*queues("1Gi", version="kueue.x-k8s.io/v1beta1"), node_class(userData="hunter2")]
    objects.append(node_pool(requirement("node.kubernetes.io/instance-type", "t3.nano")))
    paths = [plane.create(item) for item in objects]

    collection = poll(plane.kubeconfig("reader"))
    for path in paths:
        plane.call("DELETE", path)
    snapshot = read_collection(collection)
    assert snapshot.has(ResourceType.KUBERNETES)
    assert {p.name: p.ready for p in snapshot.pools} == {"lab/batch": 0} | {
        f"lab/{n}": 1 for n in POOLS
    }
    assert snapshot.kubernetes.cluster_queues[0].quotas[0].written == "1Gi"
    assert snapshot.kubernetes.node_pools[0].settings.ami_family == "AL2023"
    assert "hunter2" not in json.dumps([document.data for document in collection.documents])


def test_a_kubeconfig_may_use_a_certificate_or_a_plugin(plane):
    files = {"client-certificate": plane.certificate.name, "client-key": plane.key.name}
    program = 'print(\'{"status": {"token": "reader"}}\')'
    plugin = {"exec": {"command": sys.executable, "args": ["-c", program]}}
    for user in (files, plugin):
        assert poll(plane.kubeconfig("other", **user)).coverage[ResourceType.KUBERNETES].ok


@pytest.mark.parametrize(
    ("token", "advice"), [("nobody", "cluster-role"), ("wrong", "access entry")]
)
def test_a_refusal_says_what_to_do(plane, token, advice):
    collection = poll(plane.kubeconfig(token))
    reading = collection.coverage[ResourceType.KUBERNETES]
    assert (reading.status, collection.documents) == (Status.DENIED, [])
    assert advice in reading.detail


def test_an_unreachable_eks_cluster_harms_no_other(plane, monkeypatch):
    monkeypatch.setattr(kubernetes, "eks_token", lambda sts, name: "reader")
    authority = {"data": base64.b64encode(plane.certificate.read_bytes()).decode()}
    endpoints = {"lab": plane.url, "private": f"https://127.0.0.1:{free_port()}"}
    records = [
        {"name": n, "endpoint": e, "certificateAuthority": authority} for n, e in endpoints.items()
    ]
    collection = poll(documents=[Document("eks:DescribeCluster", {"cluster": r}) for r in records])
    reading = collection.coverage[ResourceType.KUBERNETES]
    assert reading.status is Status.PARTIAL
    assert reading.detail.startswith("private: not reachable")
    assert len(read_collection(collection).kubernetes.nodes) == len(POOLS)


def test_an_eks_token_signs_the_clusters_name():
    sts = open_session(Access(), "us-east-1").create_client("sts")
    prefix, _, encoded = eks_token(sts, "lab").partition(".")
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(encoded + "==").decode()).query)
    assert prefix == "k8s-aws-v1"
    assert query["Action"] == ["GetCallerIdentity"]
    assert query["X-Amz-SignedHeaders"] == ["host;x-k8s-aws-id"]


@pytest.mark.parametrize("content", [None, "", "token: [hunter2", "current-context: gone"])
def test_a_broken_kubeconfig_is_named_and_not_quoted(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    reading = poll(str(path)).coverage[ResourceType.KUBERNETES]
    assert reading.status is Status.FAILED
    assert str(path) in reading.detail
    assert "hunter2" not in reading.detail


def test_an_account_without_clusters_has_nothing_to_miss():
    assert poll().coverage == {}
