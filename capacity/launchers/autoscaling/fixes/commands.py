"""AWS CLI commands that change a live Auto Scaling group."""

from __future__ import annotations

import json
from collections.abc import Callable
from shlex import join
from typing import Any

from capacity.analysis.aws_cli import aws
from capacity.core.pools import Tool
from capacity.launchers.autoscaling.fixes.plan import RESERVATIONS, Plan
from capacity.launchers.config_text import jq_program, nested
from capacity.launchers.launch_templates import new_version
from capacity.launchers.wording import PLAIN_WORD, Edit, Wording, in_order

_OPTIONS: dict[str, Callable[[Any], tuple[str, object]]] = {
    "PlacementGroup": lambda name: ("--placement-group", name or ""),
    "VPCZoneIdentifier": lambda subnets: ("--vpc-zone-identifier", ",".join(subnets)),
    "MaxSize": lambda size: ("--max-size", size),
    RESERVATIONS: lambda value: ("--capacity-reservation-specification", json.dumps(value)),
}


def scale(edit: Edit) -> Wording:
    """Always a command: Terraform's EKS module and eksctl both ignore an edited desired size."""
    pool, desired = edit.pool, edit.change.desired
    if not pool.group_name:
        return Wording()
    if desired is None:
        command = _on_group(edit, "resume-processes", "--scaling-processes", "Launch")
    else:
        least, most = min(desired, pool.min_size or 0), max(desired, pool.max_size or 0)
        sizes = ("--min-size", least, "--max-size", most, "--desired-capacity", desired)
        command = _on_group(edit, "update-auto-scaling-group", *sizes)
    return Wording(command, tool=Tool.AWS_CLI)


def update(edit: Edit, plan: Plan) -> Wording:
    pool, launch, template = edit.pool, edit.launch, edit.launch.template
    mixed = pool.on_demand_strategy is not None
    needs_template = plan.template or (plan.mixed_policy and not mixed)
    if not pool.group_name or (
        needs_template and not (template and PLAIN_WORD.fullmatch(template.id))
    ):
        return Wording()
    steps, costs = [], []
    if plan.template and template:
        steps += new_version(edit.snapshot, template.id, str(template.version), plan.template)
    moves = bool(plan.template) and launch.follows != "$Latest"
    if moves and launch.follows:
        costs.append("The group is pinned to the new version, and no longer follows $Default.")
    options = [word for key, value in plan.group.items() for word in _OPTIONS[key](value)]
    command = _on_group(edit, "update-auto-scaling-group", *options)
    if plan.mixed_policy or (moves and mixed):
        steps.append(f"policy=$({_mixed_policy(edit, plan, moves)})")
        steps.append(f'{command} --mixed-instances-policy "$policy"')
    elif moves and template:
        steps.append(
            f'{command} --launch-template "LaunchTemplateId={template.id},Version=$version"'
        )
    elif options:
        steps.append(command)
    return Wording(in_order(*steps), consequences=tuple(costs))


def _on_group(edit: Edit, action: str, *options: object) -> str:
    group = ("--auto-scaling-group-name", edit.pool.group_name)
    return aws(edit.snapshot, "autoscaling", action, *group, *options)


def _mixed_policy(edit: Edit, plan: Plan, moves: bool) -> str:
    """Prints the whole policy with the edit, so that nothing else in it is lost."""
    query, program = "MixedInstancesPolicy", [jq_program(plan.mixed_policy)]
    if edit.pool.on_demand_strategy is None:
        policy = json.dumps(nested(plan.mixed_policy))
        query = "LaunchTemplate"
        program = [f"{policy} * {{LaunchTemplate: {{LaunchTemplateSpecification: .}}}}"]
    if moves and (template := edit.launch.template):
        uses = f'.. | objects | select(.LaunchTemplateId == "{template.id}")'
        program.append(f"({uses}).Version = $version")
    # AWS prints a template's id and name, and accepts only one of them.
    program.append("del(.. | objects | select(.LaunchTemplateId) | .LaunchTemplateName)")
    read = aws(
        edit.snapshot,
        *("autoscaling", "describe-auto-scaling-groups", "--auto-scaling-group-names"),
        *(edit.pool.group_name, "--query", f"AutoScalingGroups[0].{query}", "--output", "json"),
    )
    version = '--arg version "$version" ' if moves else ""
    return f"{read} | jq {version}{join([' | '.join(filter(None, program))])}"
