"""The link that `nodegap serve` prints. It works for a short time, on loopback, in that process."""

from __future__ import annotations

import secrets
import time

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from dashboard.channels.http import is_loopback

PATH = "/local-sign-in/"
LIFETIME_SECONDS = 15 * 60
USERNAME = "local"

_expiries: dict[str, float] = {}


def link(base_url: str) -> str:
    token = secrets.token_urlsafe(24)
    _expiries[token] = time.time() + LIFETIME_SECONDS
    return f"{base_url}{PATH}?token={token}"


def user_for(token: str, *addresses: str) -> User | None:
    """`addresses` are the peer's and the host's that it asked for, which shows a local proxy."""
    valid = any(
        secrets.compare_digest(token.encode(), known.encode()) and time.time() < expiry
        for known, expiry in _expiries.items()
    )
    if not (valid and addresses and all(is_loopback(a.strip("[]")) for a in addresses)):
        return None
    operator = {"is_staff": True, "password": make_password(None)}
    user, _ = User.objects.get_or_create(operator, username=USERNAME)
    return user if user.is_active else None
