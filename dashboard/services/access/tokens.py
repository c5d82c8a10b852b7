"""Bearer tokens for the API and the metrics."""

from __future__ import annotations

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboard.models import ApiToken
from dashboard.services.access import audit

PREFIX = "nodegap_"  # lets a secret scanner recognise one
USE_NOTED_EVERY = timedelta(minutes=10)  # so that a scrape is seldom a write


class TokenError(Exception):
    """The message is fit to show."""


@transaction.atomic
def issue(
    author: object, name: str, days: int | None = None, scope: str = ApiToken.Scope.READ
) -> str:
    """Returns the secret, which cannot be had again."""
    if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
        raise TokenError("A name has 1 to 100 printable characters, and no space at either end.")
    secret = PREFIX + secrets.token_urlsafe(32)
    expiry = timezone.now() + timedelta(days=days) if days else None
    fields = {"digest": _digest(secret), "created_by": str(author), "expires_at": expiry}
    if not ApiToken.objects.get_or_create(fields | {"scope": scope}, name=name)[1]:
        raise TokenError(f"There is already a token named {name!r}.")
    audit.record(
        author, "added token", name, f"{scope} scope" + (f", for {days} days" if days else "")
    )
    return secret


@transaction.atomic
def revoke(author: object, token: ApiToken) -> None:
    audit.record(author, "revoked token", token.name)
    token.delete()


def accept(secret: str) -> ApiToken | None:
    token, now = ApiToken.objects.filter(digest=_digest(secret)).first(), timezone.now()
    if token is None or token.expired:
        return None
    if token.used_at is None or now - token.used_at > USE_NOTED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    return token


def _digest(secret: str) -> str:
    """A fast hash will do: 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()
