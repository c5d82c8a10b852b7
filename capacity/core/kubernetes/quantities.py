"""Kubernetes quantities. CPU is counted in thousandths and everything else in whole units."""

from __future__ import annotations

import math
import re
from fractions import Fraction

CPU, MEMORY = "cpu", "memory"
MIB, GIB = 2**20, 2**30

Resources = dict[str, int]

_SUFFIXES: dict[str, Fraction] = {
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Fraction(1000) ** power for power, letter in enumerate("kMGTPE", 1)},
    **{letter: Fraction(1000) ** -power for power, letter in enumerate("mun", 1)},
    "": Fraction(1),
}
_QUANTITY = re.compile(
    r"\+?(\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?", re.ASCII
)


def amount(resource: str, written: object) -> int:
    """Rounded up, as the scheduler does. Raises ValueError for anything but a quantity."""
    match = _QUANTITY.fullmatch(str(written).strip())
    if not match:
        raise ValueError(f"{str(written)[:60]!r} is not a quantity of {resource}")
    value = Fraction(match[1]) * Fraction(10) ** int(match[2] or 0) * _SUFFIXES[match[3] or ""]
    return math.ceil(value * 1000 if resource == CPU else value)


def in_bytes(resource: str) -> bool:
    return resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-")


def spell(resource: str, value: int, like: str | None = None) -> str:
    """A valid quantity no larger than `value`, in the unit of `like` where that is given."""
    if resource == CPU:
        if (like or "").endswith("m") or value < 1000:
            return f"{value}m"
        return _decimal(Fraction(value, 1000), 3)
    if not in_bytes(resource):
        return str(value)
    match = _QUANTITY.fullmatch(like or "")
    suffix = (match[3] or "") if match else "Gi" if value >= 10 * GIB else "Mi"
    scaled = value / _SUFFIXES[suffix]
    return _decimal(scaled, 0 if scaled >= 100 else 2 if suffix[:1] in "GTPE" else 0) + suffix


def spelled_exactly(resource: str, value: int, like: str | None = None) -> str:
    """In the unit of `like` if that loses nothing, or else in the largest unit that does not."""
    spellings = (spell(resource, value, unit) for unit in (like, "1Gi", "1Mi", "1M", "1Ki", "1"))
    return next(written for written in spellings if amount(resource, written) == value)


def describe(resource: str, value: int) -> str:
    """For people: "486.2 GiB", "63.77 CPUs", "8 nvidia.com/gpu"."""
    if resource == CPU:
        return f"{_decimal(Fraction(value, 1000), 3)} CPU{'' if value == 1000 else 's'}"
    if not in_bytes(resource):
        return f"{value} {resource}"
    if value >= 10 * GIB:
        return f"{value / GIB:,.1f}".removesuffix(".0") + " GiB"
    return f"{value / MIB:,.0f} MiB"


def total(*parts: Resources) -> Resources:
    summed: Resources = {}
    for part in parts:
        for resource, value in part.items():
            summed[resource] = summed.get(resource, 0) + value
    return summed


def greatest(*parts: Resources) -> Resources:
    most: Resources = {}
    for part in parts:
        for resource, value in part.items():
            most[resource] = max(most.get(resource, 0), value)
    return most


def _decimal(value: Fraction, places: int) -> str:
    whole, rest = divmod(math.floor(value * 10**places), 10**places)
    return f"{whole}.{rest:0{places}}".rstrip("0") if rest else str(whole)
