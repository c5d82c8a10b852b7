"""Pools that only instances show. What they requested is unknown, which is not zero."""

from __future__ import annotations

from capacity.core.coverage import ResourceType
from capacity.core.pools import LaunchSpec, NodeSettings, Pool, PoolKind
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.groups import cluster_in

GROUP_TAG = "aws:autoscaling:groupName"


def read_tagged_pools(snapshot: Snapshot) -> None:
    claimed = {instance.id for pool in snapshot.pools for instance in pool.instances}
    by_name = {pool.name: pool for pool in snapshot.pools}
    by_group = {pool.group_name: pool for pool in snapshot.pools if pool.group_name}
    found = []
    for instance in snapshot.instances.values():
        if instance.id in claimed or not instance.alive:
            continue
        name, kind, cluster = _owner(instance)
        pool = by_group.get(instance.tags.get(GROUP_TAG, "")) or by_name.get(name)
        if pool is None:
            pool = by_name[name] = Pool(name, kind, cluster=cluster)
            found.append(pool)
        if not pool.group_name or pool.obtained is None:
            pool.instances.append(instance)
    for pool in found:
        _describe(pool, snapshot)
    snapshot.pools += found


def _owner(instance: Instance) -> tuple[str, PoolKind, str | None]:
    tags = instance.tags
    if group := tags.get(GROUP_TAG):
        if (cluster := tags.get("eks:cluster-name")) and "eks:nodegroup-name" in tags:
            return f"{cluster}/{tags['eks:nodegroup-name']}", PoolKind.EKS_NODE_GROUP, cluster
        return group, PoolKind.AUTO_SCALING_GROUP, cluster_in(tags)
    for key in ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name"):
        if node_pool := tags.get(key) or tags.get("eks:kubernetes-node-pool-name"):
            cluster = cluster_in(tags)
            return f"{cluster or 'karpenter'}/{node_pool}", PoolKind.KARPENTER, cluster
    if tags.get("parallelcluster:node-type") == "Compute":
        keys = ("cluster-name", "queue-name", "compute-resource-name")
        parts = [tags.get(f"parallelcluster:{key}", "unknown") for key in keys]
        return "/".join(parts), PoolKind.PARALLELCLUSTER, parts[0]
    if (cluster := tags.get("ray-cluster-name")) and "ray-user-node-type" in tags:
        return f"{cluster}/{tags['ray-user-node-type']}", PoolKind.RAY, cluster
    return f"ungrouped/{instance.instance_type}", PoolKind.INSTANCES, None


def _describe(pool: Pool, snapshot: Snapshot) -> None:
    instances = pool.instances
    launches = {LaunchSpec.of_instance(instance) for instance in instances}
    pool.launches = sorted(launches, key=repr)
    pool.places = sorted({instance.place for instance in instances}, key=repr)
    shared_tags = set.intersection(*({*instance.tags.items()} for instance in instances))
    pool.tags = dict(sorted(shared_tags))
    if pool.kind in (PoolKind.AUTO_SCALING_GROUP, PoolKind.EKS_NODE_GROUP):
        pool.group_name = instances[0].tags[GROUP_TAG]  # whose weights we cannot see
        pool.activities = snapshot.activities.get(pool.group_name, [])
    elif snapshot.has(ResourceType.INSTANCES):
        pool.obtained = sum(instance.state == "running" for instance in instances)
    if pool.kind in (PoolKind.KARPENTER, PoolKind.EKS_NODE_GROUP):
        pool.node = NodeSettings(labels_complete=False, kubelet_known=False)
