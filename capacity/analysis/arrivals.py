"""What a pool is doing for the work that waits: the nodes on their way, and failed launches."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime, timedelta

from capacity.analysis.failed_launches import (
    SAME_ATTEMPT,
    STILL_RELEVANT,
    present_failures,
    succeeded_since,
)
from capacity.analysis.kubernetes.devices import is_starting
from capacity.analysis.kubernetes.node_pools import claims_of
from capacity.core.attempts import LaunchAttempt, Outcome
from capacity.core.kubernetes.state import Node
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

JOIN_PATIENCE = timedelta(minutes=15)  # from a launch to a Ready node
LONGEST_BACKOFF = timedelta(minutes=30)  # cluster-autoscaler's, after a failure
_SETTLING = timedelta(minutes=3)  # from Ready until start-up taints are gone


def failures_since(snapshot: Snapshot, pool: Pool, since: datetime | None) -> list[LaunchAttempt]:
    """Those that explain work which has waited `since`, even if the request was then lowered."""
    standing = (Outcome.FAILED, Outcome.ABANDONED) if since else (Outcome.FAILED,)
    failed = [attempt for attempt in pool.attempts if attempt.outcome in standing]
    timed = [a for a in failed if a.at and not (since and a.at < since - LONGEST_BACKOFF)]
    newest = timed[0].at if timed else None
    if newest and snapshot.at - newest <= STILL_RELEVANT:
        return [] if succeeded_since(pool, newest + SAME_ATTEMPT) else timed
    return [attempt for attempt in failed if not attempt.at]


def nodes_coming(snapshot: Snapshot, pool: Pool, since: datetime | None) -> int:
    """Asked for, booting or joining. None count if those before them never joined."""
    if since and launches_never_join(snapshot, pool, since):
        return 0
    known = snapshot.derived(_known_counts)
    if pool.name not in known:
        known[pool.name] = _count_coming(snapshot, pool)
    return known[pool.name]


def _known_counts(snapshot: Snapshot) -> dict[str, int]:
    return {}


def _count_coming(snapshot: Snapshot, pool: Pool) -> int:
    now, nodes = snapshot.at, nodes_of(snapshot, pool)
    ready = {node.instance_id for node in nodes if node.ready}
    young = (i for i in pool.instances if i.launched_at and now - i.launched_at < JOIN_PATIENCE)
    coming = {instance.id for instance in young if instance.alive and instance.id not in ready}
    coming |= {
        member.instance_id
        for member in pool.members
        if member.booting and now - (member.booting_since or now) < JOIN_PATIENCE
    }
    coming |= {n.instance_id or n.name for n in nodes if _is_joining(snapshot, n)}
    coming |= {c.instance_id or c.name for c in claims_of(snapshot, pool) if c.on_its_way(now)}
    coming |= {  # where instances were not read
        instance
        for attempt in pool.attempts
        if not attempt.failed and attempt.at and now - attempt.at < JOIN_PATIENCE
        for instance in attempt.instance_ids
        if instance not in ready and instance not in snapshot.instances
    }
    return max(len(coming), 0 if present_failures(snapshot, pool) else pool.gap)


def nodes_of(snapshot: Snapshot, pool: Pool) -> list[Node]:
    return snapshot.derived(_nodes_by_pool).get(pool.name, [])


def _nodes_by_pool(snapshot: Snapshot) -> dict[str, list[Node]]:
    nodes = defaultdict(list)
    for node in snapshot.kubernetes.nodes:
        nodes[node.pool].append(node)
    return nodes


def _is_joining(snapshot: Snapshot, node: Node) -> bool:
    if node.since is None or (
        node.created_at and snapshot.at - node.created_at > 2 * JOIN_PATIENCE
    ):
        return False
    if not node.ready:
        return snapshot.at - node.since < JOIN_PATIENCE
    return snapshot.at - node.since < _SETTLING or is_starting(snapshot, node)


def launches_never_join(snapshot: Snapshot, pool: Pool, since: datetime) -> bool:
    """An autoscaler replaces an instance that does not join, so there is always a young one."""
    instances = [*pool.instances, *pool.ended]
    if pool.ready is None or pool.ready >= len(instances):
        return False
    launched = [i for i in instances if i.launched_at and i.launched_at >= since]
    known = {node.instance_id for node in nodes_of(snapshot, pool)}
    if any(instance.id in known for instance in launched):
        return False
    gone = [i for i in launched if not i.alive and "Spot" not in i.state_reason]
    rounds = [instance.launched_at for instance in gone if instance.launched_at]
    # One round may have served other work, or ended when the user corrected the fault.
    return bool(rounds) and max(rounds) - min(rounds) >= JOIN_PATIENCE
