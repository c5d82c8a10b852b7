"""The kinds of node that the pools of a snapshot can supply."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from capacity.analysis.kubernetes import devices, node_labels
from capacity.analysis.kubernetes.allocatable import (
    EFA,
    NEURON,
    Band,
    Estimate,
    estimate,
)
from capacity.analysis.kubernetes.node_labels import (
    CAPACITY_TYPE,
    HOSTNAME,
    INSTANCE_TYPE,
    OLD_INSTANCE_TYPE,
)
from capacity.core import catalogue
from capacity.core.kubernetes.quantities import CPU, MEMORY
from capacity.core.kubernetes.scheduling import NODE_NAME, Labels, LabelValues, Match
from capacity.core.kubernetes.state import Node, NodePool
from capacity.core.pools import NodeSettings, Pool, PoolKind, Taint
from capacity.core.resources import InstanceType
from capacity.core.snapshot import Snapshot

_PER_NODE_LABELS = (HOSTNAME, "topology.k8s.aws/network-node-layer", "alpha.eksctl.io/instance-id")
_TYPE_LISTS = (
    INSTANCE_TYPE,
    "karpenter.k8s.aws/instance-family",
    "eks.amazonaws.com/instance-family",
)
_Sizes = dict[tuple[str, str], Estimate | None]  # by kubelet settings and type


@dataclass(eq=False)
class NodeTemplate:
    """Nodes of one pool that are alike."""

    pool: str
    cluster: str | None
    instance_type: str | None  # None: the pool may launch types that we do not know
    labels: Labels
    taints: tuple[Taint, ...] = ()
    doubtful_taints: tuple[Taint, ...] = ()  # seen on its nodes, and not in the pool's settings
    allocatable: dict[str, Band] = field(default_factory=dict)  # a resource not here is not known
    nodes: frozenset[str] = frozenset()  # those that were observed; empty for an estimate
    unreported: frozenset[str] = frozenset()  # devices whose plugin may be yet to start
    karpenter_memory: int | None = None

    @property
    def label(self) -> str:
        return f"{self.instance_type or 'a node'} in {self.pool}"


def offers(snapshot: Snapshot) -> list[NodeTemplate]:
    nodes = defaultdict(list)
    for node in snapshot.kubernetes.nodes:
        nodes[node.pool].append(node)
    found: list[NodeTemplate] = []
    karpenter = {node_pool.pool for node_pool in snapshot.kubernetes.node_pools}
    sizes: _Sizes = {}
    for node_pool in snapshot.kubernetes.node_pools:
        found += _of_node_pool(snapshot, node_pool, sizes)
    for pool in snapshot.pools:
        inferred = pool.live and pool.name in snapshot.kubernetes.inferred_pools
        if pool.node and pool.name not in karpenter:
            if pool.kind is PoolKind.KARPENTER:
                labels = Labels(node_labels.of_pool(pool, pool.node), complete=False)
                found.append(NodeTemplate(pool.name, pool.cluster, None, labels))
            elif not inferred:
                found += _of_pool(snapshot, pool, pool.node)

    planned = defaultdict(list)
    for offer in found:
        planned[offer.pool, offer.instance_type].append(offer)
    seen = [offer for members in nodes.values() for offer in _of_nodes(snapshot, members, planned)]
    return seen + _resized(found, seen)


def _of_pool(snapshot: Snapshot, pool: Pool, settings: NodeSettings) -> Iterator[NodeTemplate]:
    shared = node_labels.of_pool(pool, settings)
    listed = dict.fromkeys(launch.instance_type for launch in pool.launches) or {None: None}
    for name in listed:
        info = snapshot.type_info(name) or (InstanceType(name) if name else None)
        values = {**shared, **(node_labels.of_type(info) if info else {})}
        size = info and estimate(info, settings)
        labels = Labels(values, settings.labels_complete)
        bands = size.bands if size else {}
        yield NodeTemplate(
            pool.name, pool.cluster, name, labels, settings.taints, allocatable=bands
        )


def _of_node_pool(snapshot: Snapshot, node_pool: NodePool, sizes: _Sizes) -> Iterator[NodeTemplate]:
    settings, requirements = node_pool.settings, node_pool.requirements
    shared: dict[str, tuple[str | None, ...]] = {CAPACITY_TYPE: ()}
    shared |= {r.key: () for r in requirements}
    shared |= {r.key: r.values for r in requirements if r.operator == "In"}
    shared |= node_labels.of_settings(settings)
    offer = partial(NodeTemplate, node_pool.pool, node_pool.cluster, taints=settings.taints)
    listed = [r for r in requirements if r.key in _TYPE_LISTS and r.operator == "In"]
    unmet = {value for requirement in listed for value in requirement.values}
    kubelet = repr(replace(settings, labels={}, taints=()))
    any_found = False
    for info in snapshot.derived(_launchable):
        unmet -= {info.name, info.name.partition(".")[0]}
        own = node_labels.of_karpenter_type(info)
        if Labels(own, complete=False).match_all(requirements) is Match.NO:
            continue
        if (kubelet, info.name) not in sizes:
            sizes[kubelet, info.name] = estimate(info, settings)
        if size := sizes[kubelet, info.name]:
            any_found = True
            labels = Labels({**shared, **own}, settings.labels_complete)
            yield offer(
                info.name, labels, allocatable=size.bands, karpenter_memory=size.karpenter_memory
            )
    if unmet or not any_found:
        yield offer(None, Labels(shared))


def _launchable(snapshot: Snapshot) -> list[InstanceType]:
    names = dict.fromkeys([*catalogue.type_names(), *snapshot.instance_types])
    types = (snapshot.type_info(name) for name in names if not name.startswith("mac"))
    return [info for info in types if info and info.vcpus and info.memory_mib]


def _of_nodes(
    snapshot: Snapshot, nodes: list[Node], planned: dict[tuple[str, str | None], list[NodeTemplate]]
) -> Iterator[NodeTemplate]:
    alike = defaultdict(list)
    for node in nodes:
        labels = {k: v for k, v in node.labels.items() if not k.startswith(_PER_NODE_LABELS)}
        if CPU in node.allocatable or MEMORY in node.allocatable:
            alike[frozenset(labels.items()), node.taints].append(node)
    for members in alike.values():
        first = members[0]
        name = devices.type_of(snapshot, first)
        plans = planned.get((first.pool, name), [])
        plan = plans[0] if plans else None
        settled = [
            t for t in first.taints if not plan or not plan.labels.complete or t in plan.taints
        ]
        allocatable = _seen_allocatable(snapshot, members)
        unreported = _device_names(snapshot.type_info(name)) - {
            resource for resource, band in allocatable.items() if band.high
        }
        yield NodeTemplate(
            pool=first.pool,
            cluster=first.cluster,
            instance_type=name,
            labels=Labels(_seen_labels(members, plan), observed=True),
            taints=tuple(dict.fromkeys([*settled, *(plan.taints if plan else ())])),
            doubtful_taints=tuple(taint for taint in first.taints if taint not in settled),
            allocatable={r: band for r, band in allocatable.items() if r not in unreported},
            unreported=unreported,
            nodes=frozenset(node.name for node in members),
        )


def _seen_labels(nodes: list[Node], plan: NodeTemplate | None) -> LabelValues:
    keys = {key for node in nodes for key in node.labels}
    seen = {key: tuple({node.labels.get(key): None for node in nodes}) for key in keys}
    planned = plan.labels.values if plan else {}
    # Every kubelet sets these, so a listing that lacks them was trimmed.
    always = dict.fromkeys(("kubernetes.io/os", "kubernetes.io/arch", OLD_INSTANCE_TYPE), ())
    return {**always, **planned, **seen, NODE_NAME: tuple(node.name for node in nodes)}


def _seen_allocatable(snapshot: Snapshot, nodes: list[Node]) -> dict[str, Band]:
    """The roomiest node counts: a pod that fits any of them is not impossible."""
    names = {name for node in nodes for name in node.allocatable}
    most = {name: max(node.allocatable.get(name, 0) for node in nodes) for name in names}
    for resource, offered, of_type in filter(
        None, (devices.lacking_gpus(snapshot, n) for n in nodes)
    ):
        if offered:  # the others have failed, and a new node would have them
            most[resource] = max(most[resource], of_type)
    return {name: Band.exactly(value) for name, value in most.items()}


def _device_names(info: InstanceType | None) -> frozenset[str]:
    if info is None:
        return frozenset()
    gpu = devices.gpu_resource(info)
    has = {gpu: info.gpus, EFA: info.efa, **dict.fromkeys(NEURON, info.neuron_devices)}
    return frozenset(name for name, count in has.items() if count)


def _resized(planned: list[NodeTemplate], seen: list[NodeTemplate]) -> list[NodeTemplate]:
    """Planned nodes take the size of observed ones, and keep their own zones and labels."""
    by_kind = {(offer.pool, offer.instance_type): offer for offer in seen}
    return [
        _sized_like(offer, twin)
        if offer.instance_type and (twin := by_kind.get((offer.pool, offer.instance_type)))
        else offer
        for offer in planned
    ]


def _sized_like(plan: NodeTemplate, seen: NodeTemplate) -> NodeTemplate:
    stated = {key: values for key, values in plan.labels.values.items() if values}
    unplaced = dict.fromkeys((*node_labels.ZONES, node_labels.ZONE_ID, CAPACITY_TYPE), ())
    return replace(
        seen,
        labels=Labels({**seen.labels.values, **unplaced, **stated}, observed=True),
        taints=plan.taints if plan.labels.complete else seen.taints,
        doubtful_taints=tuple(
            t for t in seen.taints + seen.doubtful_taints if t not in plan.taints
        ),
    )
