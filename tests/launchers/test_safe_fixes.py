"""States in which the obvious fix is rejected, does nothing, or does harm."""

import pytest
import yaml

from capacity.core.changes import PoolChange, ReservationChange
from capacity.core.pools import Tool
from capacity.launchers import BY_KIND
from capacity.launchers.eks.fixes.commands import COPIED
from capacity.launchers.wording import Edit
from tests.support.accounts import (
    FULL,
    GPU,
    Account,
    ago,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)
from tests.support.shell_snippets import requests_of, service_model

BLOCKS = "placement-group-blocks-reservation"
SOURCE = {"id": "lt-pool", "version": "1"}
GENERATED = "-20260101120000000000000001"
EFA = {"NetworkInterfaces": [{"InterfaceType": "efa"}]}
BLOCK = {"ReservationType": "capacity-block", "EndDate": ago(-6000)}
TAGS = {
    Tool.AWS_CLI: {},
    Tool.TERRAFORM: {"ManagedBy": "terraform"},
    Tool.CLOUDFORMATION: {"aws:cloudformation:stack-name": "nodes"},
    Tool.EKSCTL: {"alpha.eksctl.io/nodegroup-name": "pool"},
    Tool.TERRAFORM_EKS_MODULE: {
        "terraform-aws-modules": "eks",
        "kubernetes.io/cluster/lab": "owned",
    },
}


def made_by(tool):
    return {"Tags": [{"Key": key, "Value": value} for key, value in TAGS[tool].items()]}


def worded(account, tool=Tool.AWS_CLI, **settings):
    snapshot = account.diagnose().snapshot
    pool = snapshot.pools[0]
    return BY_KIND[pool.kind].word(Edit(snapshot, pool, PoolChange(pool.name, **settings), tool))


def twelve_beside_two_idle_slots(**group):
    account = Account()
    account.reservation(total=3, free=2)
    account.group(12, zones="abc", **group)
    for zone in "abc":
        account.members(4, zone=zone)
    return account


def eleven_of_sixteen(template=None, **group):
    account = Account()
    account.reservation(total=16, free=5)
    account.group(16, template=target() | in_group() | (template or {}), **group)
    account.members(11, slot="cr-1")
    account.fails(no_capacity())
    return account


@pytest.mark.parametrize("tool", [Tool.AWS_CLI, Tool.TERRAFORM, Tool.CLOUDFORMATION])
@pytest.mark.parametrize("preference", [{}, prefer("none")])
def test_a_group_takes_idle_slots_and_still_falls_back(tool, preference):
    fix = twelve_beside_two_idle_slots(**made_by(tool), **preference).diagnose().findings[0].fix
    assert (fix.tool, fix.check.passed) == (tool, True)
    assert "capacity-reservations-first" in fix.snippet
    assert "launchtemplate" not in fix.snippet.lower().replace("_", "").replace("-", "")
    assert "gets 12 of 12: 2 in reserved slots" in fix.check.summary


@pytest.mark.parametrize("tool", list(TAGS))
def test_a_node_group_is_not_capped_at_its_reservation_but_gets_a_second_pool(tool):
    account = twelve_beside_two_idle_slots(types=[GPU], **made_by(tool))
    account.node_group(launchTemplate=SOURCE, instanceTypes=[GPU])
    fix = account.finding("reservation-not-targeted").fix
    assert (fix.change.split_off, fix.change.subnets) == (2, ("subnet-a",))
    assert (
        "A more direct change is not offered, because it leads to a new error" in fix.check.summary
    )
    assert not fix.replaces_nodes
    assert "second pool" in fix.snippet or "pool-reserved" in fix.snippet


def test_a_change_that_nothing_makes_safe_has_no_snippet():
    account = twelve_beside_two_idle_slots(
        types=[{"InstanceType": GPU, "WeightedCapacity": "1"}], template=prefer("none")
    )
    fix = account.finding("reservation-opted-out").fix
    assert (fix.snippet, fix.change, fix.check.passed) == ("", None, False)
    assert fix.summary.startswith("The usual fix failed its check")


