"""KubeRay's RayCluster, alone or inside a List, a RayJob or a RayService."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from capacity.core.documents import Document, KeyPath, Location
from capacity.core.kubernetes.quantities import amount
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.ray.state import NodeType, RayCluster
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import items, mapping, whole
from capacity.readers.ray import resources
from capacity.readers.ray.resources import declare, leave_open

HEAD_NAMES = ("headgroup", "head-group", "head")
SPECS = {
    "RayCluster": ("spec",),
    "RayJob": ("spec", "rayClusterSpec"),
    "RayService": ("spec", "rayClusterConfig"),
}
START_PARAMS = {"num-cpus": "CPU", "num-gpus": "GPU", "memory": "memory"}


def _specs(document: Document) -> Iterator[tuple[str, KeyPath, dict[str, Any]]]:
    data = mapping(document.data)
    objects: list[tuple[KeyPath, Any]] = [((), data)]
    objects += [(("items", i), item) for i, item in enumerate(items(data.get("items")))]
    for path, item in objects:
        keys = SPECS.get(str(mapping(item).get("kind")), ())
        spec = item
        for key in keys:
            spec = mapping(spec.get(key))
        if keys and "headGroupSpec" in spec:
            metadata = mapping(item.get("metadata"))
            name = metadata.get("name") or metadata.get("generateName") or "ray"
            yield str(name), (*path, *keys), spec


def recognises(document: Document) -> bool:
    return any(_specs(document))


def read(document: Document, snapshot: Snapshot) -> Iterator[RayCluster]:
    for name, path, spec in _specs(document):
        cluster = RayCluster(name, on_kubernetes=True, location=document.locate(*path))
        head = _node_type(mapping(spec["headGroupSpec"]), document.locate(*path, "headGroupSpec"))
        head.name, head.is_head, head.max_workers = HEAD_NAMES[0], True, 0
        groups = spec.get("workerGroupSpecs") or []
        workers = [
            _node_type(mapping(group), document.locate(*path, "workerGroupSpecs", index))
            for index, group in enumerate(items(groups))
        ]
        if isinstance(groups, list):
            cluster.node_types = [head, *workers]
        snapshot.pools += [
            Pool(
                f"{name}/{worker.name}",
                PoolKind.RAY,
                Tool.RAY,
                min_size=worker.min_workers,
                max_size=worker.max_workers,
                cluster=name,
                location=worker.location,
            )
            for worker in workers
        ]
        yield cluster


def _node_type(group: dict[str, Any], where: Location) -> NodeType:
    hosts, most = whole(group.get("numOfHosts", 1)), whole(group.get("maxReplicas"))
    node_type = NodeType(
        str(group.get("groupName") or "workers"),
        min_workers=(whole(group.get("minReplicas")) or 0) * (hosts or 1),
        max_workers=most * hosts if most is not None and hosts else None,
        location=where,
    )
    pod = mapping(mapping(group.get("template")).get("spec"))
    _read_container(node_type, mapping(next(iter(items(pod.get("containers"))), None)))
    params = group.get("rayStartParams") or {}
    if isinstance(params, dict):
        declare(node_type, {new: params[old] for old, new in START_PARAMS.items() if old in params})
        declare(node_type, _custom_resources(params.get("resources")))
    else:
        declare(node_type, params)
    declare(node_type, group.get("resources"), _rounded_up)
    return node_type


def _read_container(node_type: NodeType, container: dict[str, Any]) -> None:
    sizes = mapping(container.get("resources"))
    limits, requests = mapping(sizes.get("limits")), mapping(sizes.get("requests"))
    leave_open(node_type, "CPU", "memory", "object_store_memory")
    if not limits and not requests:
        leave_open(node_type, *resources.DETECTED)
    for key, value in (requests | limits).items():
        if key == "cpu" or (key == "memory" and key in limits):
            declare(node_type, {"CPU" if key == "cpu" else key: value}, _rounded_up)
        elif str(key).endswith("gpu") and _rounded_up(value) != 0:
            declare(node_type, {"GPU": value}, _rounded_up)
            leave_open(node_type, resources.ACCELERATOR_TYPES)
        elif "/" in str(key) and _rounded_up(value) != 0 and not str(key).endswith("/efa"):
            leave_open(node_type, *resources.DETECTED)
    started_with = str([container.get(key) for key in ("command", "args", "env")])
    if re.search("--resources|--num-[cg]pus|RAY_OVERRIDE_RESOURCES", started_with):
        node_type.resources.clear()
        leave_open(node_type, "*")


def _custom_resources(value: Any) -> Any:
    """The parameter is JSON, quoted once more for the shell."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value.strip().strip("'\"").replace("\\", ""))
    except (ValueError, RecursionError):
        return value


def _rounded_up(value: Any) -> float | None:
    try:
        return amount("whole units", value)  # Ray rounds a part of a CPU up too
    except ValueError:
        return None
