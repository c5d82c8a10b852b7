"""Reads settings so that a bad one stops start-up and is named. An empty one counts as unset."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import NoReturn
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def refuse(name: str, requirement: str) -> NoReturn:
    """The value is left out, since it may hold a password."""
    raise ImproperlyConfigured(f"The setting {name} {requirement}.")


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    return [word.strip() for word in text(name).split(",") if word.strip()]


def number(name: str, default: int, *, least: int = 0, most: int = 10_000_000) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and len(value) < 20 and least <= int(value) <= most):
        refuse(name, f"must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def flag(name: str, default: bool = False) -> bool:
    value = text(name, str(default)).lower()
    if value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        refuse(name, f"must be true or false, not {value!r}")
    return value in ("1", "true", "yes", "on")


def url(name: str, schemes: Collection[str]) -> str:
    if not (value := text(name)):
        return ""
    try:
        parts = urlsplit(value)
        usable = parts.scheme in schemes and "://" in value and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        refuse(name, f"must be a URL that starts with {' or '.join(f'{s}://' for s in schemes)}")
    return value
