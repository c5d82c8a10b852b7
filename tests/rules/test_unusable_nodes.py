import pytest

from tests.support.accounts import GPU, OURS, Account, ago, no_capacity
from tests.support.autoscaled import Cluster, role, words
from tests.support.kube import config_map, pending, running

UNUSABLE, NOT_JOINING, ISSUE = "nodes-unusable", "nodes-not-joining", "node-group-issue"
NVIDIA = "nvidia.com/gpu"


def gpu_pool(devices, *objects, healthy=1, **about):
    cluster = Cluster(*objects).pool(healthy, type=GPU, devices={NVIDIA: "8"})
    (cluster.odd,) = cluster.grow(1, type=GPU, devices=devices, **about)
    return cluster


def trainer():
    return pending(requests={NVIDIA: 8})


@pytest.mark.parametrize("devices", [{NVIDIA: "7"}, {NVIDIA: "0"}, {}])
def test_missing_gpus_are_a_warning_and_an_error_once_pods_wait(devices):
    assert gpu_pool(devices).verdicts() == [f"warning {UNUSABLE}"]
    assert gpu_pool(devices, trainer()).verdicts() == [f"error {UNUSABLE}"]


def test_the_pod_is_not_blamed_when_every_node_has_lost_a_gpu():
    cluster = gpu_pool({NVIDIA: "7"}, trainer(), healthy=0)
    assert cluster.causes() == {"pool": UNUSABLE}
    assert f"7 of 8 {NVIDIA}" in words(cluster.finding(UNUSABLE))


def test_a_pool_without_its_device_plugin_is_not_told_to_replace_nodes():
    assert "device plugin" in gpu_pool({}, trainer(), healthy=0).finding(UNUSABLE).fix.summary
    assert gpu_pool({}, healthy=0).verdicts() == []


@pytest.mark.parametrize(
    ("devices", "about"),
    [
        ({}, {"minutes": 8}),
        ({NVIDIA: "4", "nvidia.com/mig-1g.5gb": "28"}, {}),
        ({NVIDIA: "0"}, {"labels": {"nvidia.com/mig.config": "all-balanced"}}),
        ({"nvidia.com/gpu.shared": "32"}, {}),
        ({NVIDIA: "32"}, {}),
        (
            {NVIDIA: "0"},
            {"labels": {"nvidia.com/gpu-driver-upgrade-state": "pod-restart-required"}},
        ),
    ],
    ids=["starting", "MIG", "MIG by label", "renamed slices", "slices", "driver upgrade"],
)
def test_gpus_that_are_not_missing(devices, about):
    assert gpu_pool(devices, **about).verdicts() == []


@pytest.mark.parametrize(("minutes", "verdicts"), [(1, []), (60, [f"warning {UNUSABLE}"])])
def test_a_device_plugin_gets_time_to_restart(minutes, verdicts):
    cluster = gpu_pool({NVIDIA: "0"})
    plugin = running("1Mi", cluster.odd["metadata"]["name"], ("DaemonSet", "nvidia-device-plugin"))
    plugin["metadata"]["creationTimestamp"] = ago(minutes)
    cluster.objects.append(plugin)
    assert cluster.verdicts() == verdicts


@pytest.mark.parametrize(("status", "count"), [("False", 1), ("True", 0), ("Unknown", 0)])
def test_a_false_hardware_condition_is_quoted(status, count):
    cluster = gpu_pool({NVIDIA: "8"})
    condition = {"type": "AcceleratedHardwareReady", "status": status, "reason": "NvidiaXID48Error"}
    cluster.odd["status"]["conditions"].append(condition)
    assert ["NvidiaXID48Error" in words(f) for f in cluster.diagnose().findings] == [True] * count


def test_one_bad_node_does_not_explain_a_long_queue_at_the_maximum():
    cluster = gpu_pool(
        {NVIDIA: "7"}, *(pending(name=f"p{n}", requests={NVIDIA: 8}) for n in range(5))
    )
    cluster.last["MaxSize"] = 2
    assert cluster.verdicts() == ["error pool-at-max", f"warning {UNUSABLE}"]


def aws_auth(arn, groups="[system:bootstrappers, system:nodes]"):
    text = (
        f"- rolearn: {arn}\n  username: system:node:{{{{EC2PrivateDNSName}}}}\n  groups: {groups}\n"
    )
    return config_map("aws-auth", mapRoles=text)


