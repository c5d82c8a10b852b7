"""Each change to a pool as config text, by tool. A key "group-…" is for a plain group."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from capacity.core.pools import Tool
from capacity.launchers.wording import PLAIN_WORD, Edit, Wording

Snippet = Callable[[Sequence[str]], str]
HCL_TOOLS = (Tool.TERRAFORM, Tool.TERRAFORM_EKS_MODULE)
FULL_FAILS = "With a target by id, launches fail once the reservation is full."


def in_config(edit: Edit, prefix: str = "") -> Wording | None:
    """None where the tool has no snippet for the change."""
    name, values = _name_and_values(edit)
    snippet = (SNIPPETS.get(name, {}) | SNIPPETS.get(prefix + name, {})).get(edit.tool)
    if snippet is None:
        return None
    # Ids, types and addresses are plain words. Anything else has no place in a snippet.
    if not all(PLAIN_WORD.fullmatch(value) for value in values):
        return Wording()
    return Wording(snippet(values), "hcl" if edit.tool in HCL_TOOLS else "yaml")


def from_table(edit: Edit) -> Wording:
    if edit.change.desired is not None:
        return Wording()
    wording = in_config(edit) or Wording(tool=Tool.AWS_CLI)
    note = FULL_FAILS if edit.change.reservation_id else ""
    return replace(wording, note=note, replaces_nodes=edit.pool.has_nodes)


def _name_and_values(edit: Edit) -> tuple[str, Sequence[str]]:
    change = edit.change
    if change.placement_group is not None:
        return "drop-placement-group", edit.launch.policy.reservation_ids
    if change.reservation_id:
        return "target-reservation", [change.reservation_id]
    if change.market:
        return "no-market" if change.market == "on-demand" else "market", [change.market]
    if change.instance_types is not None:
        return "types", change.instance_types
    if change.subnets is not None:
        return "subnets", change.subnets
    return "max-size", [str(change.max_size)]


def _fixed(text: str) -> Snippet:
    return lambda values: text


def _one(text: str) -> Snippet:
    """Put the only value in place of VALUE."""
    return lambda values: text.replace("VALUE", values[0])


def _all(text: str) -> Snippet:
    """Put a list in place of VALUES. JSON's lists suit both YAML and HCL."""
    return lambda values: text.replace("VALUES", json.dumps(list(values)))


def _each(head: str, item: str) -> Snippet:
    return lambda values: "\n".join([head, *(item.replace("VALUE", value) for value in values)])


def _terraform_target(values: Sequence[str]) -> str:
    declared_here = values[0].startswith(("aws_", "module."))
    return f"{values[0]}.id" if declared_here else json.dumps(values[0])


def _eksctl_without_group(values: Sequence[str]) -> str:
    if not values:
        return "# Recreate the node group without `placement`. efaEnabled adds one too."
    return (
        "# Recreate it under managedNodeGroups, without `placement`. Given this block,\n"
        "# eksctl 0.205.0 and later add no placement group for efaEnabled.\n"
        "capacityReservation:\n"
        "  capacityReservationTarget:\n"
        f"    capacityReservationID: {values[0]}"
    )


