"""Which tool made a live pool, going by the traces that tools leave."""

from __future__ import annotations

import re
from collections.abc import Mapping

from capacity.core.pools import Pool, PoolKind, Tool

# What Terraform appends to a name prefix: a timestamp and a counter.
_GENERATED = re.compile(r"-?\d{18}[0-9a-f]{8}$")
_MODULE_TAG = "terraform-aws-modules"


def tools_of(pool: Pool, cluster_tags: Mapping[str, str]) -> tuple[Tool, ...]:
    """The likeliest first. There is one only where the traces leave no doubt."""
    tags = {key.lower(): value.lower() for key, value in pool.tags.items()}
    own_name = pool.name.rpartition("/")[2]
    names = [
        own_name,
        pool.source_name or "",
        tags.get("aws:cloudformation:stack-name", ""),
        *(launch.template.name for launch in pool.launches if launch.template),
        *(launch.placement_group.label for launch in pool.launches if launch.placement_group),
    ]
    if any("eksctl.io/" in key for key in tags) or any(n.startswith("eksctl-") for n in names):
        return (Tool.EKSCTL,)
    if "aws:cloudformation:stack-name" in tags:
        return (Tool.CLOUDFORMATION,)
    generated = any(_GENERATED.search(name) for name in names)
    by_terraform = (
        generated or _names_terraform(tags) or any(n.startswith("terraform-") for n in names)
    )
    if not pool.cluster:
        return (Tool.TERRAFORM,) if by_terraform else (Tool.AWS_CLI, Tool.TERRAFORM)
    # The module tags a node group with its name, and by default appends to that name.
    named_by_module = generated and pool.tags.get("Name") == _GENERATED.sub("", own_name)
    if _MODULE_TAG in tags or named_by_module:
        return (Tool.TERRAFORM_EKS_MODULE,)
    return _in_cluster(pool, by_terraform, _MODULE_TAG in cluster_tags, generated)


def _names_terraform(tags: Mapping[str, str]) -> bool:
    in_keys = any(key.startswith("terraform") for key in tags)
    return in_keys or not {"terraform", "opentofu"}.isdisjoint(tags.values())


def _in_cluster(
    pool: Pool, by_terraform: bool, module_made_cluster: bool, generated: bool
) -> tuple[Tool, ...]:
    module, plain = Tool.TERRAFORM_EKS_MODULE, Tool.TERRAFORM
    terraform = (module, plain) if module_made_cluster or generated else (plain, module)
    if by_terraform:
        return terraform
    # CloudFormation tags the groups that it makes, but not managed node groups.
    stack = (Tool.CLOUDFORMATION,) if pool.kind is PoolKind.EKS_NODE_GROUP else ()
    if module_made_cluster:
        return (*terraform, Tool.AWS_CLI, *stack)
    return (Tool.AWS_CLI, module, plain, *stack)
