"""Karpenter's NodePools, with their EC2NodeClasses, and its NodeClaims."""

from __future__ import annotations

from capacity.analysis.kubernetes.node_labels import NODE_POOL, PROVISIONER
from capacity.core.kubernetes.state import (
    KUBELET_SIGNS,
    LABEL_SIGNS,
    FailedClaim,
    NodePool,
    same_cluster,
    signs_in_user_data,
)
from capacity.core.pools import NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.fields import (
    Record,
    holds,
    moment,
    record,
    records,
    requirements,
    resources,
    taints,
    texts,
)
from capacity.readers.kubernetes.objects import Object
from capacity.readers.nested import dig

GROUP, AWS_GROUP = "karpenter.sh", "karpenter.k8s.aws"

_FAMILIES = {"al2": "AL2", "al2023": "AL2023", "bottlerocket": "Bottlerocket"}


def pool_name(cluster: str | None, node_pool: str) -> str:
    return f"{cluster or 'karpenter'}/{node_pool}"


def read_node_pool(source: Object, classes: list[Object], snapshot: Snapshot) -> None:
    """A Provisioner, NodePool's forerunner, has the same settings without the template."""
    spec = record(source.get("spec", "template", "spec") or source.get("spec"))
    wanted = dig(spec, "nodeClassRef", "name")
    matching = [c for c in classes if c.name == wanted and same_cluster(c.cluster, source.cluster)]
    beside = [c for c in matching if c.document.origin == source.document.origin] or matching
    settings = _settings(spec, record(beside[0].get("spec")) if len(beside) == 1 else None)
    labels = source.get("spec", "template", "metadata", "labels") or spec.get("labels")
    own_label = PROVISIONER if source.kind == "Provisioner" else NODE_POOL
    settings.labels = texts(labels) | {own_label: source.name}
    cluster = source.cluster or _running_cluster(source.name, snapshot)
    limits = source.get("spec", "limits", "resources") or source.get("spec", "limits")
    node_pool = NodePool(
        pool=pool_name(cluster, source.name),
        requirements=requirements(spec.get("requirements")),
        settings=settings,
        limits=resources(limits),
        in_use=resources(source.get("status", "resources")),
        cluster=cluster,
        location=source.locate("spec", "limits"),
    )
    snapshot.kubernetes.node_pools.append(node_pool)
    running = next((p for p in snapshot.pools if p.live and p.name == node_pool.pool), None)
    if running and source.live:
        running.node = settings
        return
    pool = Pool(node_pool.pool, PoolKind.KARPENTER, Tool.KARPENTER, cluster=cluster, node=settings)
    if not source.live:
        pool.location = source.document.locate(*source.path, "metadata", "name")
    snapshot.pools.append(pool)


def read_node_claim(source: Object, snapshot: Snapshot) -> None:
    launched = source.condition("Launched")
    waiting = launched.get("reason") in (None, "AwaitingReconciliation")
    if holds(launched) or waiting or source.get("status", "providerID"):
        return
    node_pool = source.labels.get(NODE_POOL, source.name)
    snapshot.kubernetes.failed_claims.append(
        FailedClaim(
            name=source.name,
            pool=pool_name(source.cluster or _running_cluster(node_pool, snapshot), node_pool),
            message=f"{launched['reason']}: {launched.get('message') or ''}".rstrip(": "),
            since=moment(launched.get("lastTransitionTime")),
        )
    )


def _running_cluster(node_pool: str, snapshot: Snapshot) -> str | None:
    clusters = {
        pool.cluster
        for pool in snapshot.pools
        if pool.kind is PoolKind.KARPENTER and pool.name.endswith(f"/{node_pool}")
    }
    return clusters.pop() if len(clusters) == 1 else None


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
