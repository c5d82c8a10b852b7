"""The work that waits on each pool, and whether it is stalled: overdue, with no node coming."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from capacity.analysis.arrivals import failures_since, nodes_coming
from capacity.analysis.failed_launches import STILL_RELEVANT
from capacity.analysis.kubernetes.waiting_pods import pods_by_pool, waiting_work
from capacity.core.attempts import LaunchAttempt
from capacity.core.coverage import ResourceType, Status
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.core.waiting import WaitingWork

PATIENCE = timedelta(minutes=10)


def waiting_on(snapshot: Snapshot, pool: Pool) -> list[WaitingWork]:
    """However briefly it has waited."""
    if not pool.live:
        return []
    return [*pool.waiting, *snapshot.derived(_pod_work).get(pool.name, ())]


def _pod_work(snapshot: Snapshot) -> dict[str, list[WaitingWork]]:
    return {
        name: waiting_work(snapshot, pods, PATIENCE)
        for name, pods in snapshot.derived(pods_by_pool).items()
    }


def overdue(snapshot: Snapshot, pool: Pool) -> list[WaitingWork]:
    """The longest waiting first. Work without a time is overdue once a launch has failed."""
    waiting = waiting_on(snapshot, pool)
    failing = bool(waiting and failures_for(snapshot, pool, waiting))
    late = (w for w in waiting if (snapshot.at - w.since >= PATIENCE if w.since else failing))
    return sorted(late, key=lambda work: work.since or snapshot.at)


def stalled(snapshot: Snapshot, pool: Pool) -> list[WaitingWork]:
    late = overdue(snapshot, pool)
    if not late:
        return []
    # An autoscaler grows a pool in steps, so one node is enough unless launches fail.
    enough = nodes_needed(late) if failures_for(snapshot, pool, late) else 1
    return late if nodes_coming(snapshot, pool, waiting_since(late)) < enough else []


def is_unserved(snapshot: Snapshot, pool: Pool) -> bool:
    """Work has waited long, or a launch for it has failed. Nodes may be on their way."""
    waiting = waiting_on(snapshot, pool)
    return bool(waiting and (overdue(snapshot, pool) or failures_for(snapshot, pool, waiting)))


def may_be_unserved(snapshot: Snapshot, pool: Pool) -> bool:
    """Its request was lowered after a failure, and the pods that would tell could not be read."""
    failed = snapshot.reading(ResourceType.KUBERNETES).status not in (Status.OK, Status.ABSENT)
    return (
        failed
        and pool.node is not None
        and not pool.gap
        and not snapshot.kubernetes.was_read("Pod", pool.cluster)
        and bool(failures_since(snapshot, pool, snapshot.at - STILL_RELEVANT))
    )


def failures_for(
    snapshot: Snapshot, pool: Pool, waiting: Sequence[WaitingWork]
) -> list[LaunchAttempt]:
    return failures_since(snapshot, pool, waiting_since(waiting))


def waiting_since(waiting: Sequence[WaitingWork]) -> datetime | None:
    return min((work.since for work in waiting if work.since), default=None)


def nodes_needed(waiting: Sequence[WaitingWork]) -> int:
    return max(1, sum(work.nodes or 0 for work in waiting))
