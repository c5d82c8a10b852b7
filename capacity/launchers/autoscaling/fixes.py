"""Changes to an Auto Scaling group, in the tool that made the group."""

from __future__ import annotations

import json
from dataclasses import replace

from capacity.analysis.aws_cli import aws
from capacity.core.changes import Topic
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers.commands import edit_mixed_policy, edit_template, update_group
from capacity.launchers.snippets import FULL_FAILS, in_config
from capacity.launchers.wording import Edit, Wording


def word(edit: Edit) -> Wording:
    pool, change = edit.pool, edit.change
    if change.desired is not None:  # Terraform's EKS module and eksctl ignore an edited size
        largest = max(change.desired, pool.max_size or 0)
        sizes = ("--min-size", min(change.desired, pool.min_size or 0), "--max-size", largest)
        command = update_group(edit.snapshot, pool, *sizes, "--desired-capacity", change.desired)
        return Wording(command, tool=Tool.AWS_CLI if pool.live else None)
    wording = in_config(edit, "group-") or Wording(_command(edit), tool=Tool.AWS_CLI)
    return replace(
        wording,
        note=FULL_FAILS if change.reservation_id and not _targets_on_group(edit) else "",
        # A group keeps its instances, but empties a zone that it leaves.
        replaces_nodes=pool.has_nodes and change.subnets is not None,
    )


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    template = next((launch.template for launch in pool.launches if launch.template), None)
    if topic is Topic.LAUNCH_HISTORY and pool.group_name:
        words = ("--auto-scaling-group-name", pool.group_name, "--max-items", 10)
        command = aws(snapshot, "autoscaling", "describe-scaling-activities", *words)
    elif topic is Topic.LAUNCH_SETTINGS and template and pool.live:
        which = ("--launch-template-id", template.id, "--versions", template.version)
        command = aws(snapshot, "ec2", "describe-launch-template-versions", *which)
    else:
        return Wording()
    return Wording(command, tool=Tool.AWS_CLI)


def _targets_on_group(edit: Edit) -> bool:
    # AWS does not say whether a group's preference overrides a template's `none`.
    policy = edit.launch.policy
    return edit.change.market is None and not (policy.opted_out and not policy.set_on_group)


def _command(edit: Edit) -> str:
    snapshot, pool, change = edit.snapshot, edit.pool, edit.change
    if change.max_size is not None:
        return update_group(snapshot, pool, "--max-size", change.max_size)
    if change.subnets is not None:
        return update_group(snapshot, pool, "--vpc-zone-identifier", ",".join(change.subnets))
    if change.instance_types is not None:
        return _set_types(snapshot, pool, change.instance_types)
    if change.placement_group is not None and pool.sets_placement_group:
        return update_group(snapshot, pool, "--placement-group", "")
    if change.reservation_id and _targets_on_group(edit):
        specification = {
            "CapacityReservationPreference": "capacity-reservations-first",
            "CapacityReservationTarget": {"CapacityReservationIds": [change.reservation_id]},
        }
        option = "--capacity-reservation-specification"
        return update_group(snapshot, pool, option, json.dumps(specification))
    return edit_template(edit)


def _set_types(snapshot: Snapshot, pool: Pool, types: tuple[str, ...]) -> str:
    own_settings = len({(x.template and x.template.id, x.image_id) for x in pool.launches}) > 1
    if own_settings or not all(launch.instance_type for launch in pool.launches):
        return ""
    weights = {launch.instance_type: launch.weight for launch in pool.launches}
    overrides = [
        {"InstanceType": name}
        | ({"WeightedCapacity": str(weights[name])} if weights.get(name) else {})
        for name in types
    ]
    program = f".LaunchTemplate.Overrides = {json.dumps(overrides)}"
    if pool.buys_on_demand:
        program += ' | .InstancesDistribution.OnDemandAllocationStrategy = "prioritized"'
    return edit_mixed_policy(snapshot, pool, program)
