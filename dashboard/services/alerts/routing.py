"""Which channels are in use, what their routes and silences cover, and how each is reached."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from django.conf import settings
from django.db.models import Q, QuerySet

from dashboard.channels.mail import Mail
from dashboard.channels.slack import SlackBot, SlackWebhook
from dashboard.channels.transport import Transport
from dashboard.models import Channel, Route


def split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def matches(patterns: str, *names: str) -> bool:
    wanted = split(patterns)
    return not wanted or any(name == p or fnmatchcase(name, p) for p in wanted for name in names)


def covers(route: Route, sources: Sequence[str], subject: str, tags: Mapping[str, str]) -> bool:
    key, _, values = (part.strip() for part in route.tag.partition("="))
    tagged = not key or (key in tags and matches(values, tags[key]))
    return tagged and matches(route.sources, *sources) and matches(route.pools, subject)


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


def recipients(channel: Channel) -> list[str]:
    return settings.ALERT_EMAILS if channel.from_settings else split(channel.address)


def transport_for(channel: Channel, owed: list[str]) -> Transport:
    if channel.kind == Channel.Kind.EMAIL:
        return Mail(tuple(owed or recipients(channel)))
    if channel.kind == Channel.Kind.SLACK_BOT:
        return SlackBot(settings.SLACK_API_URL, channel.address, channel.secret)
    return SlackWebhook(settings.SLACK_WEBHOOK_URL if channel.from_settings else channel.secret)


def _default_routes() -> dict[str, str]:
    """The names of the channels that settings define, by kind."""
    routes = {}
    if settings.ALERT_EMAILS:
        routes[Channel.Kind.EMAIL.value] = "Default email"
    if settings.SLACK_WEBHOOK_URL:
        routes[Channel.Kind.SLACK_WEBHOOK.value] = "Default Slack"
    return routes