@pytest.mark.parametrize("tool", list(TAGS))
def test_a_block_is_targeted_with_its_market_type_and_in_its_zone(tool):
    account = Account()
    account.reservation(free=0, zone="b", State="scheduled", StartDate=ago(-120), **BLOCK)
    account.group(0, **made_by(tool))
    fix = account.finding("reservation-unclaimed").fix
    assert fix.change.split_off is None
    assert all(word in fix.snippet for word in ("cr-1", "capacity-block", "subnet-b"))


def test_a_running_pool_is_not_pointed_at_a_block_before_its_start():
    account = Account()
    account.reservation(free=0, State="scheduled", StartDate=ago(-120), **BLOCK)
    account.group(4)
    account.members(4)
    fix = account.finding("reservation-unclaimed").fix
    assert fix.change.split_off == 0
    assert "pool has 4 now, and could launch only 0" in fix.check.summary


def test_an_empty_pool_is_not_pointed_at_a_block_that_it_could_not_use():
    account = Account()
    account.reservation(
        free=0, State="scheduled", StartDate=ago(-120), InstancePlatform="Windows", **BLOCK
    )
    account.group(0)
    fix = account.finding("reservation-unclaimed").fix
    assert (fix.snippet, fix.check.passed) == ("", False)


@pytest.mark.parametrize(
    ("about", "versions"),
    [
        ({"version": "1.31", "releaseVersion": "1.31.7-1"}, ["1.31", "1.31.7-1"]),
        ({}, ["1.30", "1.30.0-20250101"]),  # read when the command runs
        ({"version": "1.31", "releaseVersion": "ami-1", "amiType": "CUSTOM"}, [None, None]),
    ],
)
def test_a_template_update_keeps_the_kubernetes_version_and_the_image(about, versions):
    account = eleven_of_sixteen(types=[GPU])
    account.node_group(launchTemplate=SOURCE, instanceTypes=[GPU], **about)
    update = requests_of(account.finding(BLOCKS).fix.snippet)["UpdateNodegroupVersion"]
    assert [update.get("version"), update.get("releaseVersion")] == versions
    assert update["launchTemplate"] == {"id": "lt-pool", "version": "7"}


def test_the_module_keeps_its_efa_switch():
    fix = eleven_of_sixteen(EFA, **made_by(Tool.TERRAFORM_EKS_MODULE)).finding(BLOCKS).fix
    assert fix.snippet == ""
    assert "Leave that switch on" in fix.summary
    without_efa = eleven_of_sixteen(**made_by(Tool.TERRAFORM_EKS_MODULE)).finding(BLOCKS).fix
    assert "create_placement_group = false" in without_efa.snippet
    assert "enable_efa_support" not in without_efa.snippet


@pytest.mark.parametrize(
    "signs",
    [
        {"MapPublicIpOnLaunch": True},
        {"Tags": [{"Key": "kubernetes.io/role/elb", "Value": "1"}]},
        {"Tags": [{"Key": "kubernetes.io/role/cni", "Value": "1"}]},
        {"Tags": [{"Key": "Name", "Value": "lab-intra-us-east-1b"}]},
        {"Tags": [{"Key": "Name", "Value": "eksctl-lab-cluster/SubnetPublicUSEAST1B"}]},
        {"Tags": [{"Key": "aws-cdk:subnet-type", "Value": "Isolated"}]},
        {"CidrBlock": "100.64.0.0/16"},
    ],
)
def test_only_a_subnet_like_the_pools_own_is_offered(signs):
    def fix(unlike):
        account = Account()
        account.offer(GPU, "ab")
        for subnet in account.records["Subnets"]:
            subnet |= signs if subnet["SubnetId"] in unlike else {}
        account.group(4)
        account.fails(no_capacity())
        return account.finding("insufficient-capacity").fix

    assert "subnet-b" not in repr(fix({"subnet-b"}))
    assert fix({"subnet-a", "subnet-b"}).change.subnets == ("subnet-a", "subnet-b")


