"""Why a stored pool or instance does or does not use a stored reservation."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from django.db.models import Case, Q, QuerySet, When

from capacity.analysis import explanation, matching
from capacity.core import resources
from capacity.core.findings import Comparison
from capacity.wording import listed
from dashboard.models import Pool, Reservation

INSTANCE_ID = re.compile(r"i-[0-9a-f]{8,17}")


@dataclass(frozen=True)
class Subject:
    pool: Pool
    instance: resources.Instance | None = None

    @property
    def name(self) -> str:
        return self.instance.id if self.instance else self.pool.name


@dataclass(frozen=True)
class Explanation:
    reservation: Reservation
    comparison: Comparison
    slots_held: int


def watched_pools() -> QuerySet[Pool]:
    return Pool.objects.filter(scope__removed_at=None).select_related("scope__source")


def find_subjects(text: str, limit: int) -> list[Subject]:
    """The instance with this id, the pools of this name, or else those whose name holds it."""
    pools = watched_pools().filter(gone_at=None).order_by("name")
    if INSTANCE_ID.fullmatch(text):
        return [
            Subject(pool, instance)
            for pool in pools.filter(detail__icontains=text)[:limit]
            for instance in pool.core.instances
            if instance.id == text
        ]
    named = pools.filter(name=text)[:limit] or pools.filter(name__icontains=text)[:limit]
    return [Subject(pool) for pool in named]


def explain(subject: Subject, reservation: Reservation) -> Explanation | None:
    """None when the subject's account and region do not list it, so that nothing can match."""
    if reservation.scope_id != subject.pool.scope_id:
        ours = subject.pool.scope.reservations.filter(aws_id=reservation.aws_id).first()
        return explain(subject, ours) if ours else None
    core, launched = reservation.core, subject.instance or subject.pool.core
    if reservation.gone_at:
        core = replace(core, state="no longer listed", available=0)
    comparison = explanation.explain(launched, core)
    return Explanation(reservation, comparison, explanation.slots_held(launched, core))


def about_sharing(subject: Subject, reservation: Reservation) -> str:
    """Whether sharing would help a subject whose account does not list the reservation."""
    core, launched = reservation.core, subject.instance or subject.pool.core
    if reservation.gone_at:
        return "AWS no longer lists the reservation."
    if not core.current:
        return f"The reservation is {core.state}."
    if reservation.scope.region != subject.pool.scope.region:
        return f"A reservation serves only its own region, {reservation.scope.region}."
    # A zone's name differs between accounts, so only its id says where it is.
    places = [subject.instance.place] if subject.instance else subject.pool.core.places
    zone_ids, theirs = {place.zone_id for place in places}, core.place.zone_id
    if not theirs or (theirs not in zone_ids and (None in zone_ids or not zone_ids)):
        return "Whether both are in the same physical zone is not known: compare their zone ids."
    if theirs not in zone_ids:
        ours = listed(sorted(filter(None, zone_ids)))
        return (
            f"Sharing would not help: the slots are in {theirs}, and {subject.name} is in {ours}."
        )
    rows = matching.explain(launched, core).blockers
    if differing := [row.name.lower() for row in rows if row.name in matching.PHYSICAL]:
        return f"Sharing would not help: the two differ in {listed(differing)}."
    if core.tenancy == "dedicated":
        return "AWS cannot share a reservation of dedicated tenancy."
    return f"Both are in {theirs}, so its owner can share the reservation through AWS RAM."


def nearest(subject: Subject, near_only: bool = False) -> QuerySet[Reservation]:
    """Reservations beside the subject: first those that serve it, then those of its types."""
    pool = subject.pool
    types = [subject.instance.instance_type] if subject.instance else pool.core.instance_types
    serves = Q(aws_id__in=pool.reservation_ids)
    near = Q(instance_type__in=types) & ~Q(state__in=("expired", "cancelled"))
    rows = Reservation.objects.filter(scope_id=pool.scope_id, gone_at=None)
    nearness = Case(When(serves, then=0), When(near, then=1), default=2)
    return (rows.filter(serves | near) if near_only else rows).order_by(nearness, "-free", "pk")
