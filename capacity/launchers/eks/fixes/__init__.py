"""Changes to a managed node group, in the tool that made the node group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from capacity.core.changes import Topic
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers import config_text, eks_tools, launch_templates
from capacity.launchers.autoscaling import fixes as group_fixes
from capacity.launchers.config_text import Settings
from capacity.launchers.eks.fixes import commands
from capacity.launchers.eks.fixes.plan import Plan, plan_for
from capacity.launchers.wording import Edit, Wording
from capacity.wording import few, listed

_NAMES = {"instanceTypes": "types", "subnets": "subnets", "capacityType": "capacity type"}


def word(edit: Edit) -> Wording:
    pool, change = edit.pool, edit.change
    if change.limit:
        return Wording()
    if change.resume_launches:
        return group_fixes.word(edit)
    if change.desired is not None:  # Terraform's EKS module and eksctl ignore an edited size
        return commands.resize(edit)
    plan, second = plan_for(edit), change.split_off is not None
    wording = _WRITERS.get(edit.tool, commands.update)(edit, plan)
    notes = [wording.note, launch_templates.TARGET_BY_ID if change.reservation_id else ""]
    if plan.node_group and pool.live and not second:
        what = listed(_NAMES[key] for key in plan.node_group)
        notes.append(f"A node group's {what} cannot be changed, so you need a new node group.")
    reached = _reached(edit, plan)
    shared = [f"Groups that follow the template's $Latest get the new version: {few(reached)}."]
    return replace(
        wording,
        made=replace(change, also_reaches=reached),
        note=" ".join(filter(None, notes)),
        replaces_nodes=pool.has_nodes and change.alters_launches and not second,
        consequences=(
            *wording.consequences,
            *shared * bool(reached),
            *(() if second else _costs(edit, plan)),
        ),
    )


def _reached(edit: Edit, plan: Plan) -> tuple[str, ...]:
    """Node groups name a version by number, but a plain group may follow the newest."""
    users = launch_templates.other_users(edit.snapshot, edit.pool, edit.pool.source_template)
    return tuple(name for name, follows in users if plan.template and follows == "$Latest")


def _costs(edit: Edit, plan: Plan) -> list[str]:
    pool, costs = edit.pool, []
    if edit.tool is Tool.EKSCTL:
        return [*eks_tools.eksctl_costs(edit)]
    if edit.tool not in _WRITERS or not pool.live:
        return []
    if plan.node_group:
        costs.append("The next apply replaces the whole node group, and deletes the old one.")
    elif plan.template and not pool.custom_image:
        costs.append(
            "With the new template, EKS may also move the nodes to the cluster's Kubernetes "
            "version and the latest image. That cannot be undone."
        )
    users = launch_templates.other_users(edit.snapshot, pool, pool.source_template)
    if plan.template and users:
        costs.append(f"Other pools use this launch template too: {few([*dict(users)])}.")
    return costs


def _in_terraform(edit: Edit, plan: Plan) -> Wording:
    settings = _renamed(plan, subnets="subnet_ids")
    if edit.change.max_size is not None:
        settings["scaling_config.max_size"] = edit.change.max_size
    group = config_text.terraform("aws_eks_node_group", settings)
    return Wording(config_text.sections(launch_templates.in_terraform(plan.template), group), "hcl")


def _in_cloudformation(edit: Edit, plan: Plan) -> Wording:
    settings = {key[0].upper() + key[1:]: value for key, value in plan.node_group.items()}
    if edit.change.max_size is not None:
        settings["ScalingConfig.MaxSize"] = edit.change.max_size
    group = config_text.cloudformation("AWS::EKS::Nodegroup", settings)
    template = launch_templates.in_cloudformation(plan.template)
    return Wording(config_text.sections(template, group), "yaml")


def _in_module(edit: Edit, plan: Plan) -> Wording:
    """The module itself moves the type into the template for a Capacity Block."""
    own: Settings = {key: value for key, value in plan.node_group.items() if key == "capacityType"}
    if edit.change.instance_types is not None:
        own["instance_types"] = [*edit.change.instance_types]
    return eks_tools.in_module(edit, own)


def _renamed(plan: Plan, **names: str) -> Settings:
    return {names.get(key, key): value for key, value in plan.node_group.items()}


_WRITERS: dict[Tool, Callable[[Edit, Plan], Wording]] = {
    Tool.TERRAFORM: _in_terraform,
    Tool.CLOUDFORMATION: _in_cloudformation,
    Tool.TERRAFORM_EKS_MODULE: _in_module,
    Tool.EKSCTL: lambda edit, plan: eks_tools.in_eksctl(edit, managed=True),
}


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    wording = group_fixes.inspect(snapshot, pool, topic)
    if topic is not Topic.LAUNCH_SETTINGS or not wording.snippet:
        return wording
    note = ""
    if pool.source_template:
        note = (
            f"EKS launches from a copy of your launch template, so change {pool.source_template} "
            "and update the node group."
        )
    if pool.source_template and pool.release_version and not pool.custom_image:
        note += (
            f" Pass Kubernetes version {pool.kubernetes_version} and release version "
            f"{pool.release_version}, or the update also upgrades the nodes, with no way back."
        )
    return replace(wording, note=note, replaces_nodes=pool.has_nodes)