def test_a_copy_of_a_node_group_takes_over_the_missing_nodes_and_keeps_every_setting():
    account = eleven_of_sixteen(types=[GPU])
    account.node_group(instanceTypes=[GPU])
    kept = {
        "remoteAccess": {"ec2SshKey": "ops"},
        "updateConfig": {"maxUnavailable": 2},
        "nodeRepairConfig": {"enabled": True},
        "version": "1.31",
    }
    real = kept | {"status": "DEGRADED", "tags": {"team": "ml", "aws:x": "y"}}
    requests = requests_of(worded(account, subnets=("subnet-b",)).snippet, node_group=real)
    copy = requests["CreateNodegroup"]
    assert copy.items() >= (kept | {"subnets": ["subnet-b"], "tags": {"team": "ml"}}).items()
    assert copy["scalingConfig"]["desiredSize"] == 5
    assert requests["UpdateNodegroupConfig"]["scalingConfig"]["desiredSize"] == 11


def test_the_copy_names_all_that_eks_takes():
    taken = service_model("eks").operation_model("CreateNodegroup").input_shape.members
    own = {"nodegroupName", "scalingConfig", "clientRequestToken"}
    assert {*COPIED.split(", ")} == {*taken} - own


def test_a_group_on_latest_stays_on_it_and_others_that_follow_are_named():
    account = eleven_of_sixteen(version="$Latest")
    for name, version in (("follower", "$Latest"), ("pinned", "1")):
        account.group(0, name=name)["LaunchTemplate"] = {
            "LaunchTemplateId": "lt-pool",
            "Version": version,
        }
    fix = account.finding(BLOCKS).fix
    assert [*requests_of(fix.snippet)][-1] == "CreateLaunchTemplateVersion"
    assert (
        "Other pools on this launch template get the new version too: follower." in fix.consequences
    )


def test_a_template_edit_that_would_break_a_follower_is_not_offered():
    account = Account()
    account.reservation(total=4, free=0, State="expired")
    account.reservation(total=4, free=4, id="cr-2")
    account.group(4, template=target(), version="$Latest")
    account.group(8, name="follower")["LaunchTemplate"] = {
        "LaunchTemplateId": "lt-pool",
        "Version": "$Latest",
    }
    account.members(8)
    fix = account.diagnose().causes()["pool"].fix
    assert fix.change is None or fix.change.split_off
    assert "follower" in fix.check.summary


def test_pinning_a_group_that_followed_the_default_is_said():
    fix = eleven_of_sixteen(version="$Default").finding(BLOCKS).fix
    assert "no longer follows $Default" in fix.consequences[0]


@pytest.mark.parametrize("start", [-600, 120])
def test_a_block_that_awaits_its_payment_is_not_given_up(start):
    account = Account()
    account.reservation(free=0, State="payment-pending", StartDate=ago(start), **BLOCK)
    account.reservation(id="cr-2", **BLOCK)
    account.group(
        4, template=target() | {"InstanceMarketOptions": {"MarketType": "capacity-block"}}
    )
    (fix,) = (f.fix for f in account.diagnose().findings if f.subject == "pool")
    assert fix.summary.startswith("Wait for the")
    assert fix.change is None


def test_a_wholly_idle_reservation_is_opened_to_running_instances():
    account = Account()
    account.reservation(total=2, free=2)
    account.group(3)
    account.members(3)
    fix = account.finding("reservation-not-targeted").fix
    assert (fix.change, fix.replaces_nodes) == (ReservationChange("cr-1", targeted=False), False)
    assert requests_of(fix.snippet)["ModifyCapacityReservation"]["InstanceMatchCriteria"] == "open"
    assert "Any matching launch" in fix.consequences[0]


def test_a_node_group_moves_into_a_block_as_a_new_group():
    account = Account()
    account.group(0, types=[GPU])
    account.node_group(launchTemplate=SOURCE, instanceTypes=[GPU])
    block = {"reservation_id": "cr-1", "market": "capacity-block"}
    real = {"instanceTypes": [GPU], "launchTemplate": SOURCE | {"name": "pool"}}
    requests = requests_of(worded(account, **block).snippet, node_group=real)
    copy = requests["CreateNodegroup"]
    assert (copy["capacityType"], copy["launchTemplate"]["version"]) == ("CAPACITY_BLOCK", "7")
    assert "instanceTypes" not in copy
    assert "UpdateNodegroupVersion" not in requests
    assert requests["CreateLaunchTemplateVersion"]["LaunchTemplateData"]["InstanceType"] == GPU
    for tool in (Tool.TERRAFORM, Tool.TERRAFORM_EKS_MODULE, Tool.CLOUDFORMATION):
        assert "CAPACITY_BLOCK" in worded(account, tool, **block).snippet


