"""The name of a NodePool's pool."""

from __future__ import annotations

from capacity.core.pools import PoolKind
from capacity.core.snapshot import Snapshot


def pool_name(cluster: str | None, node_pool: str) -> str:
    return f"{cluster or 'karpenter'}/{node_pool}"


def node_pool_of_claim(claim: str) -> str:
    """Karpenter names a claim after its NodePool, with a random suffix."""
    return claim.rpartition("-")[0] or claim


def cluster_running(node_pool: str, snapshot: Snapshot) -> str | None:
    """For input that does not name its cluster: the only one with a pool of this name."""
    clusters = {
        pool.cluster
        for pool in snapshot.pools
        if pool.kind is PoolKind.KARPENTER and pool.name.endswith(f"/{node_pool}")
    }
    return clusters.pop() if len(clusters) == 1 else None
