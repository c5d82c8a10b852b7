"""Whether a node offers the GPUs that its instance type has."""

from __future__ import annotations

from datetime import timedelta

from capacity.analysis.kubernetes.allocatable import AMD_GPU, NVIDIA_GPU
from capacity.analysis.kubernetes.node_labels import INSTANCE_TYPE, OLD_INSTANCE_TYPE
from capacity.core.kubernetes.state import Node
from capacity.core.resources import InstanceType
from capacity.core.snapshot import Snapshot

START_UP = timedelta(minutes=15)  # the GPU Operator builds its driver before the plugin starts

# NVIDIA's labels, with the values that mean whole GPUs under the usual resource name.
_USUAL = {
    "nvidia.com/mig.config": ("all-disabled",),
    "nvidia.com/gpu.sharing-strategy": ("none",),
    "nvidia.com/gpu.replicas": ("0", "1"),
    "nvidia.com/gpu.workload.config": ("container",),
    "nvidia.com/gpu-driver-upgrade-state": ("upgrade-done", "upgrade-required", "upgrade-failed"),
}


def type_of(snapshot: Snapshot, node: Node) -> str | None:
    instance = snapshot.instances.get(node.instance_id or "")
    labelled = node.labels.get(INSTANCE_TYPE) or node.labels.get(OLD_INSTANCE_TYPE)
    return labelled or (instance.instance_type if instance else None)


def gpu_resource(info: InstanceType) -> str:
    return AMD_GPU if (info.gpu_maker or "").upper() == "AMD" else NVIDIA_GPU


def lacking_gpus(snapshot: Snapshot, node: Node) -> tuple[str, int, int] | None:
    """The resource, how many the node offers and how many its type has, if it offers fewer."""
    info = snapshot.type_info(type_of(snapshot, node))
    if not info or not info.gpus or not node.allocatable or _divides_gpus(node):
        return None
    offered = node.allocatable.get(resource := gpu_resource(info), 0)
    return (resource, offered, info.gpus) if offered < info.gpus else None


def is_starting(snapshot: Snapshot, node: Node) -> bool:
    """It offers no GPU yet, and it or its device plugin has only just come up."""
    lacking = lacking_gpus(snapshot, node)
    started = (node.since, snapshot.kubernetes.plugin_starts.get((node.cluster, node.name)))
    recent = any(time and snapshot.at - time < START_UP for time in started)
    return bool(lacking and not lacking[1] and recent)


def _divides_gpus(node: Node) -> bool:
    """By MIG, time-slicing or pass-through, or it is changing its driver."""
    renamed = any(
        count and name.startswith(("nvidia.com/mig-", "nvidia.com/gpu."))
        for name, count in node.allocatable.items()
    )
    return renamed or any(node.labels.get(key, "") not in ("", *v) for key, v in _USUAL.items())
