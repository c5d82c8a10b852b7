"""Gauges read from the database at each scrape, so every web process gives the same answer.

What is not known has no sample. A zero would read as good news.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Count, Q
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capacity.core.coverage import ResourceType
from dashboard.models import Delivery, Incident, Scope, Source
from dashboard.services import fleet
from dashboard.services.sources import coverage
from dashboard.services.sources.freshness import Freshness

PLACE = ("source", "account", "region")
Sample = tuple[list[str], float | None]


class Metrics(Collector):
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.surveyed = coverage.survey(coverage.scopes(), now)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._pools()
        yield from self._idle()
        yield from self._polls()
        yield from self._work()

    def _pools(self) -> Iterator[GaugeMetricFamily]:
        ages = Freshness([health.scope for health in self.surveyed], self.now)
        places = {s.pk: _place(s) for s in ages.scopes if s.pk not in ages.stale_ids}
        pools = fleet.pools(ages).filter(scope__in=places)
        rows: list[Any] = list(pools.values("scope", "name", "unit", "requested", "obtained"))
        for count, meaning in (("requested", "asks for"), ("obtained", "has")):
            samples = (([*places[r["scope"]], r["name"], r["unit"]], r[count]) for r in rows)
            labels = (*PLACE, "pool", "unit")
            yield _gauge(f"pool_{count}", f"What the pool {meaning}.", labels, samples)

    def _idle(self) -> Iterator[GaugeMetricFamily]:
        idle = fleet.idle(Freshness([health.scope for health in self.surveyed], self.now).counted)
        read = [health.has_fresh(ResourceType.RESERVATIONS) for health in self.surveyed]
        cost = idle.usd_per_hour if any(read) else None
        complete = any(read) and all(read) and not idle.unpriced_slots
        meaning = "What idle reserved slots cost, standby aside."
        yield _gauge("idle_cost_usd_per_hour", meaning, (), [([], cost)])
        meaning = "0 if the idle cost lacks a price, or rests on reservations not read lately."
        yield _gauge("idle_cost_complete", meaning, (), [([], complete)])

    def _polls(self) -> Iterator[GaugeMetricFamily]:
        polled = [s for s in self.surveyed if s.scope.source.kind != Source.Kind.IMPORT]
        ages = ((_place(s.scope), self._age(s.scope.observed_at)) for s in polled)
        meaning = "Time since a poll last read pools or reservations. +Inf if none has."
        yield _gauge("poll_age_seconds", meaning, PLACE, ages)
        whole = ((_place(s.scope), s.state == coverage.FRESH) for s in polled)
        yield _gauge("coverage_complete", "1 if all required data is fresh.", PLACE, whole)

    def _work(self) -> Iterator[GaugeMetricFamily]:
        opened = Incident.objects.filter(state=Incident.State.OPEN).count()
        yield _gauge("incidents_open", "Open incidents.", (), [([], opened)])
        outbox = Delivery.objects.aggregate(
            depth=Count("pk", filter=Q(state=Delivery.State.PENDING)),
            failed=Count("pk", filter=Q(state=Delivery.State.FAILED)),
        )
        yield _gauge("outbox_depth", "Alerts that wait to be sent.", (), [([], outbox["depth"])])
        yield _gauge("outbox_failed", "Alerts that were given up on.", (), [([], outbox["failed"])])

    def _age(self, moment: datetime | None) -> float:
        return max(0, (self.now - moment).total_seconds()) if moment else math.inf


def _place(scope: Scope) -> list[str]:
    return [scope.source.name, scope.source.account_id, scope.region]


def _gauge(
    name: str, meaning: str, labels: tuple[str, ...], samples: Iterable[Sample]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"nodegap_{name}", meaning, labels=labels)
    for values, number in samples:
        if number is not None:
            family.add_metric(values, float(number))
    return family
