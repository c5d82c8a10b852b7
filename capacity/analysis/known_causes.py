"""Whether the cause that a poll finds may replace the one that an incident already has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from capacity.analysis.reservation_matches import matches_of, missing_instances
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.untried_changes import INFERRED, awaits_result
from capacity.core.attempts import ErrorType
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Confidence, Finding, Fix
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import counted, listed, short_utc

UNEXPLAINED, EXHAUSTED = "unexplained-shortfall", "reservation-exhausted"


def is_vaguer(diagnosis: Diagnosis, found: Finding, known: Finding, *, whole: bool) -> bool:
    """Whether `found` says less than the known cause, and only for lack of data."""
    subject = known.subject
    ruled_out = any(entry.rule == known.rule for entry in diagnosis.ruled_out.get(subject, ()))
    if not diagnosis.could_not_check(subject, known.rule) and (whole or ruled_out):
        return False
    if found.rule == known.rule:
        return _strength(found) < _strength(known)
    return found.confidence is Confidence.POSSIBLE or _strength(found) <= _strength(known)


def _strength(finding: Finding) -> tuple[int, int]:
    return finding.explains, -list(Confidence).index(finding.confidence)


def held_until(
    pool: Pool, known: Finding, changed_at: datetime | None, differs_since: datetime
) -> datetime | None:
    """The time up to which failed launches belong to the known cause."""
    quotes = [item for item in known.evidence if item.quoted]
    failed_at = max((item.at for item in quotes if item.at), default=None)
    if changed_at and (failed_at is None or changed_at > failed_at):
        return changed_at
    # Slots may be freed at a time that nothing records, and CloudTrail reports failures late.
    latest = next((attempt for attempt in pool.attempts if attempt.failed), None)
    same_error = latest and any(latest.text in item.text for item in quotes)
    return differs_since if same_error else failed_at


def rests_on_old_failures(
    pool: Pool, found: Finding, known: Finding, since: datetime | None, now: datetime
) -> bool:
    """Whether `found` only reads the known cause's failures again, in the light of a new state."""
    weaker = found.explains in INFERRED and found.explains <= known.explains
    return bool((weaker or found.untried) and since and awaits_result(pool, since, now))


def at_present_cost(known: Finding, found: Finding) -> Finding:
    """The slots that stand idle, and their price, follow the latest poll."""
    return replace(
        known,
        usd_per_hour=found.usd_per_hour,
        rate=found.rate,
        idle_slots=found.idle_slots,
        reservation_id=found.reservation_id or known.reservation_id,
    )


def full_back_then(
    snapshot: Snapshot,
    pool: Pool,
    found: Finding,
    free_then: Callable[[str, datetime], int | None],
) -> Finding:
    """CloudTrail may report a full reservation only after its slots were added or freed."""
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_FULL)
    if found.rule != UNEXPLAINED or not errors or not (failed_at := errors[0].at):
        return found
    matches = {match.reservation.id: match for match in matches_of(snapshot, pool) if match.serves}
    counts = [free_then(reservation_id, failed_at) for reservation_id in matches]
    if not counts or None in counts:
        return found
    then, now = sum(filter(None, counts)), sum(m.reservation.free for m in matches.values())
    if not then < missing_instances(snapshot, pool, next(iter(matches.values())).launch) <= now:
        return found
    return replace(
        found,
        rule=EXHAUSTED,
        confidence=Confidence.LIKELY,
        summary=f"Reservation {listed(matches)} had {counted(then, 'free slot')} when the last "
        f"launch failed, at {short_utc(failed_at)}. Slots have been added or freed since.",
        fix=Fix("Wait for the next launch. If nothing retries by itself, ask for the nodes again."),
    )
