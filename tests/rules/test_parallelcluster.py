import pytest
import yaml

from capacity import launchers
from capacity.core.pools import PoolKind
from capacity.rules import diagnose
from tests.support.cases import case_input
from tests.support.config_files import diagnose_files, found, read_files, unchecked

INVALID, FALLBACK = "allocation-strategy-invalid", "subnet-fallback"
CASE = case_input("pcluster-nodes-in-second-subnet")
ACCOUNT = sorted(CASE.glob("*.json"))
FIRST, SECOND = "subnet-096a2c81f625da128", "subnet-0cb54f5232115a62a"


def config(kind="ONDEMAND", strategy="prioritized", resource=None, **networking):
    queue = {
        "Name": "compute",
        "CapacityType": kind,
        "ComputeResources": [
            {"Name": "c6i", **(resource or {"Instances": [{"InstanceType": "c6i.8xlarge"}]})}
        ],
        "Networking": {"SubnetIds": [FIRST, SECOND], **networking},
    } | ({"AllocationStrategy": strategy} if strategy else {})
    return {"cluster.yaml": yaml.safe_dump({"Scheduling": {"SlurmQueues": [queue]}})}


def errors(files):
    return [f for f in found(diagnose_files(files), INVALID) if f.severity == "error"]


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [
        ("SPOT", "prioritized", "capacity-optimized-prioritized"),
        ("ONDEMAND", "capacity-optimized-prioritized", "prioritized"),
        ("ONDEMAND", "prioritised", "lowest-price"),
        ("CAPACITY_BLOCK", "lowest-price", None),
    ],
)
def test_a_strategy_must_go_with_the_capacity_type(kind, wrong, right):
    (finding,) = errors(config(kind, wrong))
    assert (right or "no AllocationStrategy") in finding.summary
    assert wrong in finding.location.text
    assert not errors(config(kind, right))


def test_a_single_instance_type_makes_no_use_of_the_strategy():
    assert not errors(config("SPOT", resource={"InstanceType": "c6i.8xlarge"}))


@pytest.mark.parametrize("files", [config(strategy="${STRATEGY}"), config(kind="{{ kind }}")])
def test_a_placeholder_is_not_checked(files):
    assert not errors(files)
    assert unchecked(diagnose_files(files), INVALID)


def test_the_single_zone_option_needs_a_priority():
    assert errors(config(strategy=None, EnableSingleAvailabilityZone=True))
    assert not errors(config(EnableSingleAvailabilityZone=True))
    assert not errors(config(strategy=None, EnableSingleAvailabilityZone=False))


def test_an_unknown_key_comes_with_the_nearest_known_one():
    (option,) = read_files(config(PlacementGroups={})).unknown_options
    assert (option.option, option.nearest) == ("PlacementGroups", "PlacementGroup")


def test_a_resource_overrides_the_placement_group_of_its_queue():
    def group(**own):
        resource = {"InstanceType": "c6i.8xlarge", **own}
        (pool,) = read_files(config(resource=resource, PlacementGroup={"Enabled": True})).pools
        return pool.launches[0].placement_group

    assert group().strategy == "cluster"
    assert group(Networking={"PlacementGroup": {"Enabled": False}}) is None


def test_nodes_in_a_later_subnet_count_only_under_a_priority():
    (finding,) = found(diagnose_files(config(), ACCOUNT), FALLBACK)
    assert finding.subject == "hpc/compute/c6i"
    assert f"3 of 5 nodes run in {SECOND}" in finding.summary
    assert not found(diagnose_files(config(strategy="lowest-price"), ACCOUNT), FALLBACK)


def test_clusters_that_share_names_are_told_apart_by_the_name_of_the_file():
    twin = (CASE / "instances.json").read_text().replace('"hpc"', '"twin"').replace('"i-0', '"i-1')
    diagnosis = diagnose_files(config() | {"twin.json": twin}, ACCOUNT)
    assert not found(diagnosis, FALLBACK)
    assert "hpc or twin" in unchecked(diagnosis, FALLBACK)
    named = {"twin.yaml": config()["cluster.yaml"], "twin.json": twin}
    (finding,) = found(diagnose_files(named, ACCOUNT), FALLBACK)
    assert finding.subject == "twin/compute/c6i"


def test_a_capacity_block_queue_sets_the_market_type_itself():
    target = {"CapacityReservationId": "cr-0123456789abcdef0"}
    resource = {"InstanceType": "p5.48xlarge", "CapacityReservationTarget": target}
    (pool,) = read_files(config("CAPACITY_BLOCK", None, resource)).pools
    (launch,) = pool.launches
    assert launch.market == "capacity-block"
    assert launch.policy.reservation_ids == ("cr-0123456789abcdef0",)


@pytest.mark.parametrize(("strategy", "count"), [("capacity-optimized", 1), ("prioritized", 0)])
def test_an_auto_scaling_group_in_a_file_is_judged_too(strategy, count):
    snapshot = read_files(config())
    (pool,) = snapshot.pools
    pool.kind, pool.on_demand_strategy = PoolKind.AUTO_SCALING_GROUP, strategy
    launchers.finish(snapshot)
    assert len(found(diagnose(snapshot), INVALID)) == count