def test_a_type_that_joins_a_weighted_group_gets_a_weight():
    account = Account()
    account.group(8, types=[{"InstanceType": "m5.xlarge", "WeightedCapacity": "4"}])
    types = {"instance_types": ("m5.xlarge", "m6i.2xlarge")}
    update = requests_of(worded(account, **types).snippet)["UpdateAutoScalingGroup"]
    overrides = update["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]
    assert [override["WeightedCapacity"] for override in overrides] == ["4", "8"]
    for tool in (Tool.TERRAFORM, Tool.TERRAFORM_EKS_MODULE, Tool.CLOUDFORMATION):
        assert worded(account, tool, **types).snippet.lower().count("weighted") == 2


def test_a_node_groups_types_leave_the_template_when_they_are_listed():
    account = Account()
    account.group(2, types=[GPU])
    account.node_group(launchTemplate=SOURCE)
    types = {"instance_types": (GPU, "p5.48xlarge")}
    requests = requests_of(
        worded(account, **types).snippet, template={"InstanceType": GPU, "KeyName": "k"}
    )
    assert requests["CreateLaunchTemplateVersion"]["LaunchTemplateData"] == {"KeyName": "k"}
    assert requests["CreateNodegroup"]["instanceTypes"] == [GPU, "p5.48xlarge"]
    assert "instance_type = null" in worded(account, Tool.TERRAFORM, **types).snippet


def test_self_managed_groups_list_their_types_under_their_own_keys():
    account, types = Account(), ["m5.large", "m6i.large"]
    account.group(2)
    eksctl = worded(account, Tool.EKSCTL, instance_types=tuple(types)).snippet
    assert yaml.safe_load(eksctl) == {"instancesDistribution": {"instanceTypes": types}}
    assert "Remove `instanceType`" in eksctl
    module = worded(account, Tool.TERRAFORM_EKS_MODULE, instance_types=tuple(types)).snippet
    assert "use_mixed_instances_policy = true" in module
    assert "instance_types" not in module


@pytest.mark.parametrize(
    ("node_group", "cluster_tags", "tools"),
    [
        (
            {"nodegroupName": f"gpu{GENERATED}", "tags": {"Name": "gpu"}},
            {},
            ["terraform-eks-module"],
        ),
        (
            {"tags": {"Name": "pool"}, "launchTemplate": SOURCE | {"name": f"gpu{GENERATED}"}},
            {},
            ["terraform-eks-module"],
        ),
        ({"nodegroupName": f"gpu{GENERATED}"}, {}, ["terraform-eks-module", "terraform"]),
        ({"tags": {"Terraform": "true"}}, {}, ["terraform", "terraform-eks-module"]),
        (
            {},
            {"terraform-aws-modules": "eks"},
            ["terraform-eks-module", "terraform", "aws-cli", "cloudformation"],
        ),
        ({}, {}, ["aws-cli", "terraform-eks-module", "terraform", "cloudformation"]),
    ],
)
def test_the_module_is_known_without_its_tag_and_doubt_offers_each_tool(
    node_group, cluster_tags, tools
):
    account = eleven_of_sixteen(types=[GPU])
    account.node_group(**{"launchTemplate": SOURCE} | node_group)
    arn = "arn:aws:eks:us-east-1:111122223333:cluster/lab"
    cluster = {"name": "lab", "arn": arn, "resourcesVpcConfig": {}, "tags": cluster_tags}
    account.extra.append({"cluster": cluster})
    fix = account.finding(BLOCKS).fix
    assert [variant.tool for variant in (fix, *fix.other_tools)] == tools


def test_an_open_reservation_in_another_placement_group_is_reached_by_naming_that_group():
    account = Account()
    account.reservation(match="open", PlacementGroupArn=group_arn("other"))
    account.group(4, template=in_group("tight"))
    account.fails(no_capacity())
    fix = account.finding(BLOCKS).fix
    data = requests_of(fix.snippet)["CreateLaunchTemplateVersion"]["LaunchTemplateData"]
    assert data["Placement"] == {"GroupName": "other"}
    assert "4 of 4, in reserved slots" in fix.check.summary


@pytest.mark.parametrize(
    ("about", "advice"),
    [({"CapacityReservationFleetId": "crf-1"}, "fleet crf-1"), ({"Interruptible": True}, "source")],
)
def test_a_fleets_or_an_interruptible_reservation_is_not_modified(about, advice):
    account = Account()
    account.reservation(total=2, free=0, **about)
    market = {"InstanceMarketOptions": {"MarketType": "interruptible-capacity-reservation"}}
    account.group(4, template=target() | (market if "Interruptible" in about else {}))
    account.members(2, slot="cr-1")
    account.fails(FULL)
    fix = account.finding("reservation-exhausted").fix
    assert fix.snippet == ""
    assert advice in fix.summary


CAPPED = (
    "Your Spot request price of 0.1 is lower than the minimum required Spot request fulfillment "
    "price of 9."
)


def test_a_spot_cap_on_the_group_is_removed_there():
    account = Account()
    account.group(
        2, types=[GPU], mix={"OnDemandPercentageAboveBaseCapacity": 0, "SpotMaxPrice": "0.1"}
    )
    account.fails(CAPPED)
    requests = requests_of(account.finding("spot-unavailable").fix.snippet)
    policy = requests["UpdateAutoScalingGroup"]["MixedInstancesPolicy"]
    assert policy["InstancesDistribution"] == {"SpotMaxPrice": ""}
    assert "CreateLaunchTemplateVersion" not in requests


@pytest.mark.parametrize("message", [CAPPED, "The key pair 'ops' does not exist"])
def test_a_launch_configuration_gets_no_template_version(message):
    account = Account()
    settings = {"ImageId": "ami-linux", "InstanceType": GPU, "SpotPrice": "0.1"}
    account.add("LaunchConfigurations", LaunchConfigurationName="old", **settings)
    del account.group(2, LaunchConfigurationName="old")["LaunchTemplate"]
    account.fails(message)
    fix = account.diagnose().causes()["pool"].fix
    assert "launch configuration old, which cannot be edited" in fix.summary
    assert "template version" not in fix.summary
    assert "launch-template" not in fix.snippet


def test_a_fix_that_gains_some_nodes_is_offered_and_says_what_is_left():
    account = Account()
    account.reservation(total=3, free=2)
    account.group(8)
    account.members(3)
    account.fails(no_capacity())
    fix = account.finding("reservation-not-targeted").fix
    assert "capacity-reservations-first" in fix.snippet
    assert "gets 5 of 8" in fix.check.summary
    assert "Still to fix on pool: AWS has no more On-Demand" in fix.check.summary


def test_a_groups_own_preference_gives_way_to_a_block_in_its_template():
    account = Account()
    account.reservation(free=0, State="scheduled", StartDate=ago(-120), **BLOCK)
    account.group(0, **prefer("none"))
    update = requests_of(account.finding("reservation-unclaimed").fix.snippet)[
        "UpdateAutoScalingGroup"
    ]
    assert update["CapacityReservationSpecification"] == {
        "CapacityReservationPreference": "default"
    }
    assert update["LaunchTemplate"]["Version"] == "7"


def test_a_node_groups_new_template_version_reaches_a_group_that_follows_latest():
    account = eleven_of_sixteen(types=[GPU])
    account.node_group(launchTemplate=SOURCE, instanceTypes=[GPU])
    account.group(0, name="follower")["LaunchTemplate"] = {
        "LaunchTemplateId": "lt-pool",
        "Version": "$Latest",
    }
    fix = account.diagnose().causes()["lab/pool"].fix
    assert fix.change.also_reaches == ("follower",)
    assert "follower" in fix.consequences[0]
