"""Reservations across accounts: each once, who holds its slots, and who could."""

from __future__ import annotations

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, NullIf

from capacity.analysis import explanation, matching
from capacity.core.findings import Comparison
from capacity.core.resources import UPCOMING_STATES
from dashboard.models import Booking, Pool, Reservation, ReservationStep, Scope, Source
from dashboard.services.reservations import explaining
from dashboard.services.sources import importing

POOLS_COMPARED = 12
ENDED = ("expired", "cancelled", "gone")
PRESENT = Q(gone_at=None, state__in=("active", "cancelling"))
SCHEDULED = Q(gone_at=None, state__in=UPCOMING_STATES)
STANDBY = Q(standby=True) | Q(detail__standby=True)
_BEST_VIEW = (
    Case(
        When(scope__source__kind=Source.Kind.IMPORT, then=2), When(gone_at=None, then=0), default=1
    ),
    "shared",
    "pk",
)
_VERDICTS = ("match", "risk", "unknown", "mismatch")


@dataclass(frozen=True)
class Holder:
    name: str
    slots: int
    pool: Pool | None = None


@dataclass(frozen=True)
class Candidate:
    pool: Pool
    comparison: Comparison | None  # None: the reservation is not shared with its account
    sharing: str = ""  # then, whether sharing would help
    slots_held: int = 0


def each_once() -> QuerySet[Reservation]:
    """One row per reservation, the owner's if watched. `size` stays after AWS reports zero."""
    best = Reservation.objects.filter(aws_id=OuterRef("aws_id")).order_by(*_BEST_VIEW)
    booked = Booking.objects.filter(aws_id=OuterRef("aws_id")).values("size")
    ending = ReservationStep.objects.filter(reservation=OuterRef("pk"), state__in=ENDED)
    return (
        Reservation.objects.filter(pk=Subquery(best.values("pk")[:1]))
        .select_related("scope__source")
        .defer("scope__coverage_json", "scope__not_checked_json", "scope__pending")
        .annotate(size=Coalesce(NullIf(F("total"), 0), Subquery(booked), 0))
        .annotate(stopped_at=Subquery(ending.order_by("at").values("at")[:1]))
        .alias(phase=Case(When(SCHEDULED, then=0), When(PRESENT, then=1), default=2))
    )


def views_of(aws_id: str) -> list[Reservation]:
    """Every account's row for the reservation, the authoritative one first."""
    rows = Reservation.objects.filter(aws_id=aws_id).select_related("scope__source")
    return list(rows.order_by(*_BEST_VIEW))


def keys_of(aws_ids: list[str]) -> dict[str, int]:
    """One row's primary key for each reservation, for links to its page."""
    return dict(Reservation.objects.filter(aws_id__in=aws_ids).values_list("aws_id", "pk"))


@transaction.atomic
def set_standby(aws_id: str, standby: bool) -> list[Scope]:
    """Returns the imports whose findings do not follow until their files are imported again."""
    imports = Scope.objects.filter(
        source__kind=Source.Kind.IMPORT, reservations__aws_id=aws_id, reservations__gone_at=None
    )
    repeatable = {scope: importing.can_diagnose_again(scope) for scope in imports}
    Reservation.objects.filter(aws_id=aws_id).update(standby=standby)
    for scope in filter(repeatable.get, repeatable):
        importing.diagnose_again(scope)
    return [scope for scope, possible in repeatable.items() if not possible]


def _by_account(views: list[Reservation]) -> list[Reservation]:
    """Two sources may lead into one account, whose pools must not count twice."""
    listed = [view for view in reversed(views) if not view.gone_at]
    return list({v.scope.source.account_id or v.scope_id: v for v in listed}.values())


def holders(views: list[Reservation]) -> list[Holder]:
    seeing = _by_account(views)
    held = [(v.scope_id, name, slots) for v in seeing for name, slots in v.holders.items()]
    rows = Pool.objects.current().filter(name__in=[name for _, name, _ in held])
    pools = {(pool.scope_id, pool.name): pool for pool in rows.select_related("scope__source")}
    found = [Holder(name, slots, pools.get((scope, name))) for scope, name, slots in held]
    found.sort(key=lambda holder: -holder.slots)
    if (rest := views[0].used - sum(holder.slots for holder in found)) > 0:
        found.append(Holder("Instances that nodegap cannot see", rest))
    return found


def candidates(views: list[Reservation]) -> tuple[list[Candidate], int]:
    """Pools in its region that name it or list its type, nearest first, and how many there are."""
    first, seeing = views[0], {view.scope_id: view for view in views if not view.gone_at}
    names_it = Q(detail__launches__icontains=first.aws_id)
    pools = explaining.watched_pools().filter(
        names_it | Q(detail__launches__icontains=f'"{first.instance_type}"'),
        Q(scope__in=seeing) | ~Q(scope__source__kind=Source.Kind.IMPORT),
        scope__region=first.scope.region,
        gone_at=None,
    )
    holding = [name for view in views for name in view.holders]
    nearness = Case(
        When(names_it | Q(name__in=holding), then=0), When(scope__in=seeing, then=1), default=2
    )
    keys = list(pools.order_by(nearness, "rank", "name").values_list("pk", flat=True))
    rows = explaining.watched_pools().in_bulk(keys[:POOLS_COMPARED])
    found = []
    for pool in (rows[key] for key in keys if key in rows):
        if view := seeing.get(pool.scope_id):
            held = explanation.slots_held(pool.core, view.core)
            found.append(Candidate(pool, _compare(pool, view), slots_held=held))
        else:
            sharing = explaining.about_sharing(explaining.Subject(pool), first)
            found.append(Candidate(pool, None, sharing))
    return sorted(found, key=_distance), len(keys)


def _compare(pool: Pool, view: Reservation) -> Comparison:
    """Compares an upcoming reservation as if it were active."""
    comparison = explanation.explain(pool.core, view.core)
    if view.state not in UPCOMING_STATES:
        return comparison
    rows = tuple(row for row in comparison.attributes if row.name != matching.STATE)
    return Comparison(comparison.subject, comparison.reservation_id, rows)


def _distance(candidate: Candidate) -> int:
    comparison = candidate.comparison
    return _VERDICTS.index(comparison.verdict) if comparison else len(_VERDICTS)
