"""What polls have seen since a pool's launches failed, of which AWS keeps no record."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from django.db.models import F, OuterRef, Subquery

from capacity.core.attempts import Outcome
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from dashboard.models import PoolStep, ReservationStep, Scope
from dashboard.services.polling.storing import rows


def abandon_where_full(scope: Scope, snapshot: Snapshot) -> None:
    """A request that is lowered to what the group has leaves no scaling activity.

    Its failures would then be blamed for the group's next gap, before any launch is tried.
    """
    pools = {pool.name: pool for pool in snapshot.pools if pool.live and pool.gap}
    failures = {name: found for name, pool in pools.items() if (found := _other_requests(pool))}
    for names in rows.batches(list(failures)):
        full = PoolStep.objects.filter(
            pool=OuterRef("pk"),
            at__gt=min(at for name in names for at in failures[name].values()),
            at__lte=snapshot.at,
            obtained__gte=F("requested"),
            reconstructed=False,
        )
        last_full = Subquery(full.order_by("-at").values("at")[:1])
        for name, full_at in scope.pools.filter(name__in=names).values_list("name", last_full):
            pool = pools[name]
            over = {ref for ref, at in failures[name].items() if full_at and at < full_at}
            pool.attempts = [
                replace(x, outcome=Outcome.ABANDONED) if x.ref in over else x for x in pool.attempts
            ]


def _other_requests(pool: Pool) -> dict[str, datetime]:
    """The failures that aimed at another desired capacity than the present one, by their id."""
    return {
        x.ref: x.at
        for x in pool.attempts
        if x.at and x.outcome is Outcome.FAILED and x.desired not in (None, pool.requested)
    }


def fewest_free(scope: Scope, reservation_id: str, failed_at: datetime) -> int | None:
    """The lower of its free slots at the polls just before and just after that time."""
    steps = ReservationStep.objects.filter(
        reservation__scope=scope, reservation__aws_id=reservation_id, state="active"
    ).order_by("at")
    around = steps.filter(at__lte=failed_at).last(), steps.filter(at__gt=failed_at).first()
    return min((step.total - step.used for step in around if step), default=None)
