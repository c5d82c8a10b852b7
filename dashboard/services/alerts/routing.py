"""Which channels are in use, and what their routes and silences cover."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from django.db.models import Q, QuerySet

from dashboard.channels import KINDS
from dashboard.channels.transport import Transport
from dashboard.models import Channel, Incident, Route

ITEM = re.compile(r'\s*"([^"]*)"\s*(?=,|$)|([^,]+)')


def split(text: str) -> list[str]:
    """At commas, except inside double quotes."""
    items = (quoted or plain.strip() for quoted, plain in ITEM.findall(text))
    return [item for item in items if item]


def quote_names(text: str, names: Sequence[str]) -> str:
    """Puts quotes round each of the names that holds a comma, where the text has it whole."""
    for name in sorted((name for name in names if "," in name), key=len, reverse=True):
        whole = rf'"[^"]*"|(?:^|(?<=,))\s*({re.escape(name)})\s*(?=,|$)'
        text = re.sub(whole, lambda found: f' "{found[1]}"' if found[1] else found[0], text)
    return text.strip()


def matches(patterns: str, *names: str) -> bool:
    wanted = split(patterns)
    return not wanted or any(name == p or fnmatchcase(name, p) for p in wanted for name in names)


def covers(route: Route, sources: Sequence[str], subject: str, tags: Mapping[str, str]) -> bool:
    key, _, values = (part.strip() for part in route.tag.partition("="))
    tagged = not key or (key in tags and matches(values, tags[key]))
    return tagged and matches(route.sources, *sources) and matches(route.pools, subject)


def covers_incident(route: Route, incident: Incident) -> bool:
    return covers(route, incident.scope.source_names, incident.subject, incident.tags)


def is_large_enough(channel: Channel, incident: Incident) -> bool:
    """One threshold is enough. Idle slots without a price may cost anything, so they pass."""
    usd, nodes = channel.min_usd_per_hour, channel.min_nodes_missing
    unpriced = incident.usd_per_hour is None and incident.idle_slots > 0
    return (
        (usd is None and nodes is None)
        or (usd is not None and (unpriced or (incident.usd_per_hour or 0) >= usd))
        or (nodes is not None and incident.nodes_missing >= nodes)
    )


def channels_in_use() -> QuerySet[Channel]:
    """Stored channels, and the default channels that this process has settings for."""
    return Channel.objects.filter(Q(from_settings=False) | Q(kind__in=_default_routes()))


def all_channels() -> list[Channel]:
    """The channels in use, with a row made for each default route that has none yet."""
    channels = list(channels_in_use())
    missing = _default_routes().keys() - {c.kind for c in channels if c.from_settings}
    for kind in sorted(missing):
        Channel.objects.get_or_create(name=_default_routes()[kind], kind=kind, from_settings=True)
    return list(channels_in_use()) if missing else channels


def transport_for(channel: Channel) -> Transport:
    return channel.traits.connect(channel.target)


def _default_routes() -> dict[str, str]:
    """The names of the channels that settings define, by kind."""
    return {kind.name: kind.default_name for kind in KINDS.values() if kind.default()}
