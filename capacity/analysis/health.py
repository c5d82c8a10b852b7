"""One word for the state of each live pool."""

from __future__ import annotations

from capacity.analysis.waiting import is_unserved, may_be_unserved
from capacity.core.coverage import ResourceType
from capacity.core.diagnosis import Diagnosis, Health
from capacity.core.findings import Severity
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

# No pool is called healthy, and no pool's error is called gone, without all of these.
POOL_DATA = (
    ResourceType.GROUPS,
    ResourceType.ACTIVITIES,
    ResourceType.INSTANCES,
    ResourceType.RESERVATIONS,
)


def health_of_pools(diagnosis: Diagnosis) -> dict[str, Health]:
    snapshot = diagnosis.snapshot
    severities = {(finding.subject, finding.severity) for finding in diagnosis.findings}
    crashed = {entry.subject for entry in diagnosis.not_checked if entry.crashed}

    def of(pool: Pool) -> Health:
        if (pool.name, Severity.ERROR) in severities:
            return Health.ERROR
        if {pool.name, None} & crashed or not (
            _was_read(snapshot, pool) and _launches_seen(snapshot, pool)
        ):
            return Health.UNKNOWN
        if may_be_unserved(snapshot, pool):
            return Health.UNKNOWN
        if pool.gap or is_unserved(snapshot, pool):
            return Health.WAITING
        return Health.WARNING if (pool.name, Severity.WARNING) in severities else Health.HEALTHY

    return {pool.name: of(pool) for pool in snapshot.pools if pool.live}


def pools_with_unseen_demand(snapshot: Snapshot) -> set[str]:
    """Those of which everything else was read."""
    live = (pool for pool in snapshot.pools if pool.live and not pool.gap)
    return {p.name for p in live if _was_read(snapshot, p) and not _launches_seen(snapshot, p)}


def _launches_seen(snapshot: Snapshot, pool: Pool) -> bool:
    return pool.attempts_complete and snapshot.has(pool.attempts_from)


def _was_read(snapshot: Snapshot, pool: Pool) -> bool:
    if pool.obtained is None or not snapshot.has(*POOL_DATA, *pool.traits.needs):
        return False
    optional = [snapshot.reading(kind) for kind in pool.traits.needs_once_allowed]
    if any(r.failed for r in optional) and any(r.ok or r.lost for r in optional):
        return False
    asks_for_none = not pool.requested or (pool.requested_is_lower_bound and not pool.gap)
    return asks_for_none or all(launch.settings_known for launch in pool.launches)
