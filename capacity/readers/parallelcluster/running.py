"""Works out which running cluster a config file describes."""

from __future__ import annotations

from pathlib import PurePath

from capacity.core.documents import Document
from capacity.core.parallelcluster import SlurmCluster, SlurmQueue, SlurmReport
from capacity.core.pools import Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.readers import literal_values as values
from capacity.readers.literal_values import literal, mapping


def running_pools(snapshot: Snapshot) -> dict[str, dict[str, Pool]]:
    """By cluster, then by "queue/resource"."""
    running: dict[str, dict[str, Pool]] = {name: {} for name in snapshot.slurm_clusters if name}
    for pool in snapshot.pools:
        if pool.live and pool.kind is PoolKind.PARALLELCLUSTER and pool.cluster in running:
            running[pool.cluster][pool.name.partition("/")[2]] = pool
    return running


def named_in_path(origin: str, clusters: list[str]) -> list[str]:
    path = PurePath(origin)
    return [cluster for cluster in clusters if cluster in (path.stem, path.parent.name)]


def clusters_like(
    document: Document, queues: list[SlurmQueue], reports: list[SlurmReport], snapshot: Snapshot
) -> list[str]:
    """The running clusters that this file may describe, narrowed as far as the evidence goes."""
    pools = {r.pool.name: r.pool for queue in queues for r in queue.resources}
    if any(p.region and snapshot.region and p.region != snapshot.region for p in pools.values()):
        return []
    running = running_pools(snapshot)
    found = [
        cluster
        for cluster, live in sorted(running.items())
        if (shared := live.keys() & pools.keys())
        and all(_could_launch(pools[name], live[name]) for name in shared)
    ]
    found = [cluster for cluster in found if running[cluster].keys() <= pools.keys()] or found
    found = found or [
        name
        for name, live in sorted(running.items())
        if not live
        and _is_vouched_for(document, set(pools), snapshot.slurm_clusters[name], reports)
    ]
    return named_in_path(document.origin, found) or found


def _could_launch(config: Pool, live: Pool) -> bool:
    """One node is enough, since others may date from before the file was changed."""
    types = {launch.instance_type for launch in config.launches}
    subnets = {place.subnet_id for place in config.places}
    seen: list[tuple[str | None, str | None]] = [
        (node.instance_type, node.place.subnet_id) for node in live.instances
    ] or [
        (instance_type, subnet)
        for instance_type in [launch.instance_type for launch in live.launches] or [None]
        for subnet in [place.subnet_id for place in live.places] or [None]
    ]
    return any(
        (None in types or instance_type in (None, *types))
        and (not subnets or subnet in (None, *subnets))
        for instance_type, subnet in seen
    )


def _is_vouched_for(
    document: Document, resources: set[str], cluster: SlurmCluster, reports: list[SlurmReport]
) -> bool:
    """For a cluster with no compute node. A like head node is not enough: configs get copied."""
    head = mapping(document.data.get("HeadNode"))
    instance_type = literal(head.get("InstanceType"), values.INSTANCE_TYPE)
    subnet = literal(mapping(head.get("Networking")).get("SubnetId"), r"subnet-[0-9a-f]+")
    if cluster.head and not (
        instance_type in (None, cluster.head.instance_type)
        and subnet in (None, cluster.head.place.subnet_id)
    ):
        return False
    own = [report for report in reports if report.cluster in (None, cluster.name)]
    if shown := {resource for report in own for resource in report.resources}:
        return bool(shown & resources)
    folder = PurePath(document.origin).parent
    beside = any(r.cluster and PurePath(r.origin).parent == folder for r in own)
    return beside or bool(named_in_path(document.origin, [cluster.name or ""]))
