"""Reads manifests and what `kubectl get` prints. It runs last, to join nodes to every pool."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document
from capacity.core.findings import NotChecked
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes import (
    autoscaler,
    clusters,
    config_maps,
    events,
    karpenter,
    kueue,
    other_supply,
)
from capacity.readers.kubernetes.nodes import join_nodes, read_node
from capacity.readers.kubernetes.objects import Object, is_list, objects_in
from capacity.readers.kubernetes.workloads import CONTROLLERS, Workloads

_FIT = "request-exceeds-node"
_SUPPLY = ("Node", "NodePool", "Provisioner")


def recognises(document: Document) -> bool:
    return (
        is_list(document)
        or any(source.group != "eksctl.io" for source in objects_in(document))
        or bool(other_supply.signs_in(document))
        or kueue.has_job_limit(document)
        or karpenter.is_log_line(document)
        or bool(autoscaler.in_values(document) or autoscaler.in_commands(document))
    )


def read(documents: list[Document], snapshot: Snapshot) -> None:
    listings = [(document, list(objects_in(document))) for document in documents]
    named = clusters.attribute(listings, snapshot)
    whole = clusters.whole_clusters(listings, named)
    objects = [source for _, listed in listings for source in listed]
    workloads = Workloads(snapshot.kubernetes)
    readers = _readers(snapshot, workloads, objects)
    flags = []
    for source in objects:
        if reader := readers.get((source.group, source.kind)):
            try:
                if source.kind in ("Deployment", "Pod"):
                    flags += _autoscaler_flags(source, snapshot)
                reader(source)
            except ValueError as error:
                _give_up(source, error, snapshot, whole)
    workloads.finish()
    karpenter.read_log(documents, snapshot.kubernetes)
    events.put_in_order(snapshot.kubernetes)
    snapshot.kubernetes.kinds_read |= clusters.kinds_read(listings, named)
    other_supply.read(documents, objects, snapshot.kubernetes)
    join_nodes(snapshot, whole)
    for document in documents:
        flags += [*autoscaler.in_values(document), *autoscaler.in_commands(document)]
        _read_job_limit(document, snapshot)
    snapshot.unknown_options += filter(None, map(autoscaler.unknown, dict.fromkeys(flags)))

    seen = {c for (d, o), c in zip(listings, named, strict=True) if clusters.lists_nodes(d, o)}
    if seen:
        partial_list = FetchStatus(Status.PARTIAL, detail="the input does not list every node")
        reading = FetchStatus(Status.OK) if seen <= whole else partial_list
        snapshot.coverage.setdefault(ResourceType.KUBERNETES, reading)


def _readers(
    snapshot: Snapshot, workloads: Workloads, objects: list[Object]
) -> dict[tuple[str, str], Callable[[Object], None]]:
    state = snapshot.kubernetes
    return {
        **{(g, kind): workloads.controller for g, kinds in CONTROLLERS.items() for kind in kinds},
        **{(group, "Event"): partial(events.read_event, state=state) for group in events.GROUPS},
        ("", "ConfigMap"): partial(config_maps.read_config_map, state=state),
        ("", "Pod"): workloads.pod,
        ("", "Node"): partial(read_node, snapshot=snapshot),
        ("apps", "DaemonSet"): workloads.daemon_set,
        (kueue.GROUP, "ResourceFlavor"): partial(kueue.read_flavor, state=state),
        (kueue.GROUP, "ClusterQueue"): partial(kueue.read_cluster_queue, state=state),
        (kueue.GROUP, "LocalQueue"): partial(kueue.read_local_queue, state=state),
        (kueue.GROUP, "Workload"): partial(kueue.read_workload, state=state),
        **karpenter.readers(objects, snapshot),
    }


def _autoscaler_flags(source: Object, snapshot: Snapshot) -> list[autoscaler.Flag]:
    flags = autoscaler.in_workload(source)
    if flags is not None:
        snapshot.kubernetes.autoscaled.add(source.cluster)
        snapshot.kubernetes.autoscalers.append(autoscaler.described(source))
    return flags or []


def _read_job_limit(document: Document, snapshot: Snapshot) -> None:
    try:
        if kueue.has_job_limit(document):
            kueue.read_job_limit(document, snapshot.kubernetes)
    except ValueError as error:
        name, location = ".".join(kueue.JOB_LIMIT), document.locate(*kueue.JOB_LIMIT)
        snapshot.unresolved.append(NotChecked(_FIT, f"{error}", name, location=location))


def _give_up(source: Object, error: ValueError, snapshot: Snapshot, whole: set[str | None]) -> None:
    """One object that we cannot work out spoils only what rests on it."""
    reason = f"{source.kind} {source.name} could not be worked out: {error}"
    if source.kind in _SUPPLY:
        snapshot.kubernetes.other_supply[source.cluster] = reason
    if source.kind == "Node":
        whole.discard(source.cluster)
    rule = "queue-quota-exceeds-nodes" if source.group == kueue.GROUP else _FIT
    subject = f"{source.namespace}/{source.kind.lower()}/{source.name}"
    snapshot.unresolved.append(NotChecked(rule, reason, subject, location=source.locate()))
