"""Keeps a scope's reservation rows, and their step series, in step with a snapshot."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.reservation_matches import ReservationMatches
from capacity.core import resources as core
from capacity.core.coverage import ResourceType
from capacity.core.snapshot import Snapshot
from dashboard.models import Reservation, ReservationStep, Scope, Source
from dashboard.services.polling.storing import rows
from dashboard.stored import to_json

GONE = "gone"


def recall(scope: Scope, snapshot: Snapshot) -> None:
    """Add what only earlier polls and operators know."""
    if snapshot.has(ResourceType.RESERVATIONS) and scope.source.kind != Source.Kind.IMPORT:
        _add_missed_once(scope, snapshot)
    # A standby mark holds in every account that sees the reservation.
    for aws_id in Reservation.objects.filter(standby=True).values_list("aws_id", flat=True):
        if aws_id in snapshot.reservations:
            snapshot.reservations[aws_id].standby = True


def _add_missed_once(scope: Scope, snapshot: Snapshot) -> None:
    """AWS's lists are eventually consistent, and the rules would call the reservation deleted."""
    last_listed = scope.reservations.filter(missing_since=None, gone_at=None)
    missed = set(last_listed.values_list("aws_id", flat=True)) - snapshot.reservations.keys()
    for batch in rows.batches(sorted(missed)):
        for row in last_listed.filter(aws_id__in=batch):
            was_read = snapshot.has(core.listing_of(row.instance_type))
            if was_read and (row.ends_at is None or row.ends_at > snapshot.at):
                snapshot.reservations[row.aws_id] = replace(row.core, unlisted=True)


def store(scope: Scope, snapshot: Snapshot) -> dict[str, Reservation]:
    """Returns all the scope's rows by their AWS id."""
    known = {row.aws_id: row for row in scope.reservations.defer("detail")}
    listed = {i: r for i, r in snapshot.reservations.items() if not (r.location or r.unlisted)}
    counted = {aws_id: _counts(row) for aws_id, row in known.items()}

    changed, columns = [], []
    for aws_id, reservation in listed.items():
        row = known.get(aws_id)
        fields = _fields(snapshot, reservation, row)
        if row is None or fields["digest"] != row.digest:
            time = snapshot.at
            changed.append(Reservation(scope=scope, aws_id=aws_id, first_seen_at=time, **fields))
            columns = list(fields)
    rows.upsert(changed, "aws_id", columns)
    known |= {row.aws_id: row for row in changed}
    absent = [
        row
        for i, row in known.items()
        if i not in listed and not row.gone_at and snapshot.has(core.listing_of(row.instance_type))
    ]
    rows.update(rows.note_absence(absent, snapshot.at), used=0, free=0, holders={})

    steps = (
        ReservationStep(reservation=row, at=snapshot.at, **_counts(row))
        for aws_id, row in known.items()
        if _counts(row) != counted.get(aws_id)
    )
    ReservationStep.objects.bulk_create(steps, batch_size=rows.BATCH)
    return known


def _counts(row: Reservation) -> rows.Fields:
    if row.gone_at:
        return {"state": GONE, "total": 0, "used": 0}
    return {"state": row.state, "total": row.total, "used": row.used}


def _fields(
    snapshot: Snapshot, reservation: core.Reservation, row: Reservation | None
) -> rows.Fields:
    info = snapshot.type_info(reservation.instance_type)
    rate = snapshot.reservation_rate(reservation)
    holders = dict(sorted(snapshot.derived(ReservationMatches).holders[reservation.id].items()))
    return rows.with_digest(
        {
            "arn": reservation.arn or "",
            "owner": reservation.owner or "",
            "shared": reservation.shared,
            "instance_type": reservation.instance_type or "",
            "zone": reservation.place.zone or "",
            "zone_id": reservation.place.zone_id or "",
            "state": reservation.state,
            "is_block": reservation.is_block,
            "total": reservation.total,
            "used": reservation.used,
            "free": reservation.free,
            "gpus_per_node": info.gpus if info else 0,
            "starts_at": reservation.starts_at,
            "ends_at": reservation.ends_at,
            "rate_json": to_json(rate) if rate else None,
            "holders": row.holders if row and not snapshot.has(ResourceType.INSTANCES) else holders,
            "missing_since": None,
            "gone_at": None,
            "detail": to_json(reservation),
        }
    )
