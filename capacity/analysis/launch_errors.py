"""Says why a launch failed: by AWS's error code first, and then by its text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from capacity.analysis.error_tables import CODES, GENERAL_CODES, NARROWER, TEXTS, Table
from capacity.core.attempts import ErrorType, LaunchAttempt

# These say that something ran out and not why, so placement and reservations are asked first.
VAGUE = frozenset(
    {ErrorType.NO_CAPACITY, ErrorType.UNFULFILLABLE, ErrorType.RESERVATION_FULL, ErrorType.PARTIAL}
)
QUOTAS = frozenset(
    {
        ErrorType.VCPU_QUOTA,
        ErrorType.SPOT_QUOTA,
        ErrorType.INSTANCE_QUOTA,
        ErrorType.FLEET_QUOTA,
        ErrorType.VOLUME_QUOTA,
        ErrorType.INTERFACE_QUOTA,
    }
)

_Patterns = dict[ErrorType, re.Pattern[str]]


def _compiled(table: Table, flags: int = 0) -> _Patterns:
    return {kind: re.compile("|".join(patterns), flags) for kind, patterns in table.items()}


_CODES, _GENERAL_CODES = _compiled(CODES), _compiled(GENERAL_CODES)
_TEXTS = _compiled(TEXTS, re.IGNORECASE)
# A CamelCase word, or a single word where codes stand: "Blocked: ", "(Blocked)", "Blocked - ".
_QUOTED_CODE = re.compile(
    r"\b(?:Client\.|Server\.)?"
    r"([A-Z][a-z0-9]+[A-Z]\w*(?:\.[A-Z]\w+)?|[A-Z]{3,}[a-z]+[A-Z]\w+|[A-Z][a-z]+(?=[:)<]| - ))"
)
# Karpenter wraps every error that it retries elsewhere, quotas included, in these words.
_KARPENTER_WRAPPING = re.compile(
    r"insufficient capacity, (?=with fleet error)|InsufficientCapacityError"
    r"|aws-error-code\W{1,3}UnfulfillableCapacity"
)
_UNFULFILLABLE = re.compile("Unable to fulfill capacity", re.IGNORECASE)
_ENCODED = re.compile(r"(Encoded authorization failure message:\s*)[\w-]+(\.\.\.)?")
_TYPE = re.compile(r"(?:sufficient |instance type \(|of type ')([a-z][\w-]*\.[\w-]+)")
_ZONE = re.compile(r"(?:you requested|requested Availability Zone) \(([a-z0-9-]+)\)")


@lru_cache(maxsize=4096)
def error_type(text: str, code: str = "") -> ErrorType:
    """`code` is the error's own, where its source gives one apart from the text."""
    text = _KARPENTER_WRAPPING.sub("", text)
    own, quoted = [re.sub(r"^(Client|Server)\.", "", code)], _QUOTED_CODE.findall(text)
    by_text = next((kind for kind, pattern in _TEXTS.items() if pattern.search(text)), None)
    if by_code := _by_code(_CODES, own) or _by_code(_CODES, quoted):
        return by_text if by_text and by_text in NARROWER.get(by_code, ()) else by_code
    if kind := by_text or _by_code(_GENERAL_CODES, own + quoted):
        return kind
    return ErrorType.UNFULFILLABLE if _UNFULFILLABLE.search(text) else ErrorType.UNKNOWN


def _by_code(patterns: _Patterns, codes: Sequence[str]) -> ErrorType | None:
    return next((kind for kind, p in patterns.items() if any(map(p.fullmatch, codes))), None)


def without_encoded_message(text: str) -> str:
    """An encoded authorization message is long, differs each time, and holds the policies."""
    return _ENCODED.sub(r"\1(left out)", text)


def classified(attempt: LaunchAttempt) -> LaunchAttempt:
    """A failed attempt with its error type, and the market, type and zone that its text names."""
    if attempt.error_type is ErrorType.PARTIAL:
        return attempt
    attempt = replace(attempt, message=without_encoded_message(attempt.message))
    market, instance_type, zone = _named_in(attempt.message)
    return replace(
        attempt,
        error_type=error_type(attempt.text, attempt.code),
        market=attempt.market or market,
        instance_type=instance_type or attempt.instance_type,
        zone=zone or attempt.zone,
    )


@lru_cache(maxsize=4096)
def _named_in(text: str) -> tuple[str | None, str | None, str | None]:
    market = "on-demand" if "launch On-Demand" in text else "spot" if "Spot" in text else None
    instance_type, zone = _TYPE.search(text), _ZONE.search(text)
    return market, instance_type and instance_type[1], zone and zone[1]
