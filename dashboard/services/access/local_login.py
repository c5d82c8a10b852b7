"""The link that `nodegap serve` prints. It works for a short time, on loopback, in that process."""

from __future__ import annotations

import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.http.request import split_domain_port
from django.utils import timezone

from dashboard.channels.http import is_loopback

PATH = "/local-sign-in/"
LIFETIME = timedelta(minutes=15)
USERNAME = "local"
PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")

_expiries: dict[str, datetime] = {}


def link(local_url: str) -> str:
    if settings.HTTPS:  # every visitor comes through the proxy
        return f"{settings.BASE_URL}/"
    token = secrets.token_urlsafe(24)
    _expiries[token] = timezone.now() + LIFETIME
    return f"{local_url}{PATH}?token={token}"


def is_local(request: HttpRequest) -> bool:
    """A proxy on this machine is a loopback peer too. Its headers, or the host, give it away."""
    host, _ = split_domain_port(request.get_host())
    addresses = (request.META.get("REMOTE_ADDR", ""), host.strip("[]"))
    relayed = settings.PROXIES or any(name in request.headers for name in PROXY_HEADERS)
    return not relayed and all(map(is_loopback, addresses))


def user_for(token: str) -> User | None:
    valid = any(
        secrets.compare_digest(token.encode(), known.encode()) and timezone.now() < expiry
        for known, expiry in _expiries.items()
    )
    if not valid:
        return None
    operator = {"is_staff": True, "password": make_password(None)}
    user, _ = User.objects.get_or_create(operator, username=USERNAME)
    return user if user.is_active else None
