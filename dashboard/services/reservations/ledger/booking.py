"""Books the time up to a poll. A reservation's rows are written only when its split changes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from capacity.analysis import ledger
from capacity.analysis.ledger import GONE
from capacity.analysis.reservation_matches import ReservationMatches
from capacity.core.coverage import ResourceType
from capacity.core.diagnosis import Diagnosis
from capacity.core.resources import Reservation, listing_of
from capacity.core.snapshot import Snapshot
from dashboard import models
from dashboard.models import Booking, ObservedSpan, PollRun, Scope, Source
from dashboard.services.reservations.ledger.closing import BATCH, Closed, upsert
from dashboard.services.reservations.ledger.pools import PoolShares

IDLE = "reservation-idle"

Fields = dict[str, Any]
ENDED: Fields = {"state": GONE, "shares": {}, "pool_shares": {}}


def record_poll(scope: Scope, diagnosis: Diagnosis, observed_since: datetime | None) -> None:
    """Call it in the poll's transaction, once its reservations and findings are stored."""
    snapshot, at = diagnosis.snapshot, diagnosis.snapshot.at
    if scope.source.kind == Source.Kind.IMPORT or not snapshot.has(ResourceType.RESERVATIONS):
        return  # imported files describe a moment, which has no hours
    listed = {i: r for i, r in snapshot.reservations.items() if r.location is None}
    view, closed, changed = _View(scope, diagnosis), Closed(), []
    unread = []  # training plans, which have a call of their own
    for booking in _locked(scope, listed, observed_since or _last_read(scope, at)):
        reservation = listed.get(booking.aws_id)
        if reservation is None and not snapshot.has(listing_of(booking.instance_type)):
            unread.append(booking.pk)
            continue
        if not _speaks_for(scope, booking, reservation, at):
            continue
        if booking.keeper_id == scope.pk:
            observed = booking.seen_at == observed_since
        else:
            observed = at - booking.seen_at <= Scope.longest_silence()
        fields = view.fields(booking, reservation) if reservation else ENDED
        if observed and all(getattr(booking, name) == value for name, value in fields.items()):
            continue
        before, price, by_pool = booking.sample, booking.list_price, booking.pool_shares
        closed.add(booking, price, booking.open_stretch, by_pool)
        for name, value in (fields | {"since": at, "seen_at": at}).items():
            setattr(booking, name, value)
        by_pool = by_pool if before.shares else booking.pool_shares
        stretch = ledger.between(before, booking.sample, observed)
        closed.add(booking, price, stretch, by_pool if observed else {})
        changed.append(booking)
    upsert(Booking, changed, ["id"])
    closed.save()
    scope.bookings.exclude(Q(state=GONE) | Q(pk__in=unread)).filter(seen_at__lt=at).update(
        seen_at=at
    )


def _last_read(scope: Scope, at: datetime) -> datetime:
    """The ledger starts at the first poll, since the earlier size is unknown."""
    spans = scope.spans.filter(of=ObservedSpan.Of.RESERVATIONS, end__lt=at).order_by("-start")
    return spans.values_list("end", flat=True).first() or at


def _locked(scope: Scope, listed: dict[str, Reservation], last_read: datetime) -> list[Booking]:
    """Accounts that share a reservation are polled side by side, so rows lock in one order."""
    ours = Q(aws_id__in=scope.reservations.filter(gone_at=None).values("aws_id"))
    rows = Booking.objects.filter(ours | (Q(keeper=scope) & ~Q(state=GONE))).order_by("aws_id")
    times = dict.fromkeys(("opened_at", "since", "seen_at"), last_read)
    unbooked = sorted(listed.keys() - set(rows.values_list("aws_id", flat=True)))
    new = (Booking(aws_id=aws_id, keeper=scope, state=GONE, **times) for aws_id in unbooked)
    Booking.objects.bulk_create(new, batch_size=BATCH, ignore_conflicts=True)
    return list(rows.select_for_update())


def _speaks_for(scope: Scope, booking: Booking, seen: Reservation | None, at: datetime) -> bool:
    """Use the owner's view, or another account's while the owner's is unavailable."""
    if at < booking.seen_at:
        return False
    if booking.keeper_id == scope.pk:
        return True
    lapsed = booking.state == GONE or at - booking.seen_at > Scope.longest_silence()
    return seen is not None and (lapsed or (booking.shared and not seen.shared))


class _View:
    """What one poll says of each reservation, with the causes found in other accounts."""

    def __init__(self, scope: Scope, diagnosis: Diagnosis) -> None:
        self._scope, self._snapshot = scope, diagnosis.snapshot
        self._list_prices = replace(self._snapshot, own_rates={})
        self._claims: dict[str | None, list[tuple[str, int]]] = defaultdict(list)
        for finding in diagnosis.findings:
            if finding.idle_slots and finding.rule != IDLE:
                self._claims[finding.reservation_id].append((finding.rule, finding.idle_slots))
        self._doubted = {e.subject for e in diagnosis.not_checked if e.rule == IDLE}
        if IDLE in diagnosis.blind_rules:
            self._doubted.add(None)
        others = Scope.objects.filter(region=scope.region).exclude(
            Q(source__kind=Source.Kind.IMPORT) | Q(source__account_id=self._snapshot.account or "")
        )
        self._pools = PoolShares(scope, diagnosis, others)
        if any(reservation.free for reservation in self._snapshot.reservations.values()):
            self._hear_other_accounts(others)

    def _hear_other_accounts(self, others: QuerySet[Scope]) -> None:
        recently = self._snapshot.at - Scope.longest_silence()
        seeing = others.filter(outcome=PollRun.Outcome.WHOLE, observed_at__gte=recently)
        claims = models.Finding.objects.filter(scope__in=seeing, idle_slots__gt=0)
        for aws_id, rule, slots in (
            claims.exclude(rule=IDLE)
            .order_by("severity", "pk")
            .values_list("reservation_aws_id", "rule", "idle_slots")
        ):
            self._claims[aws_id].append((rule, slots))
        unseen = models.Reservation.objects.filter(scope__in=others, gone_at=None)
        self._doubted.update(unseen.exclude(scope__in=seeing).values_list("aws_id", flat=True))

    def fields(self, booking: Booking, reservation: Reservation) -> Fields:
        snapshot = self._snapshot
        info = snapshot.type_info(reservation.instance_type)
        rate = self._list_prices.reservation_rate(reservation)
        known = not self._doubted & {None, reservation.id}
        claims = self._claims.get(reservation.id, ())
        shares = ledger.split(reservation, claims, _wanted(snapshot, reservation), known)
        return {
            **self._pools.fields(booking, reservation, shares),
            "keeper_id": self._scope.pk,
            "shared": reservation.shared,
            "account_id": reservation.owner or snapshot.account or "",
            "region": self._scope.region,
            "instance_type": reservation.instance_type or "",
            "gpus_per_node": info.gpus if info else booking.gpus_per_node,
            "is_block": reservation.is_block,
            "list_price": rate.usd_per_hour if rate else booking.list_price,
            "list_source": rate.source if rate else booking.list_source,
            "state": reservation.state,
            "size": reservation.total or booking.size,
            "shares": shares,
            "starts_at": reservation.starts_at,
            "ends_at": reservation.ends_at,
        }


def _wanted(snapshot: Snapshot, reservation: Reservation) -> int:
    return reservation.free and reservation.free - snapshot.derived(ReservationMatches).spare(
        reservation
    )
