"""What a kind of channel declares. Its form, default route and delivery follow from this."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError

from dashboard.channels.http import url_problem
from dashboard.channels.transport import Transport

SECRETS = ("secret", "signing_secret")  # the fields of a Target that are stored encrypted


@dataclass(frozen=True)
class Target:
    """Where one channel's messages go."""

    address: str = ""
    secret: str = field(default="", repr=False)
    signing_secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class Input:
    label: str
    help_text: str
    clean: Callable[[str], str]  # raises ValidationError, in words that do not repeat a secret


@dataclass(frozen=True)
class Kind:
    name: str  # stored with each channel
    label: str
    description: str
    inputs: Mapping[str, Input]  # by field of Target
    connect: Callable[[Target], Transport]
    recipients: Callable[[Target], list[str]]  # who reads it; a new one is told what is open
    default_name: str = ""
    default: Callable[[], Target | None] = lambda: None  # the route that the settings define
    groups: bool = True  # several incidents or sources may share a message and a thread
    pages: bool = False  # takes only what opens, acknowledges or resolves an alert


def allowed_url(url: str, own_hosts: tuple[str, ...], advice: str) -> str:
    """A URL typed into the dashboard may name only hosts that the server's settings allow."""
    if problem := url_problem(url):
        raise ValidationError(f"This {problem}.")
    parts = urlsplit(url)
    allowed = {*own_hosts, *settings.WEBHOOK_HOSTS}
    if parts.netloc.lower() not in allowed and parts.hostname not in settings.WEBHOOK_HOSTS:
        raise ValidationError(advice)
    return url
