"""Splits a change between a managed node group and its launch template."""

from __future__ import annotations

from dataclasses import dataclass, field

from capacity.launchers.config_text import Settings
from capacity.launchers.launch_templates import template_settings
from capacity.launchers.wording import Edit

BLOCK = "CAPACITY_BLOCK"
_CAPACITY_TYPE_LABEL = "eks.amazonaws.com/capacityType"


@dataclass
class Plan:
    template: Settings
    node_group: Settings = field(default_factory=dict)  # each of these takes a new node group


def plan_for(edit: Edit) -> Plan:
    pool, change, plan = edit.pool, edit.change, Plan(template_settings(edit))
    present = (pool.node.labels if pool.node else {}).get(_CAPACITY_TYPE_LABEL, "ON_DEMAND")
    wanted = present
    if change.market:
        wanted = BLOCK if change.market == "capacity-block" else "ON_DEMAND"
    if wanted != present:
        plan.node_group["capacityType"] = wanted
    if change.subnets is not None:
        plan.node_group["subnets"] = [*change.subnets]
    # EKS refuses a type in both places, and wants that of a Capacity Block in the template.
    types = change.instance_types or ()
    if wanted == BLOCK and (types or wanted != present):
        plan.template["InstanceType"] = next(iter(types), edit.launch.instance_type)
        if not pool.type_in_template:
            plan.node_group["instanceTypes"] = None
    elif types:
        plan.node_group["instanceTypes"] = [*types]
        if pool.type_in_template:
            plan.template["InstanceType"] = None
    return plan
