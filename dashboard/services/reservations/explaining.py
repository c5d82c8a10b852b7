"""Why a stored pool or instance does or does not use a stored reservation."""

from __future__ import annotations

import re
from dataclasses import dataclass

from django.db.models import Case, Q, QuerySet, When

from capacity.analysis import matching
from capacity.core import resources
from capacity.core.findings import Comparison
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


def watched_pools() -> QuerySet[Pool]:
    return Pool.objects.filter(scope__removed_at=None).select_related("scope__source")


def find_subjects(text: str, limit: int = 20) -> list[Subject]:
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
    comparison = matching.explain(subject.instance or subject.pool.core, reservation.core)
    return Explanation(reservation, comparison)


def candidates(subject: Subject, limit: int, near_only: bool = False) -> list[Explanation]:
    """Reservations beside the subject: first those that serve it, then those of its types."""
    pool = subject.pool
    types = [subject.instance.instance_type] if subject.instance else pool.core.instance_types
    serves = Q(aws_id__in=pool.reservation_ids)
    near = Q(instance_type__in=types) & ~Q(state__in=("expired", "cancelled"))
    rows = Reservation.objects.filter(scope_id=pool.scope_id, gone_at=None)
    nearness = Case(When(serves, then=0), When(near, then=1), default=2)
    rows = (rows.filter(serves | near) if near_only else rows).order_by(nearness, "-free", "pk")
    return [found for row in rows[:limit] if (found := explain(subject, row))]
