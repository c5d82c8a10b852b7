"""Nodes, and the pools that they belong to."""

from __future__ import annotations

import re
from collections import defaultdict

from capacity.analysis.kubernetes import node_labels
from capacity.core.coverage import ResourceType
from capacity.core.kubernetes.state import Node, same_cluster
from capacity.core.pools import NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.fields import holds, moment, resources, taints
from capacity.readers.kubernetes.karpenter import pool_name
from capacity.readers.kubernetes.objects import Object

_INSTANCE_ID = re.compile(r"aws://.*/(i-[0-9a-f]+)")
_HARDWARE = "AcceleratedHardwareReady"  # of EKS's node monitoring agent
# Taints that come and go as a node boots, falters or drains. A new node will not keep them.
_PASSING_TAINT = re.compile(
    r"node\.(cloudprovider\.)?kubernetes\.io/(not-ready|unreachable|unschedulable|uninitialized"
    r"|\w+-pressure|network-unavailable|out-of-service|shutdown)"
    r"|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler"
    r"|(startup|status|ignore)-taint\.cluster-autoscaler\.kubernetes\.io/.*"
    r"|karpenter\.sh/(disrupted|disruption|unregistered)|.*/agent-not-ready"
    r"|aws-node-termination-handler/.*|eks\.amazonaws\.com/nodegroup"
)


def instance_id(source: Object) -> str | None:
    match = _INSTANCE_ID.fullmatch(str(source.get("spec", "providerID")))
    return match[1] if match else None


def pools_by_instance(snapshot: Snapshot) -> dict[str, Pool]:
    return {
        instance: pool
        for pool in snapshot.pools
        for instance in (*(i.id for i in pool.instances), *(m.instance_id for m in pool.members))
    }


def read_node(source: Object, snapshot: Snapshot) -> None:
    if source.labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return
    ready, hardware = source.condition("Ready"), source.condition(_HARDWARE)
    faulty = str(hardware.get("status")).lower() == "false"
    words = ": ".join(str(hardware[key]) for key in ("reason", "message") if hardware.get(key))
    lasting = (
        t for t in taints(source.get("spec", "taints")) if not _PASSING_TAINT.fullmatch(t.key)
    )
    snapshot.kubernetes.nodes.append(
        Node(
            name=source.name,
            allocatable=resources(source.get("status", "allocatable")),
            labels=source.labels,
            taints=tuple(lasting),
            instance_id=instance_id(source),
            ready=holds(ready),
            since=moment(ready.get("lastTransitionTime")),
            message=str(ready.get("message") or ""),
            cluster=source.cluster,
            created_at=moment(source.get("metadata", "creationTimestamp")),
            hardware_fault=f"{_HARDWARE}=False ({words})".removesuffix(" ()") if faulty else "",
            faulty_since=moment(hardware.get("lastTransitionTime")) if faulty else None,
        )
    )


def join_nodes(snapshot: Snapshot, whole: set[str | None]) -> None:
    """`whole` has the clusters of which every node was listed."""
    state = snapshot.kubernetes
    state.nodes = list({(node.cluster, node.name): node for node in state.nodes}.values())
    by_instance = pools_by_instance(snapshot)
    members = defaultdict(list)
    for node in state.nodes:
        pool = by_instance.get(node.instance_id or "") or _by_label(node, snapshot.pools)
        node.pool = pool.name if pool else _invented_name(node)
        members[node.pool].append(node)

    listed = {pool.name for pool in snapshot.pools if pool.live}
    planned = {pool.name: pool for pool in snapshot.pools if not pool.live}
    state.inferred_pools = set(members) - listed
    state.inferred_pools |= {p.name for p in snapshot.pools if p.live and not p.node} & {*members}
    if not snapshot.has(ResourceType.INSTANCES) and not snapshot.has(ResourceType.GROUPS):
        for name in sorted(set(members) - listed):
            snapshot.pools.append(_pool_of_nodes(name, members[name], planned.get(name)))
    whole = whole - _namesakes(state.nodes, by_instance)
    for pool in snapshot.pools:
        nodes = members.get(pool.name, [])
        cluster = nodes[0].cluster if nodes else pool.cluster
        known = nodes or (pool.node and (cluster is not None or not by_instance))
        if pool.live and known and cluster in whole:
            _count(pool, nodes, snapshot)


def _namesakes(nodes: list[Node], by_instance: dict[str, Pool]) -> set[str | None]:
    """Clusters whose nodes share no instance with their pools: another account's, or stale."""
    listed = {node.cluster for node in nodes if node.instance_id}
    matched = {node.cluster for node in nodes if node.instance_id in by_instance}
    return (listed - matched) & {pool.cluster for pool in by_instance.values()}


def _count(pool: Pool, nodes: list[Node], snapshot: Snapshot) -> None:
    """A node outlives its instance for a while, and must not count then."""
    gone = {instance.id for instance in pool.instances if not instance.alive}
    pool.ready = sum(node.ready and node.instance_id not in gone for node in nodes)
    if pool.obtained is None and not pool.group_name and not pool.instances:
        pool.obtained = len(nodes)
    if pool.node is None and pool.kind is PoolKind.AUTO_SCALING_GROUP:
        pool.node = NodeSettings(labels_complete=False, kubelet_known=False)
        snapshot.kubernetes.inferred_pools.discard(pool.name)


def _group(node: Node) -> tuple[str | None, PoolKind]:
    labels = node.labels
    if name := labels.get(node_labels.NODE_POOL) or labels.get(node_labels.PROVISIONER):
        return name, PoolKind.KARPENTER
    if name := labels.get(node_labels.NODE_GROUP):
        return name, PoolKind.EKS_NODE_GROUP
    if name := labels.get(node_labels.EKSCTL_GROUP):
        return name, PoolKind.AUTO_SCALING_GROUP
    return None, PoolKind.INSTANCES


def pools_labelled(node: Node, pools: list[Pool]) -> list[Pool]:
    group, kind = _group(node)
    return [
        pool
        for pool in pools
        if pool.node
        and same_cluster(pool.cluster, node.cluster)
        and (pool.kind is PoolKind.KARPENTER) == (kind is PoolKind.KARPENTER)
        and group is not None
        and group in (pool.name.rpartition("/")[2], pool.node.labels.get(node_labels.NODE_GROUP))
    ]


def _by_label(node: Node, pools: list[Pool]) -> Pool | None:
    """In a cluster that nothing identifies, a pool with other instances is another's namesake."""
    found = {
        pool.name: pool
        for pool in pools_labelled(node, pools)
        if node.cluster or not (node.instance_id and (pool.instances or pool.members))
    }
    return next(iter(found.values())) if len(found) == 1 else None


def _invented_name(node: Node) -> str:
    group, kind = _group(node)
    if group and kind is PoolKind.KARPENTER:
        return pool_name(node.cluster, group)
    return (
        f"{node.cluster or 'nodes'}/{group or node.labels.get(node_labels.INSTANCE_TYPE, 'other')}"
    )


def _pool_of_nodes(name: str, nodes: list[Node], planned: Pool | None) -> Pool:
    kind = _group(nodes[0])[1]
    return Pool(
        name=name,
        kind=kind,
        tool=Tool.KARPENTER if kind is PoolKind.KARPENTER else Tool.AWS_CLI,
        obtained=len(nodes),
        max_size=planned.max_size if planned and planned.unit == "instances" else None,
        cluster=nodes[0].cluster,
        node=NodeSettings(labels_complete=False, kubelet_known=False),
    )
