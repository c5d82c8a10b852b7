"""Judges a Ray request against a cluster. Whatever is not known counts in its favour."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from capacity.analysis.ray.packing import Supply, Verdict, pack
from capacity.core.ray.state import Gang, NodeType, RayCluster

HEAD_RESOURCE = "node:__internal_head__"


@dataclass(frozen=True)
class Judgement:
    cluster: RayCluster
    gang: Gang
    verdict: Verdict
    doubt: str = ""  # why neither "fits" nor "never" can be said

    @property
    def subject(self) -> str:
        return f"{self.cluster.name}/{self.gang.key}"

    @property
    def impossible(self) -> bool:
        return self.verdict.fits is False


def judge(cluster: RayCluster, gang: Gang) -> Judgement:
    if not cluster.node_types:
        doubt = "add the one cluster YAML or RayCluster that has this cluster's node types"
        return Judgement(
            cluster, gang, Verdict(None), f"the Ray cluster's node types are not known: {doubt}"
        )
    bundles = [(dict(bundle), count) for bundle, count in gang.bundles]
    hoped = _supplies(cluster, gang, hopeful=True)
    verdict = pack(bundles, hoped, gang.strategy, cluster.max_workers)
    if verdict.fits is None:
        return Judgement(
            cluster, gang, verdict, "there are too many ways to place the bundles to try them all"
        )
    if not verdict.fits:
        return Judgement(cluster, gang, verdict)
    certain = _supplies(cluster, gang, hopeful=False)
    if certain != hoped and not pack(bundles, certain, gang.strategy, cluster.max_workers).fits:
        pairs = list(zip(hoped, certain, strict=True))
        names = [
            n
            for n in gang.resource_names
            if any(a.resources[n] != b.resources[n] for a, b in pairs)
        ]
        doubt = f"the input does not show how much {', '.join(names)} each node has"
        return Judgement(cluster, gang, verdict, doubt)
    if any(other.selects_labels for other in cluster.listed_gangs or () if other.key == gang.key):
        return Judgement(
            cluster,
            gang,
            verdict,
            "the request's resources fit, but nodegap does not check its label selectors",
        )
    if gang.strategy is None and sum(count for _, count in gang.bundles) > 1:
        doubt = (
            "the placement group fits unless its strategy is strict, which only `ray status` shows"
        )
        return Judgement(cluster, gang, verdict, doubt)
    return Judgement(cluster, gang, verdict)


def offers(cluster: RayCluster, node_type: NodeType, name: str, hopeful: bool = True) -> float:
    """How much of a resource one node has: at most if hopeful, else at least."""
    if name == HEAD_RESOURCE:
        return float(node_type.is_head)
    if not hopeful or name in node_type.resources:
        return node_type.resources.get(name, 0)
    if name.startswith("node:"):  # each node has one, named for an address that we cannot foresee
        return 1
    if name == "bundle" or "_group_" in name or _has_unknown_source(cluster, name):
        return inf
    return node_type.most(name)


def _has_unknown_source(cluster: RayCluster, name: str) -> bool:
    """Whether the cluster has a resource that no node type accounts for."""
    shown = cluster.status.totals.get(name, 0) if cluster.status else 0
    seen = shown or any(node.resources.get(name) for node in cluster.nodes)
    return bool(seen) and not any(node_type.most(name) for node_type in cluster.node_types)


def _supplies(cluster: RayCluster, gang: Gang, hopeful: bool) -> list[Supply]:
    names, supplies = gang.resource_names, []
    for node_type in cluster.node_types:
        room = {name: offers(cluster, node_type, name, hopeful) for name in names}
        supplies.append(Supply(room, node_type.max_workers))
        if node_type.is_head:
            supplies.append(Supply(room, 1, worker=False))
    for node in cluster.nodes:
        # A node larger than every type was joined by hand, or started from an older config.
        room = {name: node.resources.get(name, 0) for name in names}
        if not any(
            all(offers(cluster, node_type, name) >= room[name] for name in names)
            for node_type in cluster.node_types
        ):
            supplies.append(Supply(room, 1, worker=False))
    return supplies
