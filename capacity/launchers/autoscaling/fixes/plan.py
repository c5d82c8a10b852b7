"""Splits a change between a group and its launch template, by where each setting is in force."""

from __future__ import annotations

from dataclasses import dataclass, field

from capacity.analysis.what_if.launch_settings import weight_of
from capacity.core.pools import Tool
from capacity.launchers.config_text import Settings
from capacity.launchers.launch_templates import (
    SPOT_PRICE,
    declared_id,
    has_setting,
    template_settings,
)
from capacity.launchers.wording import Edit

OVERRIDES = "LaunchTemplate.Overrides"
RESERVATIONS = "CapacityReservationSpecification"
_TEMPLATE_ONLY = (Tool.EKSCTL, Tool.TERRAFORM_EKS_MODULE)  # these set no target on a group


@dataclass
class Plan:
    template: Settings
    group: Settings = field(default_factory=dict)
    mixed_policy: Settings = field(default_factory=dict)
    falls_back: bool = False
    impossible: bool = False  # no snippet could make the change without losing something

    @property
    def on_group(self) -> bool:
        return RESERVATIONS in self.group


def plan_for(edit: Edit) -> Plan:
    pool, change, plan = edit.pool, edit.change, Plan(template_settings(edit))
    if change.placement_group is not None and pool.sets_placement_group:
        plan.group["PlacementGroup"] = change.placement_group or None
        in_template = (has_setting(edit.launch, f"Placement.Group{key}") for key in ("Name", "Id"))
        if not any(in_template):
            del plan.template["Placement.GroupName"]
    if change.spot_price_cap is not None and pool.spot_price_cap:
        plan.mixed_policy["InstancesDistribution.SpotMaxPrice"] = ""  # the API's way to remove it
        if not has_setting(edit.launch, SPOT_PRICE):
            del plan.template[SPOT_PRICE]
    if change.reservation_id is not None and _belongs_on_group(edit):
        _target_on_group(edit, plan)
    elif (
        change.reservation_id
        and edit.launch.policy.set_on_group
        and edit.tool not in _TEMPLATE_ONLY
    ):
        plan.group[RESERVATIONS] = {"CapacityReservationPreference": "default"}  # the template's
    if change.instance_types is not None:
        _list_types(edit, plan, change.instance_types)
    if change.subnets is not None:
        plan.group["VPCZoneIdentifier"] = [*change.subnets]
    if change.max_size is not None:
        plan.group["MaxSize"] = change.max_size
    return plan


def _belongs_on_group(edit: Edit) -> bool:
    """Only a group can fall back to On-Demand. A present setting is edited where it is."""
    policy, market = edit.launch.policy, edit.change.market or edit.launch.market
    if edit.tool in _TEMPLATE_ONLY or market != "on-demand":
        return False
    return policy.set_on_group or not (policy.has_target or policy.opted_out)


def _target_on_group(edit: Edit, plan: Plan) -> None:
    del plan.template[RESERVATIONS]
    plan.falls_back = not (edit.launch.policy.required and edit.change.reservation_id)
    preference = "first" if plan.falls_back else "only"
    wanted: Settings = {"CapacityReservationPreference": f"capacity-reservations-{preference}"}
    if edit.change.reservation_id:
        wanted["CapacityReservationTarget"] = {"CapacityReservationIds": [declared_id(edit)]}
    plan.group[RESERVATIONS] = wanted


def _list_types(edit: Edit, plan: Plan, types: tuple[str, ...]) -> None:
    pool, mixed = edit.pool, edit.pool.on_demand_strategy is not None
    if not mixed and len(types) == 1:
        plan.template["InstanceType"] = types[0]
        return
    own_settings = len({(x.template and x.template.id, x.image_id) for x in pool.launches}) > 1
    by_attributes = not all(launch.instance_type for launch in pool.launches)
    # A mixed instances policy refuses a template that sets a market type.
    refused = not mixed and (edit.launch.market != "on-demand" or edit.launch.configuration)
    plan.impossible = bool(own_settings or by_attributes or refused)
    weights = {name: weight_of(edit.snapshot, pool, name) for name in types}
    plan.mixed_policy[OVERRIDES] = [
        {"InstanceType": name} | ({"WeightedCapacity": str(weight)} if weight else {})
        for name, weight in weights.items()
    ]
    if edit.change.prioritized:
        plan.mixed_policy["InstancesDistribution.OnDemandAllocationStrategy"] = "prioritized"
