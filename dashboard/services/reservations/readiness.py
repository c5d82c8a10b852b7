"""Go or no-go for reservations that have yet to start: kept on every poll, and announced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.urls import reverse

from capacity.analysis import readiness as core
from capacity.analysis.readiness import START_GRACE, Checklist, Verdict
from capacity.core import resources
from capacity.core.coverage import NOT_READ
from capacity.core.diagnosis import Diagnosis
from capacity.core.snapshot import Snapshot
from capacity.rules import RULES
from capacity.wording import utc
from dashboard.channels.message import Tone
from dashboard.models import Announcement, Readiness, Scope, Source
from dashboard.services import alerts
from dashboard.stored import to_json

NOTICES = {"1 hour": timedelta(hours=1), "24 hours": timedelta(hours=24)}  # nearest first
COUNT_IS_NEWS = timedelta(hours=6)
TONES = {Verdict.GO: Tone.GOOD, Verdict.UNKNOWN: Tone.WARNING, Verdict.NO_GO: Tone.PROBLEM}


@dataclass(frozen=True)
class Standing:
    """A reservation's checklist, from the account with the most informative view."""

    row: Readiness
    checklist: Checklist


def standings(aws_ids: Iterable[str], now: datetime) -> dict[str, Standing]:
    """An account with a pool that targets a shared reservation knows more than one without."""
    rows = Readiness.objects.filter(aws_id__in=list(aws_ids), scope__removed_at=None)
    views = defaultdict(list)
    for row in rows.select_related("scope__source").order_by("pk"):
        stale = row.scope.is_stale(now)
        views[row.aws_id].append(
            Standing(row, row.checklist.outdated() if stale else row.checklist)
        )
    return {aws_id: min(same, key=_precedence) for aws_id, same in views.items()}


def _precedence(standing: Standing) -> tuple[bool, bool, int]:
    checklist = standing.checklist
    imported = standing.row.scope.source.kind == Source.Kind.IMPORT
    if checklist.pools:
        return imported, False, list(Verdict).index(checklist.verdict)
    # Unknown comes before no-go, because the pool may be among what could not be read.
    return imported, True, 2 if checklist.bystander else checklist.verdict is Verdict.NO_GO


def record_poll(scope: Scope, diagnosis: Diagnosis) -> None:
    """Rerun the checklists. A poll that read nothing turns their lines to unknown."""
    snapshot = diagnosis.snapshot
    rows = {row.aws_id: row for row in scope.checklists.all()}
    waiting = [i for i, r in snapshot.reservations.items() if core.awaits_start(r, snapshot.at)]
    if not rows and not waiting:
        return
    stored = {r.aws_id: r for r in scope.reservations.filter(aws_id__in=[*rows, *waiting])}
    followed = []
    for aws_id, known in stored.items():
        reservation = snapshot.reservations.get(aws_id, known.core)
        if not known.gone_at and core.awaits_start(reservation, snapshot.at):
            row = rows.get(aws_id) or Readiness(scope=scope, aws_id=aws_id)
            _keep(row, core.checklist(RULES, snapshot, reservation), snapshot.at)
        elif known.gone_at or not _just_started(reservation, snapshot.at):
            rows[aws_id].delete()
            continue
        followed.append((known.pk, reservation))
    decided = standings(stored, snapshot.at)
    for pk, reservation in followed:
        standing = decided.get(reservation.id)
        if standing and standing.row.scope_id == scope.pk:
            _announce(standing, snapshot, reservation, reverse("reservation", args=[pk]))


def _just_started(reservation: resources.Reservation, now: datetime) -> bool:
    start = reservation.starts_at
    return reservation.state != "cancelled" and start is not None and now - start < COUNT_IS_NEWS


# A failing check is stored by its title. These are the titles that 0.1.0 stored.
_RETITLED = {
    "It is paid and confirmed": core.PAID,
    "A pool targets it": "A pool targets the reservation",
    "The maximum size suffices": "The maximum size is large enough",
    "Free addresses suffice": "Enough IP addresses are free",
    "Something will raise desired": "The pool will ask for the nodes in time",
}


def _keep(row: Readiness, checklist: Checklist, at: datetime) -> None:
    """A check that goes from no-go to unknown and back does not count as newly failing."""
    if (detail := to_json(checklist)) == row.detail:
        return
    no_go = {check.title for check in checklist.having(Verdict.NO_GO)}
    passed = {check.title for check in checklist.having(Verdict.GO)}
    failing = {_RETITLED.get(title, title) for title in row.failing}
    if no_go - failing:
        row.turned_at = at
    row.failing, row.detail = sorted((failing - passed) | no_go), detail
    row.save()


