"""Suggests the key that was meant."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from capacity.readers.budget import charge


def nearest_key(key: str, known: Iterable[str]) -> str | None:
    lowered = {name.lower(): name for name in known}
    charge(200 + len(key) * len(lowered) / 20)
    close = get_close_matches(key.lower(), lowered, n=1, cutoff=0.7)
    return lowered[close[0]] if close else None
