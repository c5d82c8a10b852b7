"""Which pools a reservation's slots belong to at a poll, in any watched account, and their tags."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from capacity.analysis.ledger import Part, Shares, pool_key
from capacity.analysis.reservation_matches import ReservationMatches
from capacity.core.diagnosis import Diagnosis
from capacity.core.resources import Reservation
from dashboard import models
from dashboard.models import Booking, Scope


class PoolShares:
    """A pool is named by its account and its name, so that it may be deleted."""

    def __init__(self, scope: Scope, diagnosis: Diagnosis, others: QuerySet[Scope]) -> None:
        snapshot = diagnosis.snapshot
        matches, account = snapshot.derived(ReservationMatches), snapshot.account
        self._tags = {f"{account}/{p.name}": p.tags for p in snapshot.pools if p.live}
        # By reservation, and then by part and pool. A pool that only names it has no slots.
        self._slots: dict[str | None, dict[tuple[str, str], int]] = defaultdict(dict)
        for aws_id in snapshot.reservations:
            naming = dict.fromkeys((pool.name for pool in matches.naming.get(aws_id, ())), 0)
            self._add(aws_id, Part.USED, account, (naming | matches.holders[aws_id]).items())
        for f in diagnosis.findings:
            if f.idle_slots:
                key = f"{Part.BLOCKED}:{f.rule}"
                self._add(f.reservation_id, key, account, [(f.subject, f.idle_slots)])
        if snapshot.reservations:
            self._hear(others, scope.reservations.filter(gone_at=None).values("aws_id"))

    def _add(
        self, aws_id: str | None, key: str, account: str | None, pools: Iterable[tuple[str, int]]
    ) -> None:
        self._slots[aws_id] |= {(key, f"{account}/{name}"): slots for name, slots in pools}

    def _hear(self, others: QuerySet[Scope], ours: QuerySet[Any]) -> None:
        account, names = "scope__source__account_id", set()
        views = models.Reservation.objects.filter(scope__in=others, aws_id__in=ours, gone_at=None)
        shared = list(views.values_list("aws_id", account, "holders"))
        if not shared:
            return
        for aws_id, owner, holders in shared:
            self._add(aws_id, Part.USED, owner, holders.items())
            names.update(holders)
        claims = models.Finding.objects.filter(
            scope__in=others, reservation_aws_id__in=ours, idle_slots__gt=0
        )
        for aws_id, owner, rule, name, slots in claims.order_by("pk").values_list(
            "reservation_aws_id", account, "rule", "subject", "idle_slots"
        ):
            self._add(aws_id, f"{Part.BLOCKED}:{rule}", owner, [(name, slots)])
            names.add(name)
        pools = models.Pool.objects.filter(scope__in=others, name__in=names)
        self._tags |= {
            f"{a}/{n}": tags for a, n, tags in pools.values_list(account, "name", "tags")
        }

    def fields(self, booking: Booking, reservation: Reservation, shares: Shares) -> dict[str, Any]:
        """Accounts are polled at different times, so no part gives out more slots than it has."""
        left, by_pool, pool_tags = Counter(shares), {}, dict(booking.pool_tags)
        for (key, pool), slots in self._slots[reservation.id].items():
            if pool in self._tags:
                pool_tags[pool] = self._tags[pool]
                if taken := min(slots, left[key]):
                    left[key] -= taken
                    by_pool[pool_key(key, pool)] = taken
        # Another account is not shown the owner's tags.
        tags = booking.tags | reservation.tags if reservation.shared else reservation.tags
        keys = {*tags, *(key for of_pool in pool_tags.values() for key in of_pool)}
        return {
            "pool_shares": by_pool,
            "tags": tags,
            "pool_tags": pool_tags,
            "tag_keys": "\n".join(sorted(keys)),
        }
