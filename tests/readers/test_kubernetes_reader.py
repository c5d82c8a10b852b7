import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.core.documents import Document
from capacity.core.snapshot import Snapshot
from capacity.readers import kubernetes
from capacity.rules import diagnose
from tests.support.cases import AT, case_input
from tests.support.config_files import diagnose_files, read_files
from tests.support.kube import (
    daemon_set,
    eksctl,
    job,
    listed,
    node,
    node_class,
    node_pool,
    pending,
    queues,
    requirement,
    running,
    thing,
)


def autoscaler(*arguments, tag="v1.34.0", image="cluster-autoscaler"):
    main = {"image": f"registry.k8s.io/autoscaling/{image}:{tag}", "args": list(arguments)}
    return thing("apps/v1", "Deployment", "ca", {"template": {"spec": {"containers": [main]}}})


def unknown(name, content):
    text = content if isinstance(content, str) else yaml.safe_dump(content)
    options = read_files({name: text, "cluster.json": eksctl()}).unknown_options
    assert all(option.option[2:] in option.location.text for option in options)
    return [(option.option, option.nearest) for option in options]


TYPO = [("--startup-taints", "--startup-taint")]
COMMAND = """#!/bin/sh
helm upgrade --install ca autoscaler/cluster-autoscaler \\
  --set extraArgs.expander=least-waste \\
  --set 'extraArgs.startup-taints=nvidia.com/gpu'
helm install dns external-dns/external-dns --set extraArgs.zone-id-filter=Z1
"""
TERRAFORM = """resource "helm_release" "ca" {
  chart = "cluster-autoscaler"
  set {
    name  = "extraArgs.startup-taints"
    value = "x"
  }
}
"""


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.yaml", autoscaler("--startup-taints", "x"), TYPO),
        (
            "a.yaml",
            autoscaler("--startup-taint=x", "--v=4", "--leader-elect", "--scan_interval=1s"),
            [],
        ),
        ("a.yaml", autoscaler("--max-empty-bulk-delete=5", tag="v1.30.2"), []),
        ("a.yaml", autoscaler("--a-later-flag", "--startup-taints=x", tag="v1.99.0"), TYPO),
        ("a.yaml", autoscaler("--startup-taints=x", image="vpa-recommender"), []),
        ("values.yaml", {"extraArgs": {"startup-taints": "x"}}, TYPO),
        ("values.yaml", {"awsRegion": "x", "extraArgs": {"startup-taint_1": "x", "v": 4}}, []),
        ("values.yaml", {"cluster-autoscaler": {"extraArgs": {"zzz": 1}}}, [("--zzz", None)]),
        ("values.yaml", {"extraArgs": {"zone-id-filter": "x", "namespace": "y"}}, []),
        ("install.sh", COMMAND, TYPO),
        ("main.tf", TERRAFORM, TYPO),
    ],
)
def test_autoscaler_flags(name, content, options):
    assert unknown(name, content) == options


def test_a_flag_of_another_release_is_named_as_such():
    (option,) = read_files({"a.json": autoscaler("--max-empty-bulk-delete=5")}).unknown_options
    assert "1.24 to 1.32 have this flag, and 1.34 does not" in option.consequence


def test_environments_and_user_data_are_not_kept():
    pod = pending("1Gi")
    pod["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    objects = listed(node(), pod, node_pool(), node_class(userData="echo hunter2"))
    snapshot = read_files({"state.yaml": yaml.safe_dump(objects)})
    assert snapshot.kubernetes.workloads
    assert "hunter2" not in repr(snapshot)


def paths(value, path=()):
    yield path
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield from paths(child, (*path, key))


STATE = listed(
    node(instance="i-0a", taints=[{"key": "a", "effect": "PreferNoSchedule"}]),
    pending("500Gi", tolerations=[{"key": "a"}], nodeSelector={"kubernetes.io/os": "linux"}),
    running("1Gi", "node-0"),
    daemon_set("1Gi", "other"),
    job("1Gi", labels={"kueue.x-k8s.io/queue-name": "team"}),
    node_pool(requirement("karpenter.k8s.aws/instance-family", "c5"), limits={"cpu": 1}),
    node_class(kubelet={"evictionHard": {"memory.available": "5%"}}),
    autoscaler("--v=4"),
    *queues("1Gi"),
)


@settings(max_examples=150)
@given(
    st.sampled_from([path for path in paths(STATE) if len(path) > 1]),
    st.sampled_from([None, 0, -1, 1.5, True, "", "${X}", [], [None], [[]], {}, {"a": {"b": 1}}]),
)
def test_no_value_of_the_wrong_shape_breaks_the_reader_or_a_rule(path, value):
    state = holder = copy.deepcopy(STATE)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    snapshot = Snapshot(AT)
    kubernetes.read([Document("state.json", state)], snapshot)
    assert not [e for e in diagnose(snapshot).not_checked if "the rule failed" in e.reason]


def test_a_pod_on_one_line_is_located_without_quoting_its_environment():
    container = {"name": "main", "env": [{"name": "TOKEN", "value": "hunter2"}]}
    container["resources"] = {"requests": {"memory": "500Gi"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
    pod["spec"] = {"containers": [container]}
    nodes = case_input("kueue-500gi-on-512gib-nodes") / "cluster.yaml"
    (finding,) = diagnose_files({"pod.json": pod}, [nodes]).findings
    assert finding.location.line == 1
    assert "hunter2" not in repr(finding)