SNIPPETS: dict[str, dict[Tool, Snippet]] = {
    "drop-placement-group": {
        Tool.EKSCTL: _eksctl_without_group,
        Tool.TERRAFORM: _fixed(
            "# Remove placement.group_name from the aws_launch_template, and on a group:\n"
            "placement_group = null"
        ),
        Tool.TERRAFORM_EKS_MODULE: _fixed(
            "# enable_efa_support always adds a placement group. To keep EFA without one,\n"
            '# list network_interfaces yourself, with interface_type = "efa".\n'
            "enable_efa_support     = false\n"
            "create_placement_group = false"
        ),
        Tool.CLOUDFORMATION: _fixed(
            "# Remove PlacementGroup from the AWS::AutoScaling::AutoScalingGroup, and:\n"
            "LaunchTemplateData:\n"
            "  Placement:\n"
            "    GroupName: !Ref AWS::NoValue"
        ),
        Tool.KARPENTER: _fixed("# In the EC2NodeClass:\nspec:\n  placementGroupSelector: null"),
        Tool.PARALLELCLUSTER: _fixed("Networking:\n  PlacementGroup:\n    Enabled: false"),
    },
    "target-reservation": {
        Tool.EKSCTL: _one(
            "capacityReservation:\n  capacityReservationTarget:\n    capacityReservationID: VALUE"
        ),
        Tool.TERRAFORM: lambda values: (
            "# In the aws_launch_template:\n"
            "capacity_reservation_specification {\n"
            "  capacity_reservation_target {\n"
            f"    capacity_reservation_id = {_terraform_target(values)}\n"
            "  }\n}"
        ),
        Tool.TERRAFORM_EKS_MODULE: lambda values: (
            "capacity_reservation_specification = {\n"
            "  capacity_reservation_target = {\n"
            f"    capacity_reservation_id = {_terraform_target(values)}\n"
            "  }\n}"
        ),
        Tool.CLOUDFORMATION: _one(
            "LaunchTemplateData:\n"
            "  CapacityReservationSpecification:\n"
            "    CapacityReservationTarget:\n"
            "      CapacityReservationId: VALUE"
        ),
        Tool.KARPENTER: _one(
            "# In the EC2NodeClass. The NodePool must also allow the capacity type `reserved`.\n"
            "spec:\n  capacityReservationSelectorTerms:\n    - id: VALUE"
        ),
        Tool.PARALLELCLUSTER: _one("CapacityReservationTarget:\n  CapacityReservationId: VALUE"),
        Tool.RAY: _one(
            "node_config:\n"
            "  CapacityReservationSpecification:\n"
            "    CapacityReservationTarget:\n"
            "      CapacityReservationId: VALUE"
        ),
    },
    "market": {
        Tool.EKSCTL: _one("instanceMarketOptions:\n  marketType: VALUE"),
        Tool.TERRAFORM: _one(
            '# In the aws_launch_template:\ninstance_market_options {\n  market_type = "VALUE"\n}'
        ),
        Tool.TERRAFORM_EKS_MODULE: _one('instance_market_options = {\n  market_type = "VALUE"\n}'),
        Tool.CLOUDFORMATION: _one(
            "LaunchTemplateData:\n  InstanceMarketOptions:\n    MarketType: VALUE"
        ),
        Tool.PARALLELCLUSTER: _fixed("CapacityType: CAPACITY_BLOCK"),
    },
    "no-market": {
        Tool.EKSCTL: _fixed("instanceMarketOptions: null"),
        Tool.TERRAFORM: _fixed("# Remove instance_market_options from the aws_launch_template."),
        Tool.TERRAFORM_EKS_MODULE: _fixed("instance_market_options = null"),
        Tool.CLOUDFORMATION: _fixed(
            "LaunchTemplateData:\n  InstanceMarketOptions: !Ref AWS::NoValue"
        ),
        Tool.PARALLELCLUSTER: _fixed("CapacityType: ONDEMAND"),
    },
    "types": {
        Tool.EKSCTL: _all("instanceTypes: VALUES"),
        Tool.TERRAFORM: _all("instance_types = VALUES"),
        Tool.TERRAFORM_EKS_MODULE: _all("instance_types = VALUES"),
        Tool.CLOUDFORMATION: _all("InstanceTypes: VALUES"),
        Tool.KARPENTER: _all(
            "requirements:\n"
            "  - key: node.kubernetes.io/instance-type\n"
            "    operator: In\n"
            "    values: VALUES"
        ),
        Tool.PARALLELCLUSTER: _each("Instances:", "  - InstanceType: VALUE"),
    },
    "group-types": {
        Tool.TERRAFORM: _each(
            "# In mixed_instances_policy.launch_template, keeping any weights:",
            'override { instance_type = "VALUE" }',
        ),
        Tool.CLOUDFORMATION: _each(
            "# In MixedInstancesPolicy.LaunchTemplate, keeping any weights:\nOverrides:",
            "  - InstanceType: VALUE",
        ),
    },
    "subnets": {
        Tool.EKSCTL: _all("# In place of availabilityZones:\nsubnets: VALUES"),
        Tool.TERRAFORM: _all("subnet_ids = VALUES"),
        Tool.TERRAFORM_EKS_MODULE: _all("subnet_ids = VALUES"),
        Tool.CLOUDFORMATION: _all("Subnets: VALUES"),
        Tool.KARPENTER: _each("subnetSelectorTerms:", "  - id: VALUE"),
        Tool.PARALLELCLUSTER: _all("Networking:\n  SubnetIds: VALUES"),
    },
    "max-size": {
        Tool.EKSCTL: _one("maxSize: VALUE"),
        Tool.TERRAFORM: _one("max_size = VALUE"),
        Tool.TERRAFORM_EKS_MODULE: _one("max_size = VALUE"),
        Tool.CLOUDFORMATION: _one("MaxSize: VALUE"),
    },
    "group-subnets": {
        Tool.TERRAFORM: _all("vpc_zone_identifier = VALUES"),
        Tool.CLOUDFORMATION: _all("VPCZoneIdentifier: VALUES"),
    },
}
