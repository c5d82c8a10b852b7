"""AWS CLI commands that change a live managed node group, or make a copy of it."""

from __future__ import annotations

from shlex import join

from capacity.analysis.aws_cli import aws
from capacity.analysis.what_if.apply import SECOND_POOL_SUFFIX
from capacity.core.pools import Tool
from capacity.core.resources import ReservationPolicy
from capacity.launchers.config_text import jq_program
from capacity.launchers.eks.fixes.plan import Plan
from capacity.launchers.launch_templates import new_version
from capacity.launchers.wording import PLAIN_WORD, Edit, Wording, in_order
from capacity.wording import counted

# All that CreateNodegroup takes and DescribeNodegroup returns, but the name and the sizes.
COPIED = (
    "clusterName, diskSize, subnets, instanceTypes, amiType, remoteAccess, nodeRole, labels, "
    "taints, tags, launchTemplate, updateConfig, nodeRepairConfig, warmPoolConfig, capacityType, "
    "version, releaseVersion"
)
_LONGEST_NAME = 63
_NO_TEMPLATE = (
    "The node group has no launch template of its own, and cannot be given one. "
    "Create a node group that has one."
)


def resize(edit: Edit) -> Wording:
    pool, desired = edit.pool, edit.change.desired
    if not pool.live:
        return Wording()
    if desired is None:
        return Wording(_scale(edit, maxSize=edit.change.max_size), tool=Tool.AWS_CLI)
    least, most = min(desired, pool.min_size or 0), max(desired, pool.max_size or 0)
    return Wording(
        _scale(edit, minSize=least, maxSize=most, desiredSize=desired), tool=Tool.AWS_CLI
    )


def update(edit: Edit, plan: Plan) -> Wording:
    pool, source, steps = edit.pool, edit.pool.source_template, []
    if not edit.change.alters_launches or not pool.live:
        return resize(edit)
    if plan.template:
        if not source or not PLAIN_WORD.fullmatch(source):
            customised = edit.launch.placement_group or edit.launch.policy != ReservationPolicy()
            return Wording(
                note="" if source or customised or not pool.modified_at else _NO_TEMPLATE
            )
        steps = new_version(edit.snapshot, source, pool.source_version or "$Default", plan.template)
    if plan.node_group or edit.change.split_off is not None:
        return _copy(edit, plan, steps)
    move = f"{_on_node_group(edit, 'update-nodegroup-version')}{_present_versions(edit)}"
    return Wording(in_order(*steps, f'{move} --launch-template "id={source},version=$version"'))


def _present_versions(edit: Edit) -> str:
    """Without them, EKS also upgrades the nodes. With a custom image, it refuses them."""
    pool, options = edit.pool, ""
    for option, key, value in (
        ("--kubernetes-version", "version", pool.kubernetes_version),
        ("--release-version", "releaseVersion", pool.release_version),
    ):
        query = ("--query", f"nodegroup.{key}", "--output", "text")
        read = f'"$({_on_node_group(edit, "describe-nodegroup", *query)})"'
        options += f" {option} {join([value]) if value else read}"
    return "" if pool.custom_image else options


def _copy(edit: Edit, plan: Plan, steps: list[str]) -> Wording:
    """The copy asks only for the missing nodes, and the old group stops asking. No node ends."""
    pool, second = edit.pool, edit.change.split_off
    suffix = "-2" if second is None else SECOND_POOL_SUFFIX
    name = pool.name.partition("/")[2][: _LONGEST_NAME - len(suffix)] + suffix
    desired = pool.gap if second is None else second
    sizes = {"minSize": 0, "maxSize": max(1, second or pool.max_size or 0), "desiredSize": desired}
    settings = plan.node_group | {"nodegroupName": name, "scalingConfig": sizes}
    program = [f".nodegroup | {{{COPIED}}}", jq_program(settings), "del(.launchTemplate.name)"]
    if plan.template:
        program.append(".launchTemplate.version = $version")
    program += [
        'if .amiType == "CUSTOM" then del(.amiType, .version, .releaseVersion) else . end',
        '.tags |= ((. // {}) | with_entries(select(.key | startswith("aws:") | not)))',
        "with_entries(select(.value != null))",
    ]
    read = _on_node_group(edit, "describe-nodegroup", "--output", "json")
    version = '--arg version "$version" ' if plan.template else ""
    steps = [
        *steps,
        f"copy=$({read} | jq {version}{join([' | '.join(program)])})",
        f'{aws(edit.snapshot, "eks", "create-nodegroup")} --cli-input-json "$copy"',
    ]
    cost = f"{name} starts with {counted(desired, 'node')}."
    if handed_over := min(desired, pool.gap):
        left = (pool.requested or 0) - handed_over
        steps.append(_scale(edit, minSize=min(left, pool.min_size or 0), desiredSize=left))
        cost += f" The old node group gets a desired size of {left}, and loses no running node."
    if second is None and pool.has_nodes:
        cost += " Scale up the new group as you drain the old one, then delete the old one."
    elif second and second > handed_over:
        cost += f" Once they are Ready, drain {second - handed_over} of the old group's nodes."
    return Wording(in_order(*steps), consequences=(cost,))


def _scale(edit: Edit, **sizes: int | None) -> str:
    config = ",".join(f"{key}={value}" for key, value in sizes.items())
    return _on_node_group(edit, "update-nodegroup-config", "--scaling-config", config)


def _on_node_group(edit: Edit, action: str, *options: object) -> str:
    cluster, _, name = edit.pool.name.partition("/")
    which = ("--cluster-name", cluster, "--nodegroup-name", name)
    return aws(edit.snapshot, "eks", action, *which, *options)
