"""Gauges read from the database at each scrape, so every web process gives the same answer.

What is not known has no sample. A zero would read as good news.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Count, Q
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from capacity.core.coverage import ResourceType
from dashboard.models import Delivery, Incident, Reservation, Scope, Source
from dashboard.services import fleet
from dashboard.services.alerts.status import Silenced
from dashboard.services.sources import coverage
from dashboard.services.sources.freshness import Freshness

PLACE = ("source", "account", "region")
Sample = tuple[list[str], float | None]
RESERVATION_GAUGES: dict[str, tuple[str, Callable[[Reservation], float | None]]] = {
    "slots": ("Slots of an active reservation.", lambda row: row.total),
    "idle_slots": ("Its slots that nothing uses.", lambda row: row.free),
    "idle_cost_usd_per_hour": (
        "What its idle slots cost, whoever pays.",
        lambda row: round(row.free * row.rate.usd_per_hour, 2) if row.rate else None,
    ),
}


class Metrics(Collector):
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.surveyed = coverage.survey(coverage.scopes(), now)
        polled = [x for x in self.surveyed if x.scope.source.kind != Source.Kind.IMPORT]
        self._live = polled or self.surveyed  # imports count only where nothing is polled

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._pools()
        yield from self._idle()
        yield from self._reservations()
        yield from self._incidents()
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
        counted = Freshness([health.scope for health in self.surveyed], self.now).counted
        idle = fleet.idle(counted)
        read = [x.has_fresh(ResourceType.RESERVATIONS) for x in self._live]
        cost = idle.usd_per_hour if any(read) else None
        complete = any(read) and all(read) and not idle.unpriced_slots
        meaning = "What idle reserved slots cost, standby aside."
        yield _gauge("idle_cost_usd_per_hour", meaning, (), [([], cost)])
        meaning = "0 if the idle cost lacks a price, or rests on reservations not read lately."
        yield _gauge("idle_cost_complete", meaning, (), [([], complete)])

    def _reservations(self) -> Iterator[GaugeMetricFamily]:
        fresh = {x.scope.pk: x.scope for x in self._live if x.has_fresh(ResourceType.RESERVATIONS)}
        views = Reservation.objects.filter(gone_at=None, scope__in=fresh, state="active")
        # A shared reservation comes once. Its owner's view is sorted last, and so wins.
        rows = {row.aws_id: row for row in views.order_by("-shared", "-pk")}.values()
        labels = (*PLACE, "reservation", "instance_type", "zone_id", "standby")
        named = [
            (
                [
                    *_place(fresh[x.scope_id]),
                    x.aws_id,
                    x.instance_type,
                    x.zone_id,
                    _flag(x.standby or x.core.standby),
                ],
                x,
            )
            for x in rows
        ]
        for name, (meaning, value) in RESERVATION_GAUGES.items():
            yield _gauge(f"reservation_{name}", meaning, labels, ((k, value(x)) for k, x in named))

    def _incidents(self) -> Iterator[GaugeMetricFamily]:
        rows = list(fleet.incidents().filter(state=Incident.State.OPEN))
        named = [([*_place(x.scope), str(x.pk), x.subject], x) for x in rows]
        labels, silenced = (*PLACE, "incident", "subject"), Silenced(self.now).incident_ids
        states = (
            (
                [
                    *key,
                    x.rule,
                    x.confidence,
                    x.owner,
                    _flag(x.acknowledged_at),
                    _flag(x.pk in silenced),
                ],
                1,
            )
            for key, x in named
        )
        more = ("rule", "confidence", "owner", "acknowledged", "silenced")
        yield _gauge("incident_open", "1 for each open incident.", (*labels, *more), states)
        seen = [
            (key, x)
            for key, x in named
            if x.shows_error and not (x.frozen_since or x.scope.is_stale(self.now))
        ]
        missing = ((key, x.nodes_missing) for key, x in seen)
        yield _gauge("incident_nodes_missing", "Nodes that its pool lacks.", labels, missing)
        costs = ((key, x.usd_per_hour) for key, x in seen)
        yield _gauge("incident_cost_usd_per_hour", "What the incident costs.", labels, costs)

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


def _flag(value: object) -> str:
    return "true" if value else "false"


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
