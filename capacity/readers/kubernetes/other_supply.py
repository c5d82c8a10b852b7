"""Signs that a cluster gets nodes from something whose pools are not in the input.

A config often lists one small node group, for the controller that starts all the other nodes.
"""

from __future__ import annotations

import re

from capacity.core.documents import Document
from capacity.core.kubernetes.state import KubernetesState, same_cluster
from capacity.readers.kubernetes.objects import Object
from capacity.readers.nested import dig

KARPENTER, AUTO_MODE, FARGATE = "Karpenter", "EKS Auto Mode", "Fargate"

_EKSCTL = {
    KARPENTER: ("karpenter",),
    AUTO_MODE: ("autoModeConfig", "enabled"),
    FARGATE: ("fargateProfiles",),
}
_IN_STACKS = {
    KARPENTER: re.compile("karpenter", re.IGNORECASE),
    AUTO_MODE: re.compile(
        r"compute_?config\W+(?:[^{}]{0,200}\W)?enabled\W+(?!false)\w", re.IGNORECASE
    ),
    FARGATE: re.compile(r"aws_eks_fargate_profile|fargate_profiles\s*=|AWS::EKS::FargateProfile"),
}
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)


def signs_in(document: Document) -> list[str]:
    data = document.data
    if dig(data, "kind") == "ClusterConfig":
        return [name for name, path in _EKSCTL.items() if dig(data, *path)]
    if document.format == "hcl":
        text = _COMMENT.sub("", data)
    else:  # a CloudFormation template, or what `terraform show -json` prints
        stacks = (
            dig(data, "Resources"),
            dig(data, "planned_values"),
            dig(data, "values", "root_module"),
        )
        text = str(next(filter(None, stacks), ""))
    return [name for name, sign in _IN_STACKS.items() if sign.search(text)]


def read(documents: list[Document], objects: list[Object], state: KubernetesState) -> None:
    signs: list[tuple[str | None, str]] = [
        (_cluster_of(document), name) for document in documents for name in signs_in(document)
    ]
    signs += ((source.cluster, KARPENTER) for source in objects if _is_karpenters(source))
    for cluster, name in signs:
        pools_known = any(same_cluster(pool.cluster, cluster) for pool in state.node_pools)
        if name == FARGATE:
            state.other_supply.setdefault(cluster, "it may run on Fargate")
        elif not pools_known:
            state.other_supply.setdefault(
                cluster, f"{name} may supply other nodes: add its NodePools"
            )


def _cluster_of(document: Document) -> str | None:
    name = dig(document.data, "metadata", "name")
    return name if isinstance(name, str) and re.fullmatch(r"[\w-]+", name) else None


def _is_karpenters(source: Object) -> bool:
    """Its controller, however that is installed, or a node class without its pools."""
    installs = source.kind in ("Deployment", "Pod", "HelmRelease", "Application")
    return source.kind == "EC2NodeClass" or (installs and source.name.startswith("karpenter"))