def unjoined(*objects, mode="CONFIG_MAP", managed=True):
    cluster = Cluster(*objects).pool(name="base").pool(2, joins=False)
    if managed:
        cluster.node_group(nodeRole=role("eks/workers"))
    described = {"name": "lab", "status": "ACTIVE", "accessConfig": {"authenticationMode": mode}}
    cluster.extra.append({"cluster": described})
    return cluster


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (aws_auth(role("base")), "role/eks/workers is missing from aws-auth"),
        (aws_auth(role("workers").replace(OURS, "4" * 12)), "is missing from aws-auth"),
        (aws_auth(role("eks/workers")), "with its path"),
        (aws_auth(role("workers").replace(":role/", ":instance-profile/")), "instance profile"),
        (aws_auth(role("workers"), "[system:bootstrappers]"), "without the group system:nodes"),
        (aws_auth(role("workers"), "[unclosed"), "cannot be read"),
    ],
)
def test_a_role_that_aws_auth_does_not_let_in_is_named(config, said):
    assert said in unjoined(config).finding(NOT_JOINING).summary


@pytest.mark.parametrize(
    "cluster",
    [
        unjoined(aws_auth(role("workers"))),
        unjoined(aws_auth(role("base")), mode="API"),
        unjoined(aws_auth(role("pool-role")), managed=False),
        unjoined(),
    ],
    ids=["mapped", "aws-auth is not in use", "named like its profile", "not read"],
)
def test_a_role_is_not_blamed_without_cause(cluster):
    assert "aws-auth" not in words(cluster.finding(NOT_JOINING))


def test_a_missing_role_is_only_possible_while_the_access_entries_are_unread():
    finding = unjoined(aws_auth(role("base")), mode="API_AND_CONFIG_MAP").finding(NOT_JOINING)
    assert "aws-auth" not in finding.summary
    assert "Not seen: the access entries" in words(finding)


def node_group(code, desired=2, running=0, status="DEGRADED", group=True):
    account = Account()
    account.group(desired)
    account.members(running)
    health = {"issues": [{"code": code, "message": "EKS's own words."}]}
    account.node_group(status=status, health=health, **({} if group else {"resources": {}}))
    if not group:
        account.records["AutoScalingGroups"].clear()
    return account


@pytest.mark.parametrize("without", [(), ("AutoScalingGroups",)])
@pytest.mark.parametrize(
    "code", ["AccessDenied", "Ec2SubnetInvalidConfiguration", "NodeCreationFailure", "NewCode"]
)
def test_a_node_group_that_never_got_its_group_has_its_issue_as_the_cause(code, without):
    cause = node_group(code, status="CREATE_FAILED", group=False).diagnose(without).causes()
    assert f"{code}: EKS's own words." in words(cause["lab/pool"])


@pytest.mark.parametrize(
    ("code", "running", "severity"),
    [
        ("AccessDenied", 0, "error"),
        ("AccessDenied", 2, "warning"),
        ("NodeCreationFailure", 0, "info"),
    ],
)
def test_an_issue_is_always_quoted(code, running, severity):
    assert node_group(code, running=running).finding(ISSUE).severity == severity


def test_an_issue_does_not_displace_the_cause_of_failed_launches():
    account = node_group("AccessDenied")
    account.fails(no_capacity())
    assert account.verdicts() == ["error insufficient-capacity", f"warning {ISSUE}"]


@pytest.mark.parametrize(
    ("mode", "entry", "mapped", "missing_from"),
    [
        ("API", "base", "real", "the cluster's access entries"),
        ("API_AND_CONFIG_MAP", "base", "base", "aws-auth and the cluster's access entries"),
        ("API_AND_CONFIG_MAP", "real", "base", None),
        ("API_AND_CONFIG_MAP", "base", "real", None),
    ],
)
def test_the_role_of_an_instance_profile_is_looked_for_in_both(mode, entry, mapped, missing_from):
    cluster = unjoined(aws_auth(role(mapped)), mode=mode, managed=False)
    cluster.add(
        "InstanceProfiles", InstanceProfileName="pool-profile", Roles=[{"Arn": role("real")}]
    )
    cluster.extra.append({"accessEntries": [role(entry)]})
    finding = cluster.finding(NOT_JOINING)
    assert finding.summary.endswith(f"{role('real')} is missing from {missing_from}.") == bool(
        missing_from
    )
    assert ("create-access-entry" in finding.fix.snippet) == bool(missing_from)
