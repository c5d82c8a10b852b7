"""What pages show of alerts: failing channels, silences, deliveries and what a route matches."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.models import Channel, Delivery, Incident, Pool, Route, Scope, Silence, Source
from dashboard.services.alerts import secrets
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.routing import (
    channels_in_use,
    covers,
    covers_incident,
    is_large_enough,
    matches,
)


def failing_channels() -> list[Channel]:
    """Channels that hold an undelivered message or have lost their secret, in one query."""
    stuck = Delivery.objects.filter(
        Q(state=Delivery.State.FAILED) | Q(state=Delivery.State.PENDING, error__gt=""),
        channel=OuterRef("pk"),
    )
    failing: list[Channel] = []
    for channel in channels_in_use().annotate(stuck=Exists(stuck)):
        if channel.lost_secrets:
            channel.error, channel.partly_delivered = secrets.LOST, False
        if channel.stuck or channel.lost_secrets:
            failing.append(channel)
    return failing


def open_incidents() -> QuerySet[Incident]:
    rows = Incident.objects.filter(state=Incident.State.OPEN).select_related("scope__source")
    bulk = ("scope__coverage_json", "scope__not_checked_json", "scope__pending")
    return rows.defer("evidence", *bulk).order_by("subject")


@dataclass(frozen=True)
class Silenced:
    """What is silenced now. Nothing is queried until it is asked for."""

    now: datetime

    @cached_property
    def silences(self) -> list[Silence]:
        return list(Silence.objects.filter(expires_at__gt=self.now).order_by("expires_at"))

    @property
    def everything(self) -> Silence | None:
        """The longest silence that holds back every alert."""
        wide = [x for x in self.silences if x.incident_id is None and x.matches_everything]
        return wide[-1] if wide else None

    @cached_property
    def incident_ids(self) -> set[int]:
        incidents = open_incidents() if self.silences else ()
        return {x.pk for x in incidents if silences_over(x, self.silences)}


def active_silences(incident: Incident, now: datetime) -> list[Silence]:
    return silences_over(incident, Silenced(now).silences)


def still_silenced(ended: Silence, now: datetime) -> tuple[int, int]:
    """Of the open incidents that a silence covered: how many another one holds, of how many."""
    covered = {x.pk for x in open_incidents() if silences_over(x, [ended])}
    return len(covered & Silenced(now).incident_ids), len(covered)


def deliveries(incident: Incident) -> QuerySet[Delivery]:
    """Newest first."""
    return incident.deliveries.select_related("channel").defer("content").order_by("-pk")


@dataclass(frozen=True)
class Matches:
    sources: list[str]
    pools: list[str]
    all_pools: int
    incidents: list[Incident]
    too_small: int  # open incidents that only a channel's thresholds hold back


def matched_by(route: Route) -> Matches:
    """Among polled sources, since imports send no alerts."""
    scopes = Scope.objects.exclude(source__kind=Source.Kind.IMPORT).select_related("source")
    names = {scope.pk: scope.source_names for scope in scopes.defer("not_checked_json", "pending")}
    pools = list(
        Pool.objects.current().filter(scope__in=names).values_list("scope", "name", "tags")
    )
    covered = [x for x in open_incidents().filter(scope__in=names) if covers_incident(route, x)]
    told = [x for x in covered if not isinstance(route, Channel) or is_large_enough(route, x)]
    return Matches(
        sources=sorted({own[0] for own in names.values() if matches(route.sources, *own)}),
        pools=sorted(name for pk, name, tags in pools if covers(route, names[pk], name, tags)),
        all_pools=len(pools),
        incidents=told,
        too_small=len(covered) - len(told),
    )
