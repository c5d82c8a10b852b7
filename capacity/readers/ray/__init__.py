"""Reads Ray's configs and its reports of itself, and works out which belong together."""

from __future__ import annotations

from pathlib import PurePath

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document
from capacity.core.ray.state import RayCluster, RayStatus
from capacity.core.snapshot import Snapshot
from capacity.readers.ray import kuberay, launcher, state, status


def recognises(document: Document) -> bool:
    return any(reader.recognises(document) for reader in (launcher, kuberay, state, status))


def read(documents: list[Document], snapshot: Snapshot) -> None:
    configs = [launcher.read(d, snapshot) for d in documents if launcher.recognises(d)]
    configs += [cluster for d in documents for cluster in kuberay.read(d, snapshot)]
    strays: dict[PurePath, RayCluster] = {}
    by_folder: dict[PurePath, list[RayCluster]] = {}

    def owner(document: Document, candidates: list[RayCluster]) -> RayCluster:
        folder = PurePath(document.origin).parent
        beside = [
            c for c in candidates if c.location and PurePath(c.location.file).parent == folder
        ]
        snapshot.coverage.setdefault(ResourceType.RAY, FetchStatus(Status.OK, snapshot.at))
        if len(chosen := beside or candidates) == 1:
            return chosen[0]
        return strays.setdefault(folder, RayCluster("ray"))

    reports = [(d, status.read(d, snapshot)) for d in documents if status.recognises(d)]
    for document, report in sorted(reports, key=lambda pair: pair[1].printed_at):
        cluster = owner(document, [c for c in configs if _could_print(c, report)])
        cluster.status = report
        peers = by_folder.setdefault(PurePath(document.origin).parent, [])
        if cluster not in peers:
            peers.append(cluster)
    for document in filter(state.recognises, documents):
        candidates = by_folder.get(PurePath(document.origin).parent, configs)
        state.read(document, owner(document, candidates), snapshot)
    snapshot.ray_clusters += [*configs, *strays.values()]


def _could_print(cluster: RayCluster, report: RayStatus) -> bool:
    """A status that shows other node types is another cluster's, or an older config's."""
    names = {node_type.name for node_type in cluster.node_types}
    return all(name in names or name in kuberay.HEAD_NAMES for name in report.nodes)
