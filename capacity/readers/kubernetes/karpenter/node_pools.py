"""Karpenter's NodePools, and the nodes that they start."""

from __future__ import annotations

from capacity.analysis.kubernetes.node_labels import NODE_POOL, PROVISIONER
from capacity.core.kubernetes.state import KUBELET_SIGNS, LABEL_SIGNS, NodePool, signs_in_user_data
from capacity.core.pools import NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.fields import (
    Record,
    moment,
    plain,
    record,
    records,
    requirements,
    resources,
    taints,
    texts,
)
from capacity.readers.kubernetes.karpenter.conditions import REGISTRATION, faults, unmet
from capacity.readers.kubernetes.karpenter.names import cluster_running, pool_name
from capacity.readers.kubernetes.karpenter.node_classes import find_class, read_class
from capacity.readers.kubernetes.objects import Object
from capacity.readers.nested import dig

_FAMILIES = {"al2": "AL2", "al2023": "AL2023", "bottlerocket": "Bottlerocket"}


def read_node_pool(source: Object, classes: list[Object], snapshot: Snapshot) -> None:
    """A Provisioner, NodePool's forerunner, has the same settings without the template."""
    spec = record(source.get("spec", "template", "spec") or source.get("spec"))
    reference = record(spec.get("nodeClassRef"))
    found = find_class(source, reference, classes)
    node_class = read_class(found, reference, snapshot)
    class_spec = record(found.get("spec")) if found and not node_class.auto_mode else None
    settings = _settings(spec, class_spec)
    labels = source.get("spec", "template", "metadata", "labels") or spec.get("labels")
    own_label = PROVISIONER if source.kind == "Provisioner" else NODE_POOL
    settings.labels = texts(labels) | {own_label: source.name}
    cluster = source.cluster or cluster_running(source.name, snapshot)
    limits = source.get("spec", "limits", "resources") or source.get("spec", "limits")
    registration = unmet(source, source.condition(REGISTRATION))
    node_pool = NodePool(
        pool=pool_name(cluster, source.name),
        requirements=requirements(spec.get("requirements")),
        settings=settings,
        limits=resources(limits),
        in_use=resources(source.get("status", "resources")),
        cluster=cluster,
        location=source.locate("spec", "limits"),
        live=source.live,
        node_class=node_class,
        replicas=_count(source.get("spec", "replicas")),
        nodes=_count(source.get("status", "nodes"), source.get("status", "resources", "nodes")),
        faults=faults(source),
        registration_fault=registration if registration and not registration.unknown else None,
    )
    snapshot.kubernetes.node_pools.append(node_pool)
    _add_pool(source, node_pool, snapshot)


def _add_pool(source: Object, node_pool: NodePool, snapshot: Snapshot) -> None:
    pool = next((p for p in snapshot.pools if p.live and p.name == node_pool.pool), None)
    if pool is None or not source.live:
        pool = Pool(node_pool.pool, PoolKind.KARPENTER, Tool.KARPENTER, cluster=node_pool.cluster)
        snapshot.pools.append(pool)
    pool.node = node_pool.settings
    if source.live:
        pool.created_at = moment(source.get("metadata", "creationTimestamp"))
        pool.status = "Deleting" if source.get("metadata", "deletionTimestamp") else None
    else:
        pool.location = source.document.locate(*source.path, "metadata", "name")
        pool.requested = node_pool.replicas


def _count(*values: object) -> int | None:
    return next((int(written) for written in map(plain, values) if written.isdecimal()), None)


def _settings(spec: Record, node_class: Record | None) -> NodeSettings:
    """Without its class, the defaults stand: Karpenter refuses more, whatever the kubelet keeps."""
    kubelet = record(
        dig(node_class, "kubelet") or spec.get("kubelet") or spec.get("kubeletConfiguration")
    )
    family = _family(node_class or {})
    signs = set(signs_in_user_data(str(dig(node_class, "userData") or "")))
    max_pods = kubelet.get("maxPods")
    return NodeSettings(
        taints=taints(spec.get("taints")),
        ami_family=family,
        max_pods=max_pods if isinstance(max_pods, int) else None,
        kube_reserved=_written(kubelet.get("kubeReserved")),
        system_reserved=_written(kubelet.get("systemReserved")),
        eviction_hard=_written(kubelet.get("evictionHard")),
        labels_complete=signs.isdisjoint(LABEL_SIGNS),
        kubelet_known=(family is not None or node_class is None)
        and not kubelet.get("podsPerCore")
        and signs.isdisjoint(KUBELET_SIGNS),
    )


def _family(node_class: Record) -> str | None:
    aliases = (term.get("alias") for term in records(node_class.get("amiSelectorTerms")))
    written = str(node_class.get("amiFamily") or next(filter(None, aliases), ""))
    name = written.partition("@")[0].lower()
    return "Windows" if name.startswith("windows") else _FAMILIES.get(name)


def _written(value: object) -> dict[str, str]:
    return {str(key): str(item) for key, item in record(value).items()}
