"""Gives each pending Ray demand to the node type that Ray should launch for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from math import ceil

from capacity.analysis.ray.gangs import judge, offers
from capacity.core.ray.state import Bundle, Gang, NodeType, RayCluster, RayStatus, describe
from capacity.core.waiting import WaitingWork


def waiting_by_type(
    cluster: RayCluster, running: dict[str, int], failing: Collection[str], now: datetime
) -> dict[str, list[WaitingWork]]:
    """Work that queues in a cluster at its limits, or that can never be placed, is left out."""
    status, found = cluster.status or RayStatus(), defaultdict(list)
    # Ray lists a node as launching during each try that fails, too.
    have = {
        kind.name: running.get(kind.name, 0)
        + (0 if kind.name in failing else status.starting.get(kind.name, 0))
        for kind in cluster.node_types
    }
    room = {kind.name: room_for(cluster, kind, have) for kind in cluster.node_types}
    for gang in cluster.gangs:
        listed = next((g for g in cluster.listed_gangs or () if g.key == gang.key), gang)
        if listed.selects_labels or judge(cluster, gang).impossible:
            continue
        needed: dict[str, int] = defaultdict(int)
        for bundle, count in gang.bundles:
            able = [kind for kind in cluster.node_types if _holds(cluster, kind, bundle)]
            if any(status.starting.get(k.name) and k.name not in failing for k in able):
                continue
            if able := [kind for kind in able if room[kind.name]]:
                kind = min(able, key=lambda k: (k.name not in failing, *_size(k)))
                needed[kind.name] += _nodes(cluster, kind, gang, bundle, count)
        since = listed.created_at or (now - gang.seen_for if gang.seen_for else None)
        shape = ", ".join(f"{count} × {describe(dict(bundle))}" for bundle, count in gang.bundles)
        for name, nodes in needed.items():
            count = min(nodes, room[name])
            found[name].append(
                WaitingWork(shape, "Ray demand", gang.waiting, since, gang.quote, count)
            )
    return found


def room_for(cluster: RayCluster, kind: NodeType, have: dict[str, int]) -> int:
    """How many more nodes of a type the limits allow."""
    limits = [10_000]
    if kind.max_workers is not None:
        limits.append(kind.max_workers + kind.is_head - max(have.get(kind.name, 0), kind.is_head))
    if cluster.max_workers is not None:
        workers = (max(0, have.get(k.name, 0) - k.is_head) for k in cluster.node_types)
        limits.append(cluster.max_workers - sum(workers))
    return max(0, min(limits))


def _size(kind: NodeType) -> tuple[float, float]:
    return kind.resources.get("GPU", 0), kind.resources.get("CPU", 0)


def _holds(cluster: RayCluster, kind: NodeType, bundle: Bundle) -> int:
    """How many such bundles one node is sure to hold."""
    fits = (offers(cluster, kind, name, hopeful=False) / value + 1e-9 for name, value in bundle)
    return int(min(fits, default=0))


def _nodes(cluster: RayCluster, kind: NodeType, gang: Gang, bundle: Bundle, count: int) -> int:
    """A lower bound: part of a group may fit on the nodes that already run."""
    status = cluster.status or RayStatus()
    free = ((status.totals.get(n, 0) - status.used.get(n, 0)) // value for n, value in bundle)
    per_node = 1 if gang.strategy == "STRICT_SPREAD" else _holds(cluster, kind, bundle)
    return max(1, ceil((count * gang.waiting - max(0, min(free))) / per_node))
