"""When an incident opens, changes and ends: one pure step for each subject and poll."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from capacity.analysis.shortfall import boots, lost_since, shortfall_of, unawaited
from capacity.analysis.waiting import is_unserved
from capacity.core.coverage import ResourceType
from capacity.core.diagnosis import Diagnosis, Health
from capacity.core.findings import Finding, Severity
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

RELAPSE_WINDOW = timedelta(minutes=30)


@dataclass(frozen=True)
class Timing:
    pending: timedelta = timedelta()
    recovery: timedelta = timedelta()
    interval: timedelta = timedelta()  # between polls: the most that one poll alone vouches for
    longest_silence: timedelta = timedelta.max  # beyond it, the time between polls is unobserved


class Signal(Enum):
    """What one poll shows of a subject that had an error."""

    ERROR = auto()
    CLEAR = auto()  # gone, on whole data
    UNSETTLED = auto()  # no error, but nodes are still booting, or it was missed just once
    UNKNOWN = auto()  # the data that would decide could not be read


class Change(StrEnum):
    OPENED = "opened"
    CAUSE_CHANGED = "cause-changed"
    GAP_GREW = "gap-grew"
    FROZEN = "frozen"
    RESUMED = "resumed"
    RETURNED = "returned"  # a new shortfall began before the last one was seen to stay away
    REOPENED = "reopened"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class Observation:
    at: datetime
    signal: Signal
    rule: str = ""
    gap: int = 0


@dataclass(frozen=True)
class Progress:
    """Where an open incident stands."""

    rule: str
    announced_gap: int
    checked_at: datetime  # the latest poll that could check the subject
    frozen_since: datetime | None = None
    clear_since: datetime | None = None
    clear_seconds: float = 0  # the observed part of the time since then


def has_held(since: datetime, now: datetime, timing: Timing) -> bool:
    return now - since >= timing.pending


def is_relapse(resolved_at: datetime, error_since: datetime) -> bool:
    return error_since - resolved_at <= RELAPSE_WINDOW


def new_shortfall_since(
    pool: Pool | None, cause: Finding, last_seen_at: datetime
) -> datetime | None:
    """When the present shortfall began, if the one that a poll last showed has ended since."""
    is_new = pool and pool.gap and cause.since and cause.since > last_seen_at
    return cause.since if is_new else None


def joins_on(progress: Progress, at: datetime, timing: Timing) -> bool:
    """Whether the time since the incident was last checked counts as observed."""
    return progress.frozen_since is None and at - progress.checked_at <= timing.longest_silence


def advance(before: Progress, seen: Observation, timing: Timing) -> tuple[Progress, list[Change]]:
    if seen.signal is Signal.UNKNOWN:
        if before.frozen_since:
            return before, []
        return replace(before, frozen_since=seen.at), [Change.FROZEN]

    changes = [Change.RESUMED] if before.frozen_since else []
    after = replace(before, checked_at=seen.at, frozen_since=None)
    if seen.signal is Signal.ERROR:
        after = replace(after, rule=seen.rule, clear_since=None, clear_seconds=0)
        if seen.rule != before.rule:
            changes.append(Change.CAUSE_CHANGED)
        if seen.gap >= max(before.announced_gap * 1.5, before.announced_gap + 2):
            after = replace(after, announced_gap=seen.gap)
            changes.append(Change.GAP_GREW)
    elif seen.signal is Signal.CLEAR:
        after = replace(
            after,
            clear_since=before.clear_since or seen.at,
            clear_seconds=before.clear_seconds + _credit(before, seen.at, timing).total_seconds(),
        )
        if after.clear_seconds >= timing.recovery.total_seconds():
            changes.append(Change.RESOLVED)
    return after, changes


def _credit(before: Progress, at: datetime, timing: Timing) -> timedelta:
    """Polls that lie far apart, as from cron, still add up to a recovery in the end."""
    if before.clear_since is None or before.frozen_since:
        return timedelta()
    elapsed = at - before.checked_at
    return elapsed if joins_on(before, at, timing) else min(elapsed, timing.interval)


def signal_without_error(
    diagnosis: Diagnosis, subject: str, rule: str, *, whole: bool, was_short: bool, caught_up: bool
) -> Signal:
    """`whole` says that no required call was denied, failed or cut short."""
    if not whole or diagnosis.could_not_check(subject, rule):
        return Signal.UNKNOWN
    if diagnosis.health.get(subject) is Health.WAITING and not caught_up:
        return Signal.UNSETTLED
    gone = diagnosis.clears(subject, rule, was_short=was_short, caught_up=caught_up)
    return Signal.CLEAR if gone else Signal.UNKNOWN


def still_shows_gap(
    snapshot: Snapshot, then: Pool, now: Pool, *, had_failed_launches: bool
) -> bool:
    """Whether what showed the pool's earlier gap is still read, so CloudTrail is not needed."""
    if not then.gap or (then.unfilled and not had_failed_launches):
        return True  # its instances: it was below its intended count, or they died at boot
    if now.requested is not None and not (now.requested_is_lower_bound and then.unfilled):
        return True  # a count that it declares
    return (
        then.attempts_from is not ResourceType.LAUNCH_EVENTS
        and snapshot.has(then.attempts_from)
        and not then.attempts_complete  # or else more was read then than is now
    )


def has_caught_up(snapshot: Snapshot, pool: Pool, gap_then: int, then: datetime) -> bool:
    """Whether a pool that had this gap now waits only for nodes that it lost or asked for later.

    A large pool always has a node that boots, so it would never be seen full.
    """
    if unawaited(snapshot, pool) or shortfall_of(snapshot, pool).failures:
        return False
    if is_unserved(snapshot, pool):
        return False
    if any(launched <= then for launched, _ in boots(snapshot, pool)):
        return False
    return not gap_then or pool.gap < gap_then or pool.gap <= lost_since(pool, then)


def is_unconfirmed(diagnosis: Diagnosis, known: Finding) -> bool:
    """Whether an earlier finding's absence means nothing, since its rule could not look."""
    has_cause = known.severity is Severity.ERROR and (
        diagnosis.health.get(known.subject) is Health.ERROR
    )
    return not has_cause and diagnosis.could_not_check(known.subject, known.rule)


def was_filled(pool: Pool, gap: int, failed_at: datetime) -> bool:
    """For a pool that requests only what it has, whose count falls with each node that it loses."""
    launched = (i.launched_at for i in pool.instances if i.alive)
    return pool.requested_is_lower_bound and 0 < gap <= sum(at > failed_at for at in launched if at)


def was_lowered(wanted_before: int | None, wanted: int | None, obtained: int | None) -> bool:
    """Whether a gap closed because less is asked for, not because the nodes came."""
    if wanted_before is None or wanted is None or obtained is None:
        return False
    return wanted < wanted_before and obtained < wanted_before
