"""Encrypts the secrets that the database holds, under a key derived from NODEGAP_SECRET_KEY."""

from __future__ import annotations

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

STORED = "stored secret"


class UnreadableSecret(Exception):
    """None of this process's keys encrypted it."""


def encrypt(secret: str, purpose: str = STORED) -> str:
    return secret and _keys(purpose).encrypt(secret.encode()).decode()


def decrypt(token: str, purpose: str = STORED) -> str:
    try:
        return token and _keys(purpose).decrypt(token.encode()).decode()
    except InvalidToken:
        raise UnreadableSecret from None


def _keys(purpose: str) -> MultiFernet:
    """The first one encrypts. Each purpose has its own, so a token serves no other."""
    derived = (
        salted_hmac("nodegap.encryption", purpose, secret, algorithm="sha256").digest()
        for secret in (settings.SECRET_KEY, *settings.OLD_SECRET_KEYS)
    )
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])
