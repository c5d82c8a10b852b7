"""Reads ParallelCluster's configs and reports. Few name their cluster, so what runs has to."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from capacity.core.documents import Document
from capacity.core.findings import NotChecked
from capacity.core.parallelcluster import ComputeResource, SlurmCluster, SlurmQueue, SlurmReport
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import items, mapping
from capacity.readers.parallelcluster import reports
from capacity.readers.parallelcluster.queues import read_queue
from capacity.readers.parallelcluster.running import clusters_like, running_pools
from capacity.readers.parallelcluster.schema import unknown_keys


def recognises(document: Document) -> bool:
    return _is_config(document) or reports.recognises(document)


def _is_config(document: Document) -> bool:
    return "SlurmQueues" in mapping(mapping(document.data).get("Scheduling"))


def read(documents: list[Document], snapshot: Snapshot) -> None:
    found = reports.read([d for d in documents if not _is_config(d)], snapshot)
    for name in filter(None, (report.cluster for report in found)):
        snapshot.slurm_clusters.setdefault(name, SlurmCluster(name))
    unjoined = _read_configs(list(filter(_is_config, documents)), found, snapshot)
    reports.assign(found, snapshot)
    if nameless := snapshot.slurm_clusters.get(None):
        nameless.configs = {resource.pool.name: resource for resource in unjoined}


def _read_configs(
    documents: list[Document], found_reports: list[SlurmReport], snapshot: Snapshot
) -> list[ComputeResource]:
    """Returns the compute resources that belong to no known cluster."""
    running, unjoined = running_pools(snapshot), []
    files = [(document, _queues(document, snapshot)) for document in documents]
    matches = [clusters_like(d, queues, found_reports, snapshot) for d, queues in files]
    claims = Counter(found[0] for found in matches if len(found) == 1)
    names = Counter(r.pool.name for _, queues in files for q in queues for r in q.resources)
    for (document, queues), found in zip(files, matches, strict=True):
        cluster = found[0] if len(found) == 1 and claims[found[0]] == 1 else None
        for queue in queues:
            queue.rival_clusters = () if cluster else tuple(found)
            for resource in queue.resources:
                if cluster:
                    snapshot.slurm_clusters[cluster].configs[resource.pool.name] = resource
                    _join(resource, cluster, running[cluster].get(resource.pool.name))
                elif len(files) > 1 and names[resource.pool.name] > 1:
                    resource.pool.name += f" ({document.origin})"
                else:
                    unjoined.append(resource)
                _add(resource.pool, snapshot)
        snapshot.slurm_queues += queues
        snapshot.unknown_options += unknown_keys(document, cluster or document.origin)
    return unjoined


def _queues(document: Document, snapshot: Snapshot) -> list[SlurmQueue]:
    count = len(items(document.data["Scheduling"]["SlurmQueues"]))
    queues = [read_queue(document, index, snapshot) for index in range(count)]
    if not queues or not all(queue.resources for queue in queues):
        where = document.locate("Scheduling", "SlurmQueues")
        reason = f"{where}: a queue or its compute resources are not literal values"
        snapshot.unresolved.append(
            NotChecked("allocation-strategy-invalid", reason, None, (), where)
        )
    return queues


def _add(pool: Pool, snapshot: Snapshot) -> None:
    snapshot.pools.append(pool)
    if not all(launch.instance_type for launch in pool.launches):
        reason, where = ("an InstanceType is not a literal value"), pool.locate("types")
        snapshot.unresolved.append(NotChecked("type-not-offered", reason, pool.name, (), where))


def _join(resource: ComputeResource, cluster: str, live: Pool | None) -> None:
    pool = resource.pool
    pool.name, pool.cluster = f"{cluster}/{pool.name}", cluster
    resource.nodes = live.instances if live else []
    if (
        live
        and live.launches
        and len(pool.launches) > 1
        and {*live.instance_types} <= {*pool.instance_types}
    ):
        # Instances do not show the order of types, which tells a fallback from a first choice.
        seen = {launch.instance_type: launch for launch in live.launches}
        live.launches = [
            seen.get(name) or replace(live.launches[0], instance_type=name)
            for name in pool.instance_types
        ]
        live.on_demand_strategy, live.spot_strategy = pool.on_demand_strategy, pool.spot_strategy
        live.on_demand_percent = pool.on_demand_percent
