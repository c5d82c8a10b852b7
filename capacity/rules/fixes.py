"""Changes to a pool, written in the terms of the tool that made it."""

from __future__ import annotations

import json
from collections.abc import Sequence

from capacity.core.findings import Fix
from capacity.core.pools import LaunchSpec, Pool, PoolKind, Tool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from capacity.rules.commands import (
    PLAIN_WORD,
    aws,
    copy_node_group,
    edit_mixed_policy,
    new_template_version,
    on_node_group,
    update_group,
)
from capacity.rules.snippets import HCL_TOOLS, SNIPPETS


def standby_hint(reservation: Reservation) -> str:
    return f"If the slots are idle on purpose, tag {reservation.id} with nodegap:standby=true."


def drop_placement_group(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, summary: str, *reservation_id: str
) -> Fix:
    if pool.sets_placement_group:
        command = update_group(snapshot, pool, "--placement-group", "")
    else:
        command = new_template_version(
            snapshot, pool, launch, "del(.Placement.GroupName, .Placement.GroupId)"
        )
    return _in_tool(pool, "drop-placement-group", summary, command, *reservation_id)


def target_reservation(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, reservation: Reservation, summary: str
) -> Fix:
    # AWS does not say whether a group's preference overrides a template's `none`.
    template_refuses = launch.policy.opted_out and not launch.policy.set_on_group
    by_group = pool.kind is PoolKind.AUTO_SCALING_GROUP and not template_refuses
    if by_group and reservation.market == "on-demand":
        specification = {
            "CapacityReservationPreference": "capacity-reservations-first",
            "CapacityReservationTarget": {"CapacityReservationIds": [reservation.id]},
        }
        option = "--capacity-reservation-specification"
        command = update_group(snapshot, pool, option, json.dumps(specification))
    else:
        target = {"CapacityReservationTarget": {"CapacityReservationId": reservation.id}}
        edit = f".CapacityReservationSpecification = {json.dumps(target)}"
        summary += " With a target by id, launches fail once the reservation is full."
        if reservation.market != "on-demand":
            edit += f" | {_market_edit(reservation.market)}"
        command = new_template_version(snapshot, pool, launch, edit)
    return _in_tool(pool, "target-reservation", summary, command, reservation.id)


def set_market(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, market: str, summary: str
) -> Fix:
    command = new_template_version(snapshot, pool, launch, _market_edit(market))
    change = "no-market" if market == "on-demand" else "market"
    return _in_tool(pool, change, summary, command, market)


def set_types(snapshot: Snapshot, pool: Pool, types: Sequence[str], summary: str) -> Fix:
    weights = {launch.instance_type: launch.weight for launch in pool.launches}
    overrides = [
        {"InstanceType": name}
        | ({"WeightedCapacity": str(weights[name])} if weights.get(name) else {})
        for name in types
    ]
    edit = f".LaunchTemplate.Overrides = {json.dumps(overrides)}"
    if pool.buys_on_demand:
        edit += ' | .InstancesDistribution.OnDemandAllocationStrategy = "prioritized"'
    own_settings = len({(x.template and x.template.id, x.image_id) for x in pool.launches}) > 1
    by_attributes = not all(launch.instance_type for launch in pool.launches)
    command = copy_node_group(snapshot, pool, f".instanceTypes = {json.dumps(list(types))}")
    if not (command or own_settings or by_attributes):
        command = edit_mixed_policy(snapshot, pool, edit)
    return _in_tool(pool, "types", summary + _immutable(pool, "types"), command, *types)


def set_subnets(snapshot: Snapshot, pool: Pool, subnets: Sequence[str], summary: str) -> Fix:
    if not subnets:
        return Fix(summary, tool=pool.tool, replaces_nodes=_has_nodes(pool))
    command = update_group(snapshot, pool, "--vpc-zone-identifier", ",".join(subnets))
    command = command or copy_node_group(snapshot, pool, f".subnets = {json.dumps(list(subnets))}")
    return _in_tool(pool, "subnets", summary + _immutable(pool, "subnets"), command, *subnets)


def set_desired(snapshot: Snapshot, pool: Pool, desired: int, summary: str) -> Fix:
    """Always a command: Terraform's EKS module and eksctl both ignore an edited desired size."""
    largest = max(desired, pool.max_size or 0)
    smallest = min(desired, pool.min_size or 0)
    if not pool.live:
        return Fix(summary, tool=pool.tool)
    if pool.kind is PoolKind.EKS_NODE_GROUP:
        sizes = f"minSize={smallest},maxSize={largest},desiredSize={desired}"
        words = ("update-nodegroup-config", "--scaling-config", sizes)
        return Fix(summary, on_node_group(snapshot, pool, *words))
    options = ("--min-size", smallest, "--max-size", largest, "--desired-capacity", desired)
    return Fix(summary, update_group(snapshot, pool, *options))


def show_template(snapshot: Snapshot, pool: Pool, summary: str) -> Fix:
    """For faults whose right value only the user knows: print the template to be corrected."""
    template = next((launch.template for launch in pool.launches if launch.template), None)
    if template is None or pool.location:
        return Fix(summary, tool=pool.tool)
    if pool.source_template:
        summary += f" EKS runs a copy, so change {pool.source_template} and update the node group."
    words = ("--launch-template-id", template.id, "--versions", template.version)
    command = aws(snapshot, "ec2", "describe-launch-template-versions", *words)
    return Fix(
        summary, command, replaces_nodes=pool.kind is PoolKind.EKS_NODE_GROUP and _has_nodes(pool)
    )


def show_activities(snapshot: Snapshot, pool: Pool, summary: str) -> Fix:
    if not pool.group_name:
        return Fix(summary, tool=pool.tool)
    words = ("--auto-scaling-group-name", pool.group_name, "--max-items", 10)
    return Fix(summary, aws(snapshot, "autoscaling", "describe-scaling-activities", *words))


def _in_tool(pool: Pool, change: str, summary: str, command: str, *values: str) -> Fix:
    snippet = SNIPPETS[change].get(pool.tool)
    # EKS replaces nodes on any change. A plain group keeps its own, but empties a zone it leaves.
    replaces = _has_nodes(pool) and (
        pool.kind is not PoolKind.AUTO_SCALING_GROUP or change == "subnets"
    )
    if (
        pool.tool in (Tool.TERRAFORM, Tool.CLOUDFORMATION)
        and pool.kind is PoolKind.AUTO_SCALING_GROUP
    ):
        snippet = SNIPPETS.get(f"group-{change}", {}).get(pool.tool, snippet)
    if snippet is None:
        return Fix(summary, command, tool=Tool.AWS_CLI, replaces_nodes=replaces)
    # Ids, types and addresses are plain words. Anything else has no place in a snippet.
    if not all(PLAIN_WORD.fullmatch(value) for value in values):
        return Fix(summary, tool=pool.tool, replaces_nodes=replaces)
    text = snippet(values)
    return Fix(summary, text, "hcl" if pool.tool in HCL_TOOLS else "yaml", pool.tool, replaces)


def _has_nodes(pool: Pool) -> bool:
    return bool(pool.obtained or any(instance.alive for instance in pool.instances))


def _immutable(pool: Pool, what: str) -> str:
    if pool.kind is PoolKind.EKS_NODE_GROUP and pool.live:
        return f" A node group's {what} cannot be changed, so this takes a new node group."
    return ""


def _market_edit(market: str) -> str:
    if market == "on-demand":
        return "del(.InstanceMarketOptions)"
    return f".InstanceMarketOptions = {json.dumps({'MarketType': market})}"
