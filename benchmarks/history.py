"""Gives an empty database 90 days of the served account. Django must be set up first."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction

from capacity.collect.access import Access
from capacity.collect.aws import collect
from capacity.readers.assemble import read_collection
from dashboard.models import Pool, PoolStep
from dashboard.services import sources
from dashboard.services.fleet import sums
from dashboard.services.polling import storing

DAYS = 90
DIPS_A_DAY = 1
BUSY_DIPS_A_DAY = 48
DIP = timedelta(minutes=5)


def build() -> Pool:
    """Returns the pool with the most history, which is also short."""
    scope = sources.add("fleet", ["us-east-1"]).scopes.get()
    collection = collect(Access(), scope.region)
    snapshot = read_collection(collection)
    start = snapshot.at - timedelta(days=DAYS)
    diagnosis = storing.examine(scope, snapshot)
    for day in range(DAYS):
        snapshot.at = start + timedelta(days=day)
        snapshot.reservations = {
            key: replace(reservation, starts_at=start, available=day % 2)
            for key, reservation in snapshot.reservations.items()
        }
        storing.store_diagnosis(scope, diagnosis, continuous=True)
    storing.store_collection(scope, collection, continuous=True)

    pools = list(Pool.objects.current().order_by("rank", "name"))
    with transaction.atomic():
        for pool in pools:
            _add_dips(pool, start, BUSY_DIPS_A_DAY if pool is pools[0] else DIPS_A_DAY)
    sums.summarise_days(start, collection.at)  # as the hourly pruning does
    return pools[0]


def _add_dips(pool: Pool, start: datetime, a_day: int) -> None:
    obtained = pool.obtained or 1
    PoolStep.objects.bulk_create(
        PoolStep(
            pool=pool,
            at=start + timedelta(days=(number + 0.5) / a_day) + later,
            requested=pool.requested,
            obtained=count,
            reserved=pool.reserved,
        )
        for number in range(DAYS * a_day)
        for later, count in ((timedelta(), obtained - 1), (DIP, obtained))
    )
