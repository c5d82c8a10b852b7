import pytest
import yaml

from capacity.rules import diagnose
from tests.support.cases import case_input
from tests.support.config_files import diagnose_files, found, read_files, unchecked

GANG, VAIN = "gang-unfulfillable", "nodes-started-in-vain"
CONFIG = (case_input("ray-custom-resource") / "cluster.yaml").read_text()
CUSTOM = "{'CPU': 4.0, 'custom': 1.0} * 1, {'CPU': 1.0} * 8 (PACK)"


def status(demand, nodes=" 1 head", usage="0.0/32.0 CPU", headings=("Total ", "Pending ")):
    return (
        f"======== Autoscaler status: 2026-03-02 12:00:00 ========\nActive:\n{nodes}\n"
        f"{headings[0]}Usage:\n {usage}\n\n{headings[1]}Demands:\n"
        f" {demand}: 1+ pending placement groups\n"
    )


def check(text, config=CONFIG):
    return diagnose_files({"cluster.yaml": config, "status.txt": text})


def listed(resources, count=1, state="PENDING", group_id="01"):
    bundles = [{"unit_resources": resources}] * count
    return [{"placement_group_id": group_id, "state": state, "bundles": bundles}]


@pytest.mark.parametrize("headings", [("Total ", "Pending "), ("", "")])
@pytest.mark.parametrize(
    ("never", "words", "fits"),
    [
        (CUSTOM, "no node type has the resource custom", "{'CPU': 4.0} * 1 (PACK)"),
        ("{'CPU': 9.0} * 1 (PACK)", "holds the bundle", "{'CPU': 8.0} * 1 (PACK)"),
        ("{'CPU': 4.0} * 3 (STRICT_PACK)", "CPU: 12", "{'CPU': 4.0} * 2 (STRICT_PACK)"),
        ("{'CPU': 4.0} * 11 (STRICT_SPREAD)", "at most 10", "{'CPU': 4.0} * 11 (SPREAD)"),
        ("{'CPU': 4.0} * 21 (PACK)", "84 CPU", "{'CPU': 4.0} * 20 (PACK)"),
        ("{'memory': 3e10} * 1 (PACK)", "GiB", "{'memory': 2e10} * 1 (PACK)"),
    ],
)
def test_a_gang_is_impossible_just_past_the_limit(never, words, fits, headings):
    (finding,) = found(check(status(never, headings=headings)), GANG)
    assert words in finding.summary
    assert finding.location.line == 8
    near_miss = check(status(fits, headings=headings))
    assert not found(near_miss, GANG)
    assert not unchecked(near_miss, GANG)


def test_the_default_limit_is_two_workers_and_the_head_is_not_one():
    config = CONFIG.replace("max_workers: 20\n", "").replace("{CPU: 0}", "{}")
    assert not found(check(status("{'CPU': 2.0} * 9 (PACK)"), config), GANG)
    assert found(check(status("{'CPU': 2.0} * 10 (PACK)"), config), GANG)


@pytest.mark.parametrize(
    ("text", "config"),
    [
        (status("{'CPU': 64.0} * 1 (PACK)"), CONFIG.replace("m5.2xlarge", "z99.huge")),
        (status("{'GPU': 1.0} * 1 (PACK)"), CONFIG.replace("m5.2xlarge", "$TYPE")),
        (status("{'node:10.0.0.9': 0.001} * 1 (PACK)"), CONFIG),
        (status(CUSTOM), CONFIG + "worker_start_ray_commands: [ray start --resources=$MINE]"),
        (status(CUSTOM, usage="0.0/4.0 custom"), CONFIG),
        (status(CUSTOM, nodes=" 2 of_another_cluster"), CONFIG),
        (status("{'CPU': many} * 1 (PACK)"), CONFIG),
    ],
)
def test_what_is_not_known_is_not_checked(text, config):
    diagnosis = check(text, config)
    assert not found(diagnosis, GANG)
    assert unchecked(diagnosis, GANG)


def test_a_list_has_no_strategy_and_its_subject_survives_a_retry():
    def subjects(groups):
        diagnosis = diagnose_files({"cluster.yaml": CONFIG, "groups.json": groups})
        return [finding.subject for finding in found(diagnosis, GANG)]

    assert subjects(listed({"CPU": 4}, 11)) == []
    assert subjects(listed({"GPU": 1}, state="REMOVED")) == []
    (from_status,) = found(check(status("{'GPU': 1.0} * 1 (PACK)")), GANG)
    assert subjects(listed({"GPU": 1}, group_id="02")) == [from_status.subject]


def test_a_node_that_was_joined_by_hand_counts():
    nodes = [{"node_id": "a", "state": "ALIVE", "resources_total": {"CPU": 64}}]
    files = {"cluster.yaml": CONFIG, "groups.json": listed({"CPU": 64})}
    assert found(diagnose_files(files), GANG)
    assert not found(diagnose_files(files | {"nodes.json": nodes}), GANG)


@pytest.mark.parametrize(
    ("kind", "key"),
    [("RayCluster", ""), ("RayJob", "rayClusterSpec"), ("RayService", "rayClusterConfig")],
)
def test_kuberay_groups_are_node_types(kind, key):
    container = {"resources": {"limits": {"cpu": "3500m", "nvidia.com/gpu": 1}}}
    workers = {
        "groupName": "gpu",
        "maxReplicas": 2,
        "numOfHosts": 2,
        "rayStartParams": {"resources": '"{\\"custom\\": 1}"'},
        "template": {"spec": {"containers": [container]}},
    }
    spec = {"headGroupSpec": {"rayStartParams": {"num-cpus": "0"}}, "workerGroupSpecs": [workers]}
    item = {"apiVersion": "ray.io/v1", "kind": kind, "spec": {key: spec} if key else spec}
    config = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [item]})
    bundle = "{'CPU': 4.0, 'GPU': 1.0, 'custom': 1.0}"
    assert not found(check(status(f"{bundle} * 4 (PACK)", " 1 headgroup"), config), GANG)
    assert found(check(status(f"{bundle} * 5 (PACK)", " 1 headgroup"), config), GANG)


def test_nodes_started_in_vain_are_priced():
    snapshot = read_files({"cluster.yaml": CONFIG, "status.txt": status(CUSTOM, " 4 large")})
    snapshot.prices["m5.2xlarge", "Linux/UNIX"] = 0.384
    (finding,) = found(diagnose(snapshot), VAIN)
    assert finding.usd_per_hour == 1.54


@pytest.mark.parametrize(
    ("text", "config"),
    [
        (status(CUSTOM), CONFIG),
        (status(CUSTOM, " 4 large", "32.0/32.0 CPU"), CONFIG),
        (status(CUSTOM, " 4 large"), CONFIG + "    min_workers: 4\n"),
        (status("{'CPU': 8.0} * 5 (PACK)", " 4 large"), CONFIG),
    ],
)
def test_busy_minimum_or_useful_nodes_are_not_in_vain(text, config):
    assert not found(check(text, config), VAIN)
