"""Classes that exist only to be stored, and the fields that storage leaves out."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from capacity.core.attempts import LaunchAttempt
from capacity.core.coverage import Coverage
from capacity.core.findings import Finding, NotChecked, RuledOut
from capacity.core.pools import Pool
from capacity.core.resources import Rate, Reservation


@dataclass(frozen=True)
class IncidentEvidence:
    finding: Finding  # the root cause
    other_findings: list[Finding] = field(default_factory=list)
    ruled_out: list[RuledOut] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    rate: Rate | None = None  # the latest that priced any of the incident's causes
    reservation: Reservation | None = None
    failed_launches: list[LaunchAttempt] = field(default_factory=list)  # newest first
    pool: Pool | None = None
    earlier_rules: list[str] = field(default_factory=list)  # causes that it had before this one


@dataclass(frozen=True)
class PendingError:
    """An error that has not yet lasted long enough to open an incident."""

    rule: str
    since: datetime
    short: bool = False  # nodes were missing
    seen_at: datetime | None = None  # the latest poll that showed it


@dataclass(frozen=True)
class NextCause:
    """What polls find in place of an incident's cause, until it has held."""

    rule: str  # empty while only failures from before `differs_since` speak for it
    since: datetime
    differs_since: datetime  # the first poll that did not find the incident's cause


@dataclass(frozen=True)
class OutageNotice:
    """What one channel has been told about an unreadable source."""

    thread: int
    kinds: list[str]  # of fault


@dataclass(frozen=True)
class CollectionHeader:
    """Precedes a scope's stored documents."""

    account: str | None
    coverage: Coverage


# Launch history has its own table or is rebuilt by each poll, and traits come from the launcher.
_DERIVED = dict.fromkeys(
    ("activities", "activities_read", "attempts", "ended", "terminations", "traits"), True
)

# In the form of pydantic's `exclude`. These fields read back as their defaults.
NOT_STORED: dict[type, Any] = {
    # Instance tags are most of a pool's size, and the pool has the same tags.
    Pool: {**_DERIVED, "instances": {"__all__": {"tags"}}},
    IncidentEvidence: {"pool": {**_DERIVED, "members": True, "instances": True}},
}
