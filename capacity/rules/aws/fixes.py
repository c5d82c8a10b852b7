"""Changes to a pool, written in the terms of the tool that made it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from shlex import join

from capacity.core.findings import Fix
from capacity.core.pools import Launch, Pool, PoolKind, Tool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from capacity.rules.aws.snippets import HCL_TOOLS, SNIPPETS

_PLAIN = re.compile(r"[\w./:@-]*", re.ASCII)


def aws(snapshot: Snapshot, *words: object) -> str:
    region = ["--region", snapshot.region] if snapshot.region else []
    return join(["aws", *map(str, words), *region])


def standby_hint(reservation: Reservation) -> str:
    return f"If the slots are idle on purpose, tag {reservation.id} with nodegap:standby=true."


def drop_placement_group(
    snapshot: Snapshot, pool: Pool, launch: Launch, summary: str, *reservation_id: str
) -> Fix:
    if pool.sets_placement_group:
        command = _update_group(snapshot, pool, "--placement-group", "")
    else:
        command = _new_version(
            snapshot, pool, launch, "del(.Placement.GroupName, .Placement.GroupId)"
        )
    return _in_tool(pool, "drop-placement-group", summary, command, *reservation_id)


def target_reservation(
    snapshot: Snapshot, pool: Pool, launch: Launch, reservation: Reservation, summary: str
) -> Fix:
    if pool.kind is PoolKind.AUTO_SCALING_GROUP and reservation.market == "on-demand":
        specification = {
            "CapacityReservationPreference": "capacity-reservations-first",
            "CapacityReservationTarget": {"CapacityReservationIds": [reservation.id]},
        }
        option = "--capacity-reservation-specification"
        command = _update_group(snapshot, pool, option, json.dumps(specification))
    else:
        target = {"CapacityReservationTarget": {"CapacityReservationId": reservation.id}}
        edit = f".CapacityReservationSpecification = {json.dumps(target)}"
        if reservation.market != "on-demand":
            edit += f" | {_market_edit(reservation.market)}"
        command = _new_version(snapshot, pool, launch, edit)
    return _in_tool(pool, "target-reservation", summary, command, reservation.id)


def set_market(snapshot: Snapshot, pool: Pool, launch: Launch, market: str, summary: str) -> Fix:
    command = _new_version(snapshot, pool, launch, _market_edit(market))
    change = "no-market" if market == "on-demand" else "market"
    return _in_tool(pool, change, summary, command, market)


def set_types(snapshot: Snapshot, pool: Pool, types: Sequence[str], summary: str) -> Fix:
    weights = {launch.instance_type: launch.weight for launch in pool.launches}
    overrides = [
        {"InstanceType": name}
        | ({"WeightedCapacity": str(weights[name])} if weights.get(name) else {})
        for name in types
    ]
    command = ""
    own_templates = len({x.template.id for x in pool.launches if x.template}) > 1
    if pool.on_demand_strategy and not own_templates:
        policy = {
            "LaunchTemplate": {"Overrides": overrides},
            "InstancesDistribution": {"OnDemandAllocationStrategy": "prioritized"},
        }
        command = _update_group(snapshot, pool, "--mixed-instances-policy", json.dumps(policy))
    return _in_tool(pool, "types", summary + _immutable(pool, "types"), command, *types)


def set_subnets(snapshot: Snapshot, pool: Pool, subnets: Sequence[str], summary: str) -> Fix:
    if not subnets:
        return Fix(summary, tool=pool.tool, replaces_nodes=_has_nodes(pool))
    command = _update_group(snapshot, pool, "--vpc-zone-identifier", ",".join(subnets))
    return _in_tool(pool, "subnets", summary + _immutable(pool, "subnets"), command, *subnets)


def set_desired(snapshot: Snapshot, pool: Pool, desired: int, summary: str) -> Fix:
    """Always a command: Terraform's EKS module and eksctl both ignore an edited desired size."""
    largest = max(desired, pool.max_size or 0)
    smallest = min(desired, pool.min_size or 0)
    if not pool.live:
        return Fix(summary, tool=pool.tool)
    if pool.kind is PoolKind.EKS_NODE_GROUP:
        sizes = f"minSize={smallest},maxSize={largest},desiredSize={desired}"
        words = ("eks", "update-nodegroup-config", *_node_group(pool), "--scaling-config", sizes)
        return Fix(summary, aws(snapshot, *words))
    options = ("--min-size", smallest, "--max-size", largest, "--desired-capacity", desired)
    return Fix(summary, _update_group(snapshot, pool, *options))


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
    if not all(_PLAIN.fullmatch(value) for value in values):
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


def _node_group(pool: Pool) -> tuple[str, ...]:
    cluster, _, name = pool.name.partition("/")
    return "--cluster-name", cluster, "--nodegroup-name", name


def _update_group(snapshot: Snapshot, pool: Pool, *options: object) -> str:
    """Only for a plain group: EKS reports a managed group's as degraded once it is edited."""
    if pool.kind is not PoolKind.AUTO_SCALING_GROUP or not pool.group_name:
        return ""
    words = ("update-auto-scaling-group", "--auto-scaling-group-name", pool.group_name)
    return aws(snapshot, "autoscaling", *words, *options)


def _new_version(snapshot: Snapshot, pool: Pool, launch: Launch, edit: str) -> str:
    """Commands that copy the template with one jq edit, and move the pool to the copy."""
    managed = pool.kind is PoolKind.EKS_NODE_GROUP
    template_id = pool.source_template if managed else launch.template and launch.template.id
    if not template_id or not pool.live or not _PLAIN.fullmatch(template_id):
        return ""
    version = pool.source_version if managed else launch.template and launch.template.version
    which = ("--launch-template-id", template_id)
    read = aws(
        snapshot,
        *("ec2", "describe-launch-template-versions", *which, "--versions", version or "$Default"),
        *("--query", "LaunchTemplateVersions[0].LaunchTemplateData", "--output", "json"),
    )
    create = aws(
        snapshot,
        *("ec2", "create-launch-template-version", *which),
        *("--query", "LaunchTemplateVersion.VersionNumber", "--output", "text"),
    )
    reference = f"LaunchTemplateId={template_id},Version=$version"
    if managed:
        move = aws(snapshot, "eks", "update-nodegroup-version", *_node_group(pool))
        move += f' --launch-template "id={template_id},version=$version"'
    elif pool.on_demand_strategy:
        policy = f"LaunchTemplate={{LaunchTemplateSpecification={{{reference}}}}}"
        move = f'{_update_group(snapshot, pool)} --mixed-instances-policy "{policy}"'
    else:
        move = f'{_update_group(snapshot, pool)} --launch-template "{reference}"'
    return (
        f"data=$({read} | {join(['jq', edit])}) &&\n"
        f'version=$({create} --launch-template-data "$data") &&\n{move}'
    )
