"""Karpenter's NodePools, node classes, NodeClaims and log."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.karpenter.log import is_log_line, read_log
from capacity.readers.kubernetes.karpenter.names import pool_name
from capacity.readers.kubernetes.karpenter.node_claims import read_node_claim
from capacity.readers.kubernetes.karpenter.node_classes import KINDS
from capacity.readers.kubernetes.karpenter.node_pools import read_node_pool
from capacity.readers.kubernetes.objects import Object

__all__ = ["GROUP", "is_log_line", "pool_name", "read_log", "readers"]

GROUP = "karpenter.sh"


def readers(
    objects: list[Object], snapshot: Snapshot
) -> dict[tuple[str, str], Callable[[Object], None]]:
    classes = [source for source in objects if KINDS.get(source.group) == source.kind]
    node_pool = partial(read_node_pool, classes=classes, snapshot=snapshot)
    return {
        (GROUP, "NodePool"): node_pool,
        (GROUP, "Provisioner"): node_pool,
        (GROUP, "NodeClaim"): partial(read_node_claim, snapshot=snapshot),
    }
