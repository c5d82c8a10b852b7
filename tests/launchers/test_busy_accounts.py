"""Everyday launches that leave errors in CloudTrail, while every request is served."""

import pytest

from tests.support.accounts import GPU, Account, no_capacity
from tests.support.cloudtrail import KARPENTER, LAUNCHERS, RAY, Launcher
from tests.support.edited_cases import EditedCase, ago
from tests.support.karpenter import Cluster

NO_STOCK = ("InsufficientInstanceCapacity", no_capacity())
NEW_PROFILE = ("InvalidParameterValue", "Invalid IAM Instance Profile name")
ENDED = {"state": "terminated", "StateReason": {"Code": "Client.UserInitiatedShutdown"}}


def account_of(launcher, account=None):
    account = account or Account()
    launcher.template(account)
    return account


def test_karpenter_consolidates_with_errors_beside_its_launches():
    karpenter = Launcher("lab/gpu", "CreateFleet", KARPENTER)
    cluster = account_of(karpenter, Cluster())
    cluster.node_pool("on-demand")
    cluster.node_class()
    cluster.nodes(3)
    for minutes in (50, 40, 30):
        karpenter.launch(cluster, minutes, 1, 1, NO_STOCK, **ENDED)
    karpenter.launch(cluster, 12, 1, 0, NO_STOCK)  # a replacement, for which no pod waits
    assert cluster.verdicts() == []


@pytest.mark.parametrize("seconds", [0, 3])
def test_ray_tries_its_subnets_in_turn(seconds):
    ray = LAUNCHERS["ray"]
    account = account_of(ray)
    ray.launch(account, 8 + seconds / 30, 4, 0, NO_STOCK, zone="a")
    ray.launch(account, 8 + seconds / 60, 4, 0, NO_STOCK, zone="b")
    ray.launch(account, 8, 4, 4, zone="c")
    assert account.verdicts() == []


def test_ci_runners_retry_launch_and_end():
    script = LAUNCHERS["script-fleet"]
    account = account_of(script)
    for minutes in range(55, 0, -6):
        script.launch(account, minutes + 0.75, 1, 0, NO_STOCK)
        script.launch(account, minutes, 1, 1, **ENDED)
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("name", "minutes_later", "errors"), [("runner", 1, 0), ("web", 1, 1), ("runner", 4, 1)]
)
def test_a_script_takes_another_type_for_the_same_request(name, minutes_later, errors):
    script = Launcher("", "RunInstances", {"Name": "runner"})
    account = account_of(script)
    script.launch(account, 9, 1, 0, NO_STOCK)
    later = Launcher("", "RunInstances", {"Name": name})
    later.launch(account, 9 - minutes_later, 1, 1, type="p5.48xlarge")
    assert account.verdicts() == ["error insufficient-capacity"] * errors


@pytest.mark.parametrize("state", ["running", "stopped", "terminated"])
def test_terraform_and_packer_wait_for_a_new_instance_profile(state):
    script = LAUNCHERS["script"]
    account = account_of(script)
    for minutes in (6, 5.9, 5.7, 5.2):
        script.launch(account, minutes, 1, 0, NEW_PROFILE)
    script.launch(account, 4.4, 1, 1, state=state)
    assert account.verdicts() == []


def test_parallelcluster_scales_down_after_each_job():
    slurm = LAUNCHERS["slurm"]
    account = account_of(slurm)
    for minutes in (55, 40, 25):
        slurm.launch(account, minutes, 4, 4, **ENDED)
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("demand", "listed", "errors"),
    [
        ("(no resource demands)", 8, 0),
        ("{'GPU': 1.0}: 4+ pending tasks/actors", 8, 1),
        ("(no resource demands)", 15, 1),
    ],
    ids=["served", "work still waits", "a later failure"],
)
def test_ray_gives_the_work_to_another_node_type(tmp_path, demand, listed, errors):
    first = LAUNCHERS["ray"]
    account = account_of(first)
    first.launch(account, 8, 4, 0, NO_STOCK, type=GPU)
    second = Launcher("lab/other", "RunInstances", RAY | {"ray-user-node-type": "other"})
    second.launch(account, 7, 4, 4, type="p5.48xlarge")
    case = EditedCase("ray-no-gpu-capacity", tmp_path)
    case.keep_only("status.txt")
    for number, document in enumerate(account.documents()):
        case.write(f"{number}.json", document)
    case.replace("status.txt", "1 head", "4 other")
    case.replace("status.txt", "worker:", "gpu:")
    case.replace("status.txt", "11:59:52", ago(listed, "%H:%M:%S"))
    gang = "{'CPU': 4.0, 'GPU': 1.0} * 1 (PACK): 5+ pending placement groups"
    case.replace("status.txt", gang, demand)
    assert case.verdicts() == ["error insufficient-capacity lab/gpu"] * errors
