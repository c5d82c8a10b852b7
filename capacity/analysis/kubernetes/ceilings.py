"""What keeps a pool from growing for a pod: its maximum size, or a NodePool's limit."""

from __future__ import annotations

from capacity.analysis.kubernetes.fit import Fit
from capacity.core.kubernetes.quantities import CPU, MEMORY, describe
from capacity.core.kubernetes.state import NodePool
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot


def ceiling(snapshot: Snapshot, pool: Pool | None, fit: Fit) -> str | None:
    """What keeps the pool from growing. Empty if nothing does, and None if that is not known."""
    if pool is None:
        return None
    if node_pool := limiting_node_pool(snapshot, pool):
        reached = limit_reached(snapshot, node_pool, fit)
        return reached and f"its limit of {describe(reached, node_pool.limits[reached])}"
    if pool.max_size is None or pool.obtained is None:
        return None
    asked = pool.obtained if pool.requested is None else pool.requested
    if min(pool.obtained, asked) < pool.max_size or pool.name in snapshot.derived(_still_joining):
        return ""
    unit = pool.unit.removesuffix("s") if pool.max_size == 1 else pool.unit
    return f"its maximum of {pool.max_size} {unit}"


def limiting_node_pool(snapshot: Snapshot, pool: Pool) -> NodePool | None:
    named = (each for each in snapshot.kubernetes.node_pools if each.pool == pool.name)
    return max(named, key=lambda each: bool(each.in_use), default=None)


def limit_reached(snapshot: Snapshot, node_pool: NodePool, fit: Fit) -> str:
    """A resource of which too little is left for any node that holds the pod."""
    if node_pool.pool in snapshot.derived(_awaiting_nodes):
        return ""
    for resource, limit in node_pool.limits.items():
        left = limit - node_pool.in_use.get(resource, 0)
        if left < one_more(snapshot, fit, resource):
            return resource
    return ""


def one_more(snapshot: Snapshot, fit: Fit, resource: str) -> int:
    """The least that another node adds. `fit` is on the type with the fewest CPUs that will do."""
    info = snapshot.type_info(fit.offer.instance_type)
    if resource == CPU and info and info.vcpus:
        return info.vcpus * 1000
    return fit.requests.get(resource) or int(resource in (CPU, MEMORY, "nodes"))


def _awaiting_nodes(snapshot: Snapshot) -> set[str]:
    return {node.pool for node in snapshot.kubernetes.nodes if not node.ready}


def _still_joining(snapshot: Snapshot) -> set[str]:
    counted = (pool for pool in snapshot.pools if pool.ready is not None)
    return {p.name for p in counted if (p.ready or 0) < sum(m.in_service for m in p.members)}
