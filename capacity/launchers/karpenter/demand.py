"""How many nodes a NodePool asks for, and which of its failed launches still stand."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.failed_launches import SAME_ATTEMPT
from capacity.analysis.kubernetes.node_pools import accepts, claims_of, node_pool_of, waiting_for
from capacity.analysis.kubernetes.pending_pods import NOMINATED_CLAIM
from capacity.core.attempts import AttemptSource, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType, Status
from capacity.core.kubernetes.state import NodePool, same_cluster
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers.demand import settle_demand, unfilled_at


def settle(snapshot: Snapshot, pool: Pool) -> None:
    node_pool = node_pool_of(snapshot, pool)
    _count_nodes(snapshot, pool, node_pool)
    _choose_source(snapshot, pool)
    pool.attempts += _launches_only_claims_show(snapshot, pool)
    failing = len({c.name for c in claims_of(snapshot, pool) if c.failing and not c.deleting})
    if node_pool and node_pool.replicas is not None:
        _settle_static(snapshot, pool, node_pool.replicas, failing)
        return
    if not failing and _nothing_waits(snapshot, pool, node_pool):
        pool.attempts = [
            replace(attempt, outcome=Outcome.OVERCOME) if attempt.failed else attempt
            for attempt in pool.attempts
        ]
    settle_demand(snapshot, pool, failing)


def _count_nodes(snapshot: Snapshot, pool: Pool, node_pool: NodePool | None) -> None:
    """Where AWS shows none of its instances: they were not read, or Auto Mode hides them."""
    if pool.instances or node_pool is None:
        return
    ids = [node.instance_id for node in snapshot.kubernetes.nodes if node.pool == pool.name]
    if unlisted := [i for i in ids if i not in snapshot.instances]:
        pool.obtained = len(unlisted)
    elif pool.obtained is None and snapshot.has(ResourceType.INSTANCES) and not node_pool.nodes:
        pool.obtained = 0
    elif pool.obtained is None and node_pool.nodes is not None:
        unlaunched = sum(not claim.launched_at for claim in claims_of(snapshot, pool))
        pool.obtained = max(0, node_pool.nodes - unlaunched)


def _choose_source(snapshot: Snapshot, pool: Pool) -> None:
    """Without CloudTrail it takes both kinds: a claim that fails for capacity is deleted."""
    if snapshot.has(ResourceType.LAUNCH_EVENTS):
        # A cluster that does not answer hides its replicas, so CloudTrail's silence proves nothing.
        failed = snapshot.reading(ResourceType.KUBERNETES).status not in (Status.OK, Status.ABSENT)
        if failed and not node_pool_of(snapshot, pool) and not unfilled_at(pool, snapshot.at):
            pool.attempts_from = ResourceType.KUBERNETES
        return
    both = all(snapshot.kubernetes.was_read(kind, pool.cluster) for kind in ("NodeClaim", "Event"))
    if both or any(attempt.source is not AttemptSource.CLOUDTRAIL for attempt in pool.attempts):
        pool.attempts_from, pool.attempts_complete = ResourceType.KUBERNETES, both


def _launches_only_claims_show(snapshot: Snapshot, pool: Pool) -> list[LaunchAttempt]:
    known = {instance.id for instance in pool.instances}
    known |= {instance_id for attempt in pool.attempts for instance_id in attempt.instance_ids}
    return [
        LaunchAttempt(c.launched_at, AttemptSource.NODE_CLAIM, c.name, Outcome.LAUNCHED, 1, 1)
        for c in claims_of(snapshot, pool)
        if c.launched_at and c.instance_id not in known
    ]


def _settle_static(snapshot: Snapshot, pool: Pool, replicas: int, failing: int) -> None:
    """Its last failure stands until a node comes, since Karpenter may not try again."""
    launched = [instance.launched_at for instance in pool.instances if instance.alive]
    launched += [attempt.at for attempt in pool.attempts if not attempt.failed]
    newest = max(filter(None, launched), default=None)
    stands = any(a.failed and not (a.at and newest and a.at < newest) for a in pool.attempts)
    settle_demand(snapshot, pool, max(failing, int(stands)))
    pool.requested, pool.requested_is_lower_bound = replicas, False
    pool.unfilled = min(pool.unfilled, pool.gap)
    coming = (c.created_at for c in claims_of(snapshot, pool) if c.on_its_way(snapshot.at))
    pool.modified_at = max(filter(None, coming), default=None)


def _nothing_waits(snapshot: Snapshot, pool: Pool, node_pool: NodePool | None) -> bool:
    """The pods behind a failed launch have gone, or have a node coming from another NodePool.

    A replacement for consolidation or drift fails with no pod waiting at all.
    """
    state = snapshot.kubernetes
    if node_pool is None or not state.was_read("Pod", pool.cluster):
        return False
    failed_at = max((a.at for a in pool.attempts if a.failed and a.at), default=None)
    if failed_at is None:
        return False
    # The pod that a claim was made for waited before the claim did.
    waiting = [
        pods
        for pods in waiting_for(snapshot, node_pool)
        if pods.since is None or pods.since <= failed_at + SAME_ATTEMPT
    ]
    if _all_nominated(snapshot, pool.cluster):
        return True
    fallbacks = {
        other.pool
        for other in state.node_pools
        if other.pool != pool.name and all(accepts(other, workload) for workload in waiting)
    }
    coming = sum(
        claim.on_its_way(snapshot.at)
        for claim in state.node_claims
        if claim.pool in fallbacks and claim.launched_at and claim.launched_at >= failed_at
    )
    asked = max(a.asked or 1 for a in pool.attempts if a.failed and a.at == failed_at)
    return coming >= min(asked, len(waiting))


def _all_nominated(snapshot: Snapshot, cluster: str | None) -> bool:
    """Every waiting pod is meant for a node on its way. One may take those of several claims."""
    state = snapshot.kubernetes
    coming = {c.name for c in state.node_claims if c.launched_at and c.on_its_way(snapshot.at)}
    nominated = {
        (event.namespace, event.name)
        for event in state.events
        if event.reason == "Nominated"
        and same_cluster(event.cluster, cluster)
        and not coming.isdisjoint(NOMINATED_CLAIM.findall(event.message))
    }
    waiting = (w for w in state.workloads if w.unschedulable and same_cluster(w.cluster, cluster))
    return len(nominated) >= sum(1 for _ in waiting)
