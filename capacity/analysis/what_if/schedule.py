"""A group's sizes after each of its scheduled actions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity.core.pools import Pool, ScheduledAction

MAY_RUN_LATE = timedelta(minutes=15)
_LAST_RUN = timedelta(hours=1)  # a recurring action this close to a moment is taken as its last


@dataclass(frozen=True)
class Sizes:
    at: datetime
    action: ScheduledAction
    desired: int
    maximum: int | None
    before: int  # desired, until the action ran


def sizes_ahead(pool: Pool, now: datetime) -> Iterator[Sizes]:
    """In order. A recurring action counts once, at its next run."""
    if "ScheduledActions" in pool.suspended or pool.requested is None:
        return
    timed = [(action.starts_at, action) for action in pool.scheduled if action.starts_at]
    desired, maximum = pool.requested, pool.max_size
    for at, action in sorted(timed, key=lambda entry: entry[0]):
        if at >= now - MAY_RUN_LATE:
            before, maximum = desired, maximum if action.max_size is None else action.max_size
            desired = max(
                before if action.desired is None else action.desired, action.min_size or 0
            )
            desired = desired if maximum is None else min(desired, maximum)
            yield Sizes(at, action, desired, maximum, before)


def sizes_until(pool: Pool, now: datetime, at: datetime) -> list[Sizes]:
    return [sizes for sizes in sizes_ahead(pool, now) if sizes.at <= at] if at > now else []


def recurring_before(pool: Pool, now: datetime, at: datetime) -> ScheduledAction | None:
    """An action that may run more than once before `at`, so that the sizes then are not known."""
    horizon = max(now, at - _LAST_RUN)
    recurring = (action for action in pool.scheduled if action.recurrence)
    return next((a for a in recurring if a.starts_at is None or a.starts_at < horizon), None)
