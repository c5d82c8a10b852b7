"""NodeClaims: Karpenter's requests for one node each."""

from __future__ import annotations

from capacity.analysis.kubernetes.node_labels import NODE_POOL
from capacity.core.kubernetes.karpenter import NodeClaim
from capacity.core.kubernetes.state import FailedClaim
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.fields import holds, moment, plain, requirements
from capacity.readers.kubernetes.karpenter.names import cluster_running, pool_name
from capacity.readers.kubernetes.objects import Object


def read_node_claim(source: Object, snapshot: Snapshot) -> None:
    if not source.live:
        return
    node_pool = source.labels.get(NODE_POOL, source.name)
    cluster = source.cluster or cluster_running(node_pool, snapshot)
    launched, registered = source.condition("Launched"), source.condition("Registered")
    instance_id = plain(source.get("status", "providerID")).rpartition("/")[2] or None
    came = holds(launched) or instance_id is not None
    created_at = moment(source.get("metadata", "creationTimestamp"))
    changed_at = moment(launched.get("lastTransitionTime"))
    claim = NodeClaim(
        name=source.name,
        pool=pool_name(cluster, node_pool),
        cluster=cluster,
        created_at=created_at,
        requirements=requirements(source.get("spec", "requirements")),
        instance_id=instance_id,
        launched_at=(created_at or changed_at) if came else None,
        registered=holds(registered) or bool(source.get("status", "nodeName")),
        registered_at=moment(registered.get("lastTransitionTime")) if holds(registered) else None,
        failing=not came and launched.get("reason") not in (None, "AwaitingReconciliation"),
        deleting=bool(source.get("metadata", "deletionTimestamp")),
    )
    snapshot.kubernetes.node_claims.append(claim)
    if claim.failing:
        message = f"{launched['reason']}: {launched.get('message') or ''}".rstrip(": ")
        failed = FailedClaim(claim.name, claim.pool, message, changed_at)
        snapshot.kubernetes.failed_claims.append(failed)
