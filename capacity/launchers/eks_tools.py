"""What eksctl and terraform-aws-modules/eks spell alike for managed and self-managed groups."""

from __future__ import annotations

from capacity.launchers import config_text
from capacity.launchers.config_text import Settings
from capacity.launchers.launch_templates import template_settings
from capacity.launchers.wording import Edit, Wording, yaml_snippet

_MODULE_WITH_EFA = (
    "The Terraform EKS module always adds a placement group for enable_efa_support. Leave that "
    "switch on: it also makes the EFA interfaces and the node-to-node rules that EFA needs. "
    "Give the node group your own launch template (create_launch_template = false), with the "
    "same interfaces and security groups."
)


def in_module(edit: Edit, own: Settings) -> Wording:
    """`own` holds the inputs that differ between the two kinds of group."""
    change, settings = edit.change, template_settings(edit)
    if change.placement_group is not None:
        if edit.launch.uses_efa:
            return Wording(note=_MODULE_WITH_EFA)
        settings["create_placement_group"] = False
        settings.pop("Placement.GroupId", None)  # the module has no such input
    if change.subnets is not None:
        settings["subnet_ids"] = [*change.subnets]
    if change.max_size is not None:
        settings["max_size"] = change.max_size
    return Wording(config_text.module_inputs(settings | own), "hcl")


def in_eksctl(edit: Edit, *, managed: bool) -> Wording:
    change, settings = edit.change, Settings()
    comments = [f"In the node group, under {'managedNodeGroups' if managed else 'nodeGroups'}:"]
    own_template = not edit.pool.live and edit.launch.template and template_settings(edit)
    unsupported = change.market not in (None, "on-demand", "capacity-block")
    if own_template or unsupported or change.spot_price_cap is not None:
        return Wording()
    may_use_efa = edit.launch.uses_efa or (managed and edit.launch.policy.has_target)
    efa_needs_target = change.placement_group == "" and may_use_efa
    if change.placement_group:
        settings["placement.groupName"] = change.placement_group
    elif change.placement_group is not None:
        comments.append("Remove `placement`.")
    if efa_needs_target:
        if not managed:
            comments.append(
                "Move the node group to managedNodeGroups: under nodeGroups, efaEnabled always "
                "adds a placement group."
            )
        comments.append(
            "With the setting below, eksctl 0.205.0 and later add no placement group for "
            "efaEnabled."
        )
    if change.reservation_id is not None or change.market == "capacity-block" or efa_needs_target:
        settings["capacityReservation"] = _eksctl_reservation(edit)
    if change.market == "capacity-block":
        settings["instanceMarketOptions.marketType"] = change.market
    elif change.market:
        comments.append("Remove `instanceMarketOptions` and `spot`.")
    for more, remark in (_eksctl_types(edit, managed), _eksctl_places_and_size(edit)):
        settings |= more
        comments += remark
    return Wording(yaml_snippet(config_text.nested(settings), *comments), "yaml")


def _eksctl_reservation(edit: Edit) -> Settings:
    policy, wanted = edit.launch.policy, edit.change.reservation_id
    if target := next(iter(policy.reservation_ids), "") if wanted is None else wanted:
        return {"capacityReservationTarget": {"capacityReservationID": target}}
    if wanted is None and policy.group_arns:
        group = {"capacityReservationResourceGroupARN": policy.group_arns[0]}
        return {"capacityReservationTarget": group}
    return {"capacityReservationPreference": "open"}


def _eksctl_types(edit: Edit, managed: bool) -> tuple[Settings, list[str]]:
    types, mixed = edit.change.instance_types, edit.pool.on_demand_strategy is not None
    if types is None:
        return {}, []
    others = ["Remove `instanceType` and `instanceSelector`, if they are there."]
    if edit.change.market == "capacity-block" or not (managed or mixed or len(types) > 1):
        return {"instanceType": types[0]}, ["Remove any other list of types."]
    if managed:
        return {"instanceTypes": [*types]}, others
    return {"instancesDistribution.instanceTypes": [*types]}, others


def _eksctl_places_and_size(edit: Edit) -> tuple[Settings, list[str]]:
    change = edit.change
    if change.subnets is not None:
        return {"subnets": [*change.subnets]}, ["Remove `availabilityZones`, if it is there."]
    if change.max_size is not None:
        return {"maxSize": change.max_size}, ["Then run: eksctl scale nodegroup --config-file FILE"]
    return {}, []


def eksctl_costs(edit: Edit) -> tuple[str, ...]:
    if not (edit.pool.live and edit.change.alters_launches) or edit.change.split_off is not None:
        return ()
    return (
        "eksctl cannot edit a node group: create one under a new name, then delete the old one.",
    )
