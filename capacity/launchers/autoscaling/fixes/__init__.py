"""Changes to an Auto Scaling group, in the tool that made the group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from capacity.analysis.aws_cli import aws
from capacity.core.changes import Topic
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers import eks_tools
from capacity.launchers.autoscaling.fixes import commands, configs
from capacity.launchers.autoscaling.fixes.plan import Plan, plan_for
from capacity.launchers.launch_templates import TARGET_BY_ID, other_users
from capacity.launchers.wording import Edit, Wording
from capacity.wording import few

_WRITERS: dict[Tool, Callable[[Edit, Plan], Wording]] = {
    Tool.TERRAFORM: configs.in_terraform,
    Tool.CLOUDFORMATION: configs.in_cloudformation,
    Tool.TERRAFORM_EKS_MODULE: configs.in_module,
    Tool.EKSCTL: lambda edit, plan: eks_tools.in_eksctl(edit, managed=False),
}


def word(edit: Edit) -> Wording:
    pool, change = edit.pool, edit.change
    if change.limit:
        return Wording()
    if change.desired is not None or change.resume_launches:
        return commands.scale(edit)
    plan = plan_for(edit)
    if plan.template and edit.launch.configuration:
        return Wording(note=_configuration_note(edit.launch.configuration))
    # A command cannot make a second group: its hooks, policies and load balancers are not read.
    writer = _WRITERS.get(edit.tool, commands.update)
    skip = plan.impossible or (change.split_off is not None and writer is commands.update)
    wording = Wording() if skip else writer(edit, plan)
    reached = _reached(edit, plan)
    return replace(
        wording,
        note=wording.note
        or (TARGET_BY_ID if change.reservation_id and not plan.falls_back else ""),
        replaces_nodes=pool.has_nodes and _replaces_nodes(edit),
        consequences=(*wording.consequences, *_costs(edit, reached)),
        made=replace(
            change, on_group=plan.on_group, falls_back=plan.falls_back, also_reaches=reached
        ),
    )


def _replaces_nodes(edit: Edit) -> bool:
    """A group keeps its instances, but moves them between zones when its subnets change."""
    if edit.change.split_off is not None:
        return False
    return edit.change.subnets is not None or bool(
        edit.tool is Tool.EKSCTL and edit.change.alters_launches
    )


def _reached(edit: Edit, plan: Plan) -> tuple[str, ...]:
    template = edit.launch.template
    if not (plan.template and template) or edit.change.split_off is not None:
        return ()
    users = other_users(edit.snapshot, edit.pool, template.id)
    # A config tool moves each group that refers to the template. A command only adds a version.
    return tuple(name for name, follows in users if edit.tool in _WRITERS or follows == "$Latest")


def _costs(edit: Edit, reached: tuple[str, ...]) -> list[str]:
    costs = [*eks_tools.eksctl_costs(edit)] if edit.tool is Tool.EKSCTL else []
    if reached:
        costs.append(
            f"Other pools on this launch template get the new version too: {few(reached)}."
        )
    if reached and edit.tool not in _WRITERS and edit.launch.follows != "$Latest":
        costs.append("That version is a copy of this group's, which may be older than theirs.")
    keeps = (
        edit.change.alters_launches and edit.change.split_off is None and not _replaces_nodes(edit)
    )
    if edit.pool.has_nodes and keeps:
        costs.append("Running nodes keep their old settings until they are replaced.")
    return costs


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    template = next((launch.template for launch in pool.launches if launch.template), None)
    configuration, note = pool.launch_of(None).configuration, ""
    if topic is Topic.LAUNCH_HISTORY and pool.group_name:
        words = ("--auto-scaling-group-name", pool.group_name, "--max-items", 10)
        command = aws(snapshot, "autoscaling", "describe-scaling-activities", *words)
    elif topic is Topic.LAUNCH_SETTINGS and template and pool.live:
        which = ("--launch-template-id", template.id, "--versions", template.version)
        command = aws(snapshot, "ec2", "describe-launch-template-versions", *which)
    elif topic is Topic.LAUNCH_SETTINGS and configuration and pool.live:
        named = ("--launch-configuration-names", configuration)
        command = aws(snapshot, "autoscaling", "describe-launch-configurations", *named)
        note = _configuration_note(configuration)
    else:
        return Wording()
    return Wording(command, tool=Tool.AWS_CLI, note=note)


def _configuration_note(name: str) -> str:
    return (
        f"The group uses the launch configuration {name}, which cannot be edited. "
        "Move the group to a launch template that has the right setting."
    )
