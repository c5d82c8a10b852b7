"""The labels that a node will carry, worked out from its instance type and its pool."""

from __future__ import annotations

import re
from functools import lru_cache

from capacity.core.kubernetes.scheduling import LabelValues
from capacity.core.pools import NodeSettings, Pool, PoolKind
from capacity.core.resources import InstanceType

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
OLD_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
NODE_GROUP = "eks.amazonaws.com/nodegroup"
EKSCTL_GROUP, EKSCTL_CLUSTER = "alpha.eksctl.io/nodegroup-name", "alpha.eksctl.io/cluster-name"
NODE_POOL, PROVISIONER = "karpenter.sh/nodepool", "karpenter.sh/provisioner-name"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
HOSTNAME = "kubernetes.io/hostname"
ZONES = (
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
)
ZONE_ID = "topology.k8s.aws/zone-id"

_FAMILY = re.compile(r"([a-z]+)(?:-\d+tb)?(\d+)")


@lru_cache(maxsize=4096)
def of_type(info: InstanceType) -> LabelValues:
    labels: dict[str, tuple[str | None, ...]] = {}
    labels[INSTANCE_TYPE] = labels[OLD_INSTANCE_TYPE] = (info.name,)
    if info.architectures:
        architecture = "arm64" if "arm64" in info.architectures else "amd64"
        labels["kubernetes.io/arch"] = labels["beta.kubernetes.io/arch"] = (architecture,)
    return labels


@lru_cache(maxsize=4096)
def of_karpenter_type(info: InstanceType) -> LabelValues:
    """Karpenter and EKS Auto Mode each describe the type under a prefix of their own."""
    family, _, size = info.name.partition(".")
    facts = {
        "family": family,
        "size": size,
        "cpu": str(info.vcpus),
        "memory": str(info.memory_mib),
        "gpu-name": _kebab(info.gpu_name),
        "gpu-manufacturer": _kebab(info.gpu_maker),
    }
    if not info.gpus or not family.endswith("f"):  # a fractional GPU's count is not ours to guess
        facts["gpu-count"] = str(info.gpus) if info.gpus else None
    if parts := _FAMILY.match(family):
        facts |= {"category": parts[1], "generation": parts[2]}
    described = {
        f"{domain}/instance-{name}": (value,)
        for domain in ("karpenter.k8s.aws", "eks.amazonaws.com")
        for name, value in facts.items()
    }
    return {**of_type(info), **described}


def of_settings(settings: NodeSettings) -> LabelValues:
    labels: dict[str, tuple[str | None, ...]] = {}
    if settings.ami_family:
        system = "windows" if settings.ami_family == "Windows" else "linux"
        labels["kubernetes.io/os"] = labels["beta.kubernetes.io/os"] = (system,)
    return labels | {key: (value,) for key, value in settings.labels.items()}


def of_zones(pool: Pool) -> LabelValues:
    """With no values, which means not known, unless every place's zone is."""
    names = {place.zone for place in pool.places}
    ids = {place.zone_id for place in pool.places}
    return {
        **dict.fromkeys(ZONES, () if None in names else tuple(names)),
        ZONE_ID: () if None in ids else tuple(ids),
    }


def of_pool(pool: Pool, settings: NodeSettings) -> LabelValues:
    managed = (NODE_GROUP, "eks.amazonaws.com/capacityType")
    defaults: dict[str, tuple[str | None, ...]] = {NODE_POOL: (None,)}
    if pool.kind is PoolKind.EKS_NODE_GROUP:
        defaults |= dict.fromkeys(managed, ())
    elif pool.kind is PoolKind.KARPENTER:
        defaults = {NODE_POOL: (pool.name.rpartition("/")[2],), NODE_GROUP: (None,)}
    return {**defaults, **of_zones(pool), **of_settings(settings)}


def _kebab(name: str | None) -> str | None:
    return name and name.lower().replace(" ", "-")