def _announce(
    standing: Standing, snapshot: Snapshot, reservation: resources.Reservation, path: str
) -> None:
    scope, start = standing.row.scope, reservation.starts_at
    unpaid = any(check.title == core.PAID for check in standing.checklist.having(Verdict.NO_GO))
    unwanted = reservation.standby or standing.checklist.bystander
    if start is None or (unwanted and not unpaid):
        return
    what = f"{reservation.id} ({reservation.total} × {reservation.instance_type})"
    if snapshot.at < start + START_GRACE:
        message = _checklist_message(standing, snapshot, reservation, start)
    elif snapshot.at < start + COUNT_IS_NEWS:
        message = _count_message(standing, snapshot, reservation, start)
    else:
        message = None
    if message:
        occasion, verdict, headline, lines = message
        title = f"{headline}: {what}, {'starts' if snapshot.at < start else 'start'} {utc(start)}"
        key = _key(reservation, start) + occasion
        alerts.announce(key, scope, reservation.id, title, lines, path, TONES[verdict])


def _key(reservation: resources.Reservation, start: datetime) -> str:
    return f"readiness {reservation.id} {start.timestamp():.0f} "


Notice = tuple[str, Verdict, str, list[str]]  # its occasion, tone, headline and lines


def _checklist_message(
    standing: Standing, snapshot: Snapshot, reservation: resources.Reservation, start: datetime
) -> Notice | None:
    row, checklist = standing.row, standing.checklist
    notice = next((name for name, lead in NOTICES.items() if start - snapshot.at <= lead), "")
    if not core.awaits_start(reservation, snapshot.at):
        return None
    if not checklist.pools and _others_unpolled(row.scope):
        return None
    prefix = _key(reservation, start)
    keys = Announcement.objects.filter(key__startswith=prefix).order_by("pk")
    told = [key.removeprefix(prefix) for key in keys.values_list("key", flat=True)]
    if (occasion := _occasion(standing, notice, told)) is None:
        return None
    lines = _check_lines(checklist)
    if not row.failing and _no_go_stands(told):
        lines.insert(0, "The earlier no-go no longer holds.")
    headline = "Not all checked" if checklist.verdict is Verdict.UNKNOWN else checklist.verdict
    return occasion, checklist.verdict, headline.capitalize(), lines


def _occasion(standing: Standing, notice: str, told: list[str]) -> str | None:
    """The deduplication key, so a notice and a turn make one message. `told` are those sent.

    While a line fails, the key ends with the time of the turn. Otherwise it ends with the verdict.
    """
    row, verdict = standing.row, standing.checklist.verdict
    if row.failing and row.turned_at:
        is_due = notice or verdict is Verdict.NO_GO
        return f"{notice} {row.turned_at.timestamp():.0f}" if is_due else None
    takes_back = _no_go_stands(told) and bool(row.turned_at or standing.checklist.pools)
    first_notice = notice and not any(occasion.startswith(notice) for occasion in told)
    now_checked = verdict is Verdict.GO and bool(told) and told[-1].endswith(Verdict.UNKNOWN)
    return f"{notice} {len(told)} {verdict}" if takes_back or first_notice or now_checked else None


def _no_go_stands(told: list[str]) -> bool:
    return bool(told) and told[-1][-1:].isdigit()


def _others_unpolled(scope: Scope) -> bool:
    """The pool for a shared reservation may be in an account whose first poll is yet to come."""
    near = Scope.objects.filter(region=scope.region, source__kind=Source.Kind.AWS)
    return near.filter(polled_at=None).exists()


def _count_message(
    standing: Standing, snapshot: Snapshot, reservation: resources.Reservation, start: datetime
) -> Notice | None:
    if not snapshot.has(reservation.listed_by):
        last_read = standing.row.scope.coverage.get(reservation.listed_by, NOT_READ).read_at
        if last_read and last_read >= start + START_GRACE:
            return None  # it was counted then
        lines = [
            "The reservation could not be read. nodegap will send the count of slots in use once "
            "it can."
        ]
        return "uncounted", Verdict.UNKNOWN, "Slots in use unknown", lines
    if reservation.id not in snapshot.reservations:
        return None
    lines = [
        f"{pool.name} has {pool.obtained} of the {pool.requested} that it asks for."
        for pool in snapshot.pools
        if pool.name in standing.checklist.pools and None not in (pool.obtained, pool.requested)
    ]
    if reservation.state != "active":
        lines.insert(0, f"The reservation has not started: AWS says {reservation.state}.")
    verdict = Verdict.GO if 0 < reservation.total <= reservation.used else Verdict.NO_GO
    return "count", verdict, f"{reservation.used} of {reservation.total} slots in use", lines


def _check_lines(checklist: Checklist) -> list[str]:
    """Checks with one verdict and one reason share a line."""
    titles = defaultdict(list)
    for verdict in Verdict:
        for check in checklist.having(verdict):
            titles[verdict, check.detail].append(check.title)
    return [
        f"{verdict.capitalize()} – {'; '.join(same)}. {detail}"
        for (verdict, detail), same in titles.items()
    ]
