"""What a Ray node offers: what its config declares, and what Ray may find on the machine."""

from __future__ import annotations

import glob
from collections.abc import Callable
from math import inf
from typing import Any

from capacity.core.ray.state import NodeType
from capacity.core.resources import InstanceType
from capacity.readers.literal_values import literal, number

MEMORY_SHARE = 0.7  # the rest is the object store's
OTHER_ACCELERATORS = ("neuron_cores", "TPU*", "HPU", "NPU", "RBLN", "FURIOSA")
ACCELERATOR_TYPES = "accelerator_type:*"
DETECTED = ("CPU", "GPU", "memory", "object_store_memory", ACCELERATOR_TYPES, *OTHER_ACCELERATORS)


def leave_open(node_type: NodeType, *patterns: str) -> None:
    node_type.ceilings |= dict.fromkeys(patterns, inf)


def declare(
    node_type: NodeType, values: Any, parse: Callable[[Any], float | None] = number
) -> None:
    """Declared resources win over detected ones, one by one."""
    if not isinstance(values, dict | None) or not all(
        literal(name, r"[^{}$<>]+") for name in values or ()
    ):
        node_type.resources.clear()
        leave_open(node_type, "*")
        return
    for name, value in (values or {}).items():
        if (parsed := parse(value)) is not None:
            node_type.resources[name] = parsed
        else:
            node_type.resources.pop(name, None)
            leave_open(node_type, glob.escape(name))


def detect(node_type: NodeType, info: InstanceType | None) -> None:
    """Fill in resources from the instance type, as Ray's AWS provider does."""
    if info is None or not info.vcpus or not info.memory_mib:
        leave_open(node_type, *DETECTED)
        return
    memory = info.memory_mib * 2**20
    node_type.resources["CPU"] = info.vcpus
    node_type.ceilings |= {"memory": memory, "object_store_memory": memory}
    if not node_type.is_head:
        node_type.resources["memory"] = int(memory * MEMORY_SHARE)
    if info.gpus:
        node_type.resources["GPU"] = info.gpus
        # The driver's name for the model may be longer than EC2's, as in A100-40G.
        model = literal(info.gpu_name, r"[A-Z]+\d+[A-Z]*")
        node_type.ceilings[f"accelerator_type:{model}[-_]*" if model else ACCELERATOR_TYPES] = 1
        if model:
            node_type.resources[f"accelerator_type:{model}"] = 1
    if info.neuron_devices or info.name.startswith(("inf", "trn", "dl")):
        leave_open(node_type, ACCELERATOR_TYPES, *OTHER_ACCELERATORS)
