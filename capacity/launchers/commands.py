"""AWS CLI commands that change a live pool. Each is "" where the pool has no such command."""

from __future__ import annotations

import json
from shlex import join

from capacity.analysis.aws_cli import aws
from capacity.core.pools import LaunchSpec, Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.launchers.wording import PLAIN_WORD, Edit

_NODE_GROUP_SETTINGS = (
    "clusterName, scalingConfig, diskSize, subnets, instanceTypes, amiType, nodeRole, labels, "
    "taints, tags, capacityType, launchTemplate"
)


def on_node_group(snapshot: Snapshot, pool: Pool, action: str, *options: object) -> str:
    cluster, _, name = pool.name.partition("/")
    which = ("--cluster-name", cluster, "--nodegroup-name", name)
    return aws(snapshot, "eks", action, *which, *options)


def update_group(snapshot: Snapshot, pool: Pool, *options: object) -> str:
    """Only for a plain group: EKS reports a managed one as degraded once its group is edited."""
    if pool.kind is not PoolKind.AUTO_SCALING_GROUP or not pool.group_name:
        return ""
    words = ("update-auto-scaling-group", "--auto-scaling-group-name", pool.group_name)
    return aws(snapshot, "autoscaling", *words, *options)


def edit_mixed_policy(snapshot: Snapshot, pool: Pool, edit: str, jq_options: str = "") -> str:
    """Send the whole policy back with one jq edit, so that nothing else in it is lost."""
    update = update_group(snapshot, pool)
    if not update or not pool.on_demand_strategy:
        return ""
    read = aws(
        snapshot,
        *("autoscaling", "describe-auto-scaling-groups", "--auto-scaling-group-names"),
        *(pool.group_name, "--query", "AutoScalingGroups[0].MixedInstancesPolicy"),
        *("--output", "json"),
    )
    # AWS prints a template's id and name, and accepts only one of them.
    edit += " | del(.. | objects | select(.LaunchTemplateId) | .LaunchTemplateName)"
    return (
        f"policy=$({read} | jq {jq_options}{join([edit])}) &&\n"
        f'{update} --mixed-instances-policy "$policy"'
    )


def copy_node_group(snapshot: Snapshot, pool: Pool, edit: str) -> str:
    """For what EKS cannot change in place. The old node group is left for the user to delete."""
    if pool.kind is not PoolKind.EKS_NODE_GROUP or not pool.live:
        return ""
    read = on_node_group(snapshot, pool, "describe-nodegroup", "--output", "json")
    program = (
        f'.nodegroup | {{nodegroupName: (.nodegroupName + "-2"), {_NODE_GROUP_SETTINGS}}} | {edit}'
        ' | with_entries(select(.value != null and .value != "CUSTOM")) | del(.launchTemplate.name)'
    )
    create = aws(snapshot, "eks", "create-nodegroup")
    return f'copy=$({read} | {join(["jq", program])}) &&\n{create} --cli-input-json "$copy"'


def edit_template(edit: Edit) -> str:
    change, steps = edit.change, []
    if change.placement_group is not None:
        steps.append("del(.Placement.GroupName, .Placement.GroupId)")
    if change.reservation_id:
        target = {"CapacityReservationTarget": {"CapacityReservationId": change.reservation_id}}
        steps.append(f".CapacityReservationSpecification = {json.dumps(target)}")
    if change.market == "on-demand":
        steps.append("del(.InstanceMarketOptions)")
    elif change.market:
        steps.append(f".InstanceMarketOptions = {json.dumps({'MarketType': change.market})}")
    return _new_version(edit.snapshot, edit.pool, edit.launch, " | ".join(steps))


def _new_version(snapshot: Snapshot, pool: Pool, launch: LaunchSpec, edit: str) -> str:
    """Copy the template with one jq edit, and move the pool to the copy."""
    managed = pool.kind is PoolKind.EKS_NODE_GROUP
    template_id = pool.source_template if managed else launch.template and launch.template.id
    if not template_id or not pool.live or not PLAIN_WORD.fullmatch(template_id):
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
    return (
        f"data=$({read} | {join(['jq', edit])}) &&\n"
        f'version=$({create} --launch-template-data "$data") &&\n'
        + _move_to_version(snapshot, pool, template_id)
    )


def _move_to_version(snapshot: Snapshot, pool: Pool, template_id: str) -> str:
    if pool.kind is PoolKind.EKS_NODE_GROUP:
        update = on_node_group(snapshot, pool, "update-nodegroup-version")
        return f'{update} --launch-template "id={template_id},version=$version"'
    if pool.on_demand_strategy:
        edit = f'(.. | objects | select(.LaunchTemplateId == "{template_id}")).Version = $version'
        return edit_mixed_policy(snapshot, pool, edit, '--arg version "$version" ')
    reference = f"LaunchTemplateId={template_id},Version=$version"
    return f'{update_group(snapshot, pool)} --launch-template "{reference}"'
