"""The cases modelled on public reports, each edited until its cause no longer holds."""

import json

import pytest

from capacity.collect.kubernetes.slim import matters, slim
from tests.support.accounts import ago
from tests.support.autoscaled import Cluster, autoscaler
from tests.support.edited_cases import EditedCase
from tests.support.kube import event


@pytest.fixture
def case(tmp_path):
    return lambda name: EditedCase(name, tmp_path)


def edit_objects(case, change):
    listed = json.loads((case.folder / "cluster.json").read_text())
    case.write("cluster.json", listed | {"items": change(listed["items"])})


def summaries(case):
    return " ".join(finding.summary for finding in case.diagnose().findings)


@pytest.mark.parametrize(
    ("old", "new"), [("for group workers", "for group other"), (ago(4), ago(55))]
)
def test_a_denial_of_another_group_or_of_long_ago_is_not_the_cause(case, old, new):
    denied = case("autoscaler-denied-set-desired")
    denied.replace("cluster.json", old, new)
    assert denied.verdicts() == ["error autoscaler-backoff workers"]


def test_a_denial_is_quiet_once_no_pod_waits(case):
    denied = case("autoscaler-denied-set-desired")
    edit_objects(denied, lambda items: [item for item in items if item["kind"] != "Pod"])
    assert denied.verdicts() == []


def test_a_poll_keeps_the_denial(case):
    listed = json.loads((case("autoscaler-denied-set-desired").folder / "cluster.json").read_text())
    (denial,) = (item for item in listed["items"] if item.get("reason") == "FailedToScaleUpGroup")
    assert matters("Event", denial)
    assert slim("Event", denial)["message"] == denial["message"]


def test_another_error_of_the_call_is_not_blamed_on_the_role(case):
    denied = case("autoscaler-denied-set-desired")
    denied.replace("cluster.json", "is not authorized to perform:", "Rate exceeded for")
    assert denied.verdicts() == ["error autoscaler-call-fails workers"]
    assert "role" not in summaries(denied)


def test_a_new_gpu_node_has_time_to_start_its_plugin(case):
    starting = case("karpenter-no-device-plugin")
    starting.replace("cluster.json", ago(45), ago(4))
    starting.replace("instances.json", ago(45), ago(4))
    assert starting.verdicts() == []


@pytest.mark.parametrize(
    "change",
    [
        lambda items: [*items, autoscaler()],
        lambda items: [*items, event("NotTriggerScaleUp", "no node type fits", source="other")],
        lambda items: [item for item in items if item["kind"] != "Event"],
    ],
    ids=["it runs", "another one speaks", "events unread"],
)
def test_an_autoscaler_is_called_absent_only_if_it_would_have_shown(case, change):
    waiting = case("no-autoscaler-deployed")
    edit_objects(waiting, change)
    assert "could not find the cause" in summaries(waiting)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("jobs.json", "8096", "4096"),
        ("compute-environments.json", '"minvCpus": 8', '"minvCpus": 0'),
    ],
)
def test_batch_hosts_are_blamed_only_if_too_small_and_kept_by_the_minimum(case, file, old, new):
    batch = case("batch-hosts-smaller-than-job")
    batch.replace(file, old, new)
    (finding,) = batch.diagnose().findings
    assert finding.rule == "work-waiting"
    assert not [item for item in finding.evidence if "maximum" in item.text]


def test_a_private_subnet_is_not_blamed_for_a_failed_bootstrap(case):
    looping = case("pcluster-efa-nodes-without-internet")
    looping.replace("subnets.json", '"MapPublicIpOnLaunch": true', '"MapPublicIpOnLaunch": false')
    assert looping.verdicts() == ["error launch-loop lab/main/nodes"]
    assert "public IP" not in summaries(looping)


@pytest.mark.parametrize("interfaces", [1, 2])
def test_nodes_that_do_not_join_lack_a_public_address_only_with_several_interfaces(interfaces):
    cluster = Cluster().pool(1, name="system").pool(2, joins=False)
    cluster.records["Subnets"][0]["MapPublicIpOnLaunch"] = True
    settings = cluster.records["LaunchTemplateVersions"][-1]["LaunchTemplateData"]
    settings["NetworkInterfaces"] = [{"DeviceIndex": n} for n in range(interfaces)]
    assert ("public IP" in cluster.finding("nodes-not-joining").summary) == (interfaces == 2)


def test_runners_that_get_spot_again_are_quiet(case):
    runners = case("runners-never-get-spot")
    newest = runners.instances[-1] | {"InstanceId": "i-0fffffffffffffff0", "LaunchTime": ago(2)}
    runners.instances = [*runners.instances, newest | {"InstanceLifecycle": "spot"}]
    assert runners.verdicts() == []


def test_a_fleet_with_only_the_cut_record_still_reports_it(case):
    fleet = case("spot-fleet-wrong-profile-arn")
    history = json.loads((fleet.folder / "history.json").read_text())
    del history["HistoryRecords"][2]
    fleet.write("history.json", history)
    assert "spotFleetRequestConfigurationInvalid" in summaries(fleet)
