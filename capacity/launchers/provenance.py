"""Which tool made a live pool, going by the traces that tools leave."""

from __future__ import annotations

from capacity.core.pools import Pool, Tool


def tool_of(pool: Pool) -> Tool:
    tags = {key.lower(): value.lower() for key, value in pool.tags.items()}
    names = [
        tags.get("aws:cloudformation:stack-name", ""),
        *(launch.template.name for launch in pool.launches if launch.template),
        *(launch.placement_group.label for launch in pool.launches if launch.placement_group),
    ]
    if any("eksctl.io/" in key for key in tags) or any(n.startswith("eksctl-") for n in names):
        return Tool.EKSCTL
    if "aws:cloudformation:stack-name" in tags:
        return Tool.CLOUDFORMATION
    if "terraform-aws-modules" in tags and pool.cluster:
        return Tool.TERRAFORM_EKS_MODULE
    if (
        any(key.startswith("terraform") for key in tags)
        or {"terraform", "opentofu"} & {*tags.values()}
        or any(name.startswith("terraform-") for name in names)
    ):
        return Tool.TERRAFORM
    return Tool.AWS_CLI
