"""Tells which cluster each document speaks of, so that several stay apart."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import PurePath

from capacity.analysis.kubernetes.node_labels import EKSCTL_CLUSTER
from capacity.core.documents import Document
from capacity.core.kubernetes.state import CLUSTER_KEY, Node
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.nodes import instance_id, pools_by_instance, pools_labelled
from capacity.readers.kubernetes.objects import Object, is_list
from capacity.readers.nested import dig

Listing = tuple[Document, list[Object]]


def attribute(listings: list[Listing], snapshot: Snapshot) -> list[str | None]:
    """Set each object's cluster, and return each document's.

    Nodes show theirs. Other output of kubectl follows the nodes that its pods run on, or else the
    nodes in its folder. A manifest could go to any cluster, and so has none.
    """
    by_nodes = [_of_nodes(objects, snapshot) for _, objects in listings]
    nameless = [
        index
        for index, (document, objects) in enumerate(listings)
        if is_list(document) and _nodes(objects) and not (by_nodes[index] or _stated(document))
    ]
    if len({listings[index][0].origin for index in nameless}) > 1:
        for index in nameless:  # each file is taken for a cluster, and names it
            by_nodes[index] = listings[index][0].origin.rpartition(".")[0] or "cluster"
    aliases = {
        _stated(d): c for (d, _), c in zip(listings, by_nodes, strict=True) if c and _stated(d)
    }
    by_node_name, by_folder = defaultdict(set), defaultdict(set)
    clusters = []
    for (document, objects), shown in zip(listings, by_nodes, strict=True):
        cluster = shown or aliases.get(_stated(document)) or _stated(document)
        clusters.append(cluster)
        for node in _nodes(objects):
            by_node_name[node.name].add(cluster)
            by_folder[PurePath(document.origin).parent].add(cluster)
    for index, (document, objects) in enumerate(listings):
        if clusters[index] is None and not _nodes(objects) and any(o.live for o in objects):
            hosts = {
                c for o in objects for c in by_node_name.get(str(o.get("spec", "nodeName")), ())
            }
            near = hosts or by_folder[PurePath(document.origin).parent]
            clusters[index] = next(iter(near)) if len(near) == 1 else None
        for source in objects:
            source.cluster = clusters[index]
    return clusters


def lists_nodes(document: Document, objects: list[Object]) -> bool:
    return bool(_nodes(objects)) or dig(document.data, "kind") == "NodeList"


def whole_clusters(listings: list[Listing], clusters: list[str | None]) -> set[str | None]:
    """Those whose every node is here. One node alone is `kubectl get node NAME`."""
    whole, cut_short = set(), set()
    loose: Counter[str | None] = Counter()
    for (document, objects), cluster in zip(listings, clusters, strict=True):
        if not lists_nodes(document, objects):
            continue
        if dig(document.data, "metadata", "continue"):
            cut_short.add(cluster)
        elif is_list(document) or isinstance(document.data, list):
            whole.add(cluster)
        else:
            loose[cluster] += 1
    return (whole | {cluster for cluster, count in loose.items() if count > 1}) - cut_short


def kinds_read(listings: list[Listing], clusters: list[str | None]) -> set[tuple[str | None, str]]:
    found = set()
    for (document, objects), cluster in zip(listings, clusters, strict=True):
        kinds = {source.kind for source in objects}
        if is_list(document):
            kinds.add(document.data["kind"].removesuffix("List"))
        found |= {(cluster, kind) for kind in kinds if kind}
    return found


def _nodes(objects: list[Object]) -> list[Object]:
    return [source for source in objects if (source.group, source.kind) == ("", "Node")]


def _stated(document: Document) -> str | None:
    name = dig(document.data, CLUSTER_KEY)
    return name if isinstance(name, str) else None


def _of_nodes(objects: list[Object], snapshot: Snapshot) -> str | None:
    nodes = _nodes(objects)
    if not nodes:
        return None
    by_instance = pools_by_instance(snapshot)
    pools = (by_instance.get(instance_id(node) or "") for node in nodes)
    votes = Counter(pool.cluster for pool in pools if pool and pool.cluster)
    if votes or _stated(nodes[0].document):
        return votes.most_common(1)[0][0] if votes else None
    if named := next(filter(None, (node.labels.get(EKSCTL_CLUSTER) for node in nodes)), None):
        return named
    namesakes = {
        pool.cluster
        for node in nodes
        for pool in pools_labelled(Node(node.name, {}, node.labels), snapshot.pools)
        if not (pool.instances or pool.members)
    }
    return namesakes.pop() if len(namesakes) == 1 else None
