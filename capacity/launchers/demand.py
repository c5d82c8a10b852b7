"""The demand of a pool that has no desired capacity: what it has, plus what it fails to launch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, groupby

from capacity.core.attempts import LaunchAttempt, Outcome
from capacity.core.pools import CountStep, Pool
from capacity.core.snapshot import Snapshot

STANDS_FOR = timedelta(minutes=20)  # a failed request, unless it is retried


@dataclass(frozen=True)
class _Unfilled:
    """How many instances the pool is failing to launch, from `at` on."""

    at: datetime
    count: int
    first_failed_at: datetime | None  # the start of this run of failures


def settle_demand(snapshot: Snapshot, pool: Pool, failing: int = 0) -> None:
    """Set `requested` from `min_size` and the attempts, and mark the failures that are over.

    `failing` is what the launcher itself reports as failing now. It is not added to the attempts,
    which may be the same failures.
    """
    pool.attempts.sort(key=lambda attempt: attempt.at or snapshot.at, reverse=True)
    steps = [step for step in _unfilled_steps(pool) if step.at <= snapshot.at]
    pool.attempts = _judged(pool.attempts, steps, keep_failed=bool(failing))
    pool.unfilled = max(failing, steps[-1].count if steps else 0)
    pool.requested_is_lower_bound = True
    if _has_unknown_result(pool, snapshot.at):
        pool.attempts_complete = False
    seen = pool.attempts_complete and snapshot.has(pool.attempts_from)
    if pool.obtained is not None and (seen or pool.unfilled or pool.min_size):
        pool.requested = max(pool.min_size or 0, pool.obtained + pool.unfilled)


def unfilled_at(pool: Pool, time: datetime) -> int:
    return next((s.count for s in reversed(_unfilled_steps(pool)) if s.at <= time), 0)


def history(snapshot: Snapshot, pool: Pool) -> list[CountStep]:
    """From its first known attempt on. Instances that have ended since are not counted."""
    first = min((attempt.at for attempt in pool.attempts if attempt.at), default=None)
    if first is None or pool.obtained is None:
        return []
    running = [i.launched_at or first for i in pool.instances if i.state == "running"]
    changes: list[tuple[datetime, int, int | None]] = [(max(at, first), 1, None) for at in running]
    changes += ((step.at, 0, step.count) for step in _unfilled_steps(pool))
    changes.sort(key=lambda change: change[0])
    obtained = accumulate(came for _, came, _ in changes)
    steps, unfilled = {}, 0
    for (at, _, count), have in zip(changes, obtained, strict=True):
        unfilled = unfilled if count is None else count
        steps[at] = CountStep(at, have + unfilled, have)
    past = (step for step in steps.values() if step.at <= snapshot.at)
    return [next(run) for _, run in groupby(past, lambda step: (step.requested, step.obtained))]


def _unfilled_steps(pool: Pool) -> list[_Unfilled]:
    """Oldest first. A retry replaces the request before it, and a later launch makes it good."""
    steps: list[_Unfilled] = []
    count, first, expires = 0, None, None
    for at, unfilled, came in sorted(_requests(pool), key=lambda r: (r[0], not r[1])):
        if count and expires and expires <= at:
            count = 0
            steps.append(_Unfilled(expires, 0, None))
        if unfilled:
            first, count, expires = first if count else at, unfilled, at + STANDS_FOR
        else:
            count = max(0, count - came)
        steps.append(_Unfilled(at, count, first if count else None))
    if count and expires:
        steps.append(_Unfilled(expires, 0, None))
    return steps


def _requests(pool: Pool) -> Iterator[tuple[datetime, int, int]]:
    """For each request: its time, what it left unfilled, and what it launched."""
    by_ref = {a.ref: a for a in pool.attempts if not a.failed}
    by_ref |= {a.ref: a for a in pool.attempts if a.outcome in (Outcome.FAILED, Outcome.ABANDONED)}
    for attempt in by_ref.values():
        if attempt.at:
            got = attempt.got or 0
            yield attempt.at, max(1, (attempt.asked or 0) - got) if attempt.failed else 0, got
    # CloudTrail lags by minutes, so an instance may be here before the event of its launch.
    reported = {instance_id for attempt in pool.attempts for instance_id in attempt.instance_ids}
    # It may even have ended by then.
    for instance in {x.id: x for x in (*pool.instances, *pool.ended)}.values():
        if instance.launched_at and instance.id not in reported:
            yield instance.launched_at, 0, 1


def _judged(
    attempts: list[LaunchAttempt], steps: list[_Unfilled], *, keep_failed: bool
) -> list[LaunchAttempt]:
    """Only the failures of the present run stay failed."""
    since = steps[-1].first_failed_at if steps else None
    if since is None and keep_failed:
        since = next((step.first_failed_at for step in reversed(steps) if step.count), None)
    return [
        replace(attempt, outcome=Outcome.ABANDONED)
        if attempt.outcome is Outcome.FAILED and attempt.at and not (since and attempt.at >= since)
        else attempt
        for attempt in attempts
    ]


def _has_unknown_result(pool: Pool, now: datetime) -> bool:
    """CloudTrail leaves out a request or a response that is too large."""
    latest = next(iter(pool.attempts), None)
    if latest is None or latest.at is None or now - latest.at > STANDS_FOR:
        return False
    return latest.got is None or (latest.asked is None and latest.failed and bool(latest.got))
