"""What the launchers that AWS runs have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from capacity.analysis.failed_launches import SAME_ATTEMPT
from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.pools import Pool
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot

STATUS = AttemptSource("launcher status")


def instances_by_tag(snapshot: Snapshot, key: str) -> dict[str, list[Instance]]:
    found = defaultdict(list)
    for instance in snapshot.instances.values():
        if key in instance.tags:
            found[instance.tags[key]].append(instance)
    return found


def reported_failures(pool: Pool) -> list[LaunchAttempt]:
    """Those of the launcher's own reports that name a known launch error. They have no time."""
    attempts = (
        classified(LaunchAttempt(None, STATUS, r.subject, Outcome.FAILED, message=r.message))
        for r in pool.reports
        if not r.is_over
    )
    return [attempt for attempt in attempts if attempt.error_type is not ErrorType.UNKNOWN]


def judged(pool: Pool, attempts: Iterable[LaunchAttempt], *, failing: bool) -> list[LaunchAttempt]:
    """Newest first. A launch ends earlier failures, unless the launcher is still `failing`."""
    timed = sorted((a for a in attempts if a.at), key=lambda a: (a.at, a.ref), reverse=True)
    launches = [a.at for a in timed if a.at and not a.failed]
    launches += (i.launched_at for i in pool.instances if i.launched_at)
    launched_at = None if failing else max(launches, default=None)

    def is_over(attempt: LaunchAttempt) -> bool:
        followed = launched_at and attempt.at and launched_at - attempt.at > SAME_ATTEMPT
        return attempt.failed and bool(followed or not pool.gap)

    return [replace(a, outcome=Outcome.OVERCOME) if is_over(a) else a for a in timed]
