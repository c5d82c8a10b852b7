"""Reads ParallelCluster files. They do not name their cluster, so running nodes have to."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import PurePath

from capacity.core.documents import Document
from capacity.core.findings import NotChecked
from capacity.core.parallelcluster import ComputeResource, SlurmQueue
from capacity.core.pools import Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import items, mapping
from capacity.readers.parallelcluster.queues import read_queue
from capacity.readers.parallelcluster.schema import unknown_keys

Running = dict[str, dict[str, Pool]]  # by cluster, then by "queue/resource"


def recognises(document: Document) -> bool:
    return "SlurmQueues" in mapping(mapping(document.data).get("Scheduling"))


def read(documents: list[Document], snapshot: Snapshot) -> None:
    running: Running = {}
    for pool in snapshot.pools:
        if pool.live and pool.kind is PoolKind.PARALLELCLUSTER and pool.cluster:
            running.setdefault(pool.cluster, {})[pool.name.partition("/")[2]] = pool
    files = [(document, _queues(document, snapshot)) for document in documents]
    matches = [_clusters_like(document, queues, running, snapshot) for document, queues in files]
    claims = Counter(found[0] for found in matches if len(found) == 1)
    names = Counter(r.pool.name for _, queues in files for q in queues for r in q.resources)
    for (document, queues), found in zip(files, matches, strict=True):
        cluster = found[0] if len(found) == 1 and claims[found[0]] == 1 else None
        for queue in queues:
            queue.rival_clusters = () if cluster else tuple(found)
            for resource in queue.resources:
                if cluster:
                    _join(resource, cluster, running[cluster].get(resource.pool.name))
                elif len(files) > 1 and names[resource.pool.name] > 1:
                    resource.pool.name += f" ({document.origin})"
                _add(resource.pool, snapshot)
        snapshot.slurm_queues += queues
        snapshot.unknown_options += unknown_keys(document, cluster or document.origin)


def _queues(document: Document, snapshot: Snapshot) -> list[SlurmQueue]:
    count = len(items(document.data["Scheduling"]["SlurmQueues"]))
    queues = [read_queue(document, index, snapshot) for index in range(count)]
    if not queues or not all(queue.resources for queue in queues):
        where = document.locate("Scheduling", "SlurmQueues")
        reason = f"{where}: a queue or its compute resources are not written out"
        snapshot.unresolved.append(
            NotChecked("allocation-strategy-invalid", reason, None, (), where)
        )
    return queues


def _add(pool: Pool, snapshot: Snapshot) -> None:
    snapshot.pools.append(pool)
    if not all(launch.instance_type for launch in pool.launches):
        reason, where = "an InstanceType is not written out", pool.locate("types")
        snapshot.unresolved.append(NotChecked("type-not-offered", reason, pool.name, (), where))


def _clusters_like(
    document: Document, queues: list[SlurmQueue], running: Running, snapshot: Snapshot
) -> list[str]:
    """The running clusters that this file may describe, narrowed as far as the evidence goes."""
    pools = {r.pool.name: r.pool for queue in queues for r in queue.resources}
    if any(p.region and snapshot.region and p.region != snapshot.region for p in pools.values()):
        return []
    found = [
        cluster
        for cluster, live in sorted(running.items())
        if (shared := live.keys() & pools.keys())
        and all(_could_launch(pools[name], live[name]) for name in shared)
    ]
    found = [cluster for cluster in found if running[cluster].keys() <= pools.keys()] or found
    path = PurePath(document.origin)
    return [cluster for cluster in found if cluster in (path.stem, path.parent.name)] or found


def _could_launch(config: Pool, live: Pool) -> bool:
    """One node is enough, since others may date from before the file was changed."""
    types = {launch.instance_type for launch in config.launches}
    subnets = {place.subnet_id for place in config.places}
    return any(
        (None in types or node.instance_type in types)
        and (not subnets or node.place.subnet_id in subnets)
        for node in live.instances
    )


def _join(resource: ComputeResource, cluster: str, live: Pool | None) -> None:
    pool = resource.pool
    pool.name, pool.cluster = f"{cluster}/{pool.name}", cluster
    resource.nodes = live.instances if live else []
    if live and len(pool.launches) > 1 and {*live.instance_types} <= {*pool.instance_types}:
        # Instances do not show the order of types, which tells a fallback from a first choice.
        seen = {launch.instance_type: launch for launch in live.launches}
        live.launches = [
            seen.get(name) or replace(live.launches[0], instance_type=name)
            for name in pool.instance_types
        ]
        live.on_demand_strategy, live.spot_strategy = pool.on_demand_strategy, pool.spot_strategy
        live.on_demand_percent = pool.on_demand_percent
