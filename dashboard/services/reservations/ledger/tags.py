"""Shares out booked time among the values of a tag, such as `team`."""

from __future__ import annotations

from collections import Counter, defaultdict

from capacity.analysis.ledger import Shares, key_and_pool
from dashboard.models import Booking

UNASSIGNED = ""


def tag_keys() -> list[str]:
    """Those that people set come first, and those of AWS and its launchers after them."""
    lines = Booking.objects.order_by().values_list("tag_keys", flat=True).distinct()
    keys = {key for text in lines for key in text.split("\n") if key}
    return sorted(keys, key=lambda key: (":" in key or "/" in key, key.lower(), key))


def split(booking: Booking, tag: str, seconds: Shares, by_pool: Shares) -> dict[str, Shares]:
    """The reservation's own tag wins. Without it, time goes to the pool that used or wanted it.

    Time that is no one pool's goes to the value on which all the reservation's pools agree.
    """
    if own := booking.tags.get(tag):
        return {own: seconds}
    values = {pool: tags.get(tag, UNASSIGNED) for pool, tags in booking.pool_tags.items()}
    if len(agreed := set(values.values())) < 2:
        return {agreed.pop() if agreed else UNASSIGNED: seconds}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    rest = Counter(seconds)
    for entry, amount in by_pool.items():
        key, pool = key_and_pool(entry)
        groups[values.get(pool, UNASSIGNED)][key] += amount
        rest[key] -= amount
    groups[UNASSIGNED].update(+rest)
    return {value: dict(shares) for value, shares in groups.items() if shares}
