"""What django-axes asks us when it limits sign-in attempts."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest
from django.utils import timezone

FAILURES_PER_NAME = 5
FAILURES_PER_ADDRESS = 30


def client_address(request: HttpRequest) -> str | None:
    """Each proxy appends its peer to X-Forwarded-For. Anyone can write what is further left."""
    peer = request.META.get("REMOTE_ADDR", "")
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), peer]
    trusted = hops[-settings.PROXIES - 1] if len(hops) > settings.PROXIES else peer
    return _subscriber(trusted.strip()) or _subscriber(peer)


def failure_limit(request: HttpRequest, credentials: dict[str, Any] | None) -> int:
    """The limit for one name from one address: zero once the address has failed too often."""
    recent = AccessAttempt.objects.filter(
        ip_address=client_address(request),
        attempt_time__gte=timezone.now() - settings.AXES_COOLOFF_TIME,
    )
    failures = recent.aggregate(all=Sum("failures_since_start", default=0))["all"]
    return FAILURES_PER_NAME if failures < FAILURES_PER_ADDRESS else 0


def is_single_sign_on(request: HttpRequest, credentials: dict[str, Any] | None) -> bool:
    """Exempt from the limit: the provider has its own, and an office may share one address."""
    return "nonce" in (credentials or {})


def _subscriber(hop: str) -> str | None:
    """Some proxies add a port. One IPv6 subscriber has a whole /64."""
    for text in (hop.strip("[]"), hop.rpartition(":")[0].strip("[]")):
        with suppress(ValueError):
            address = ip_address(text)
            if isinstance(address, IPv6Address):
                address = address.ipv4_mapped or ip_network((address.packed, 64), strict=False)[0]
            return str(address)
    return None
