"""Accounts for every reserved hour."""

from __future__ import annotations

from datetime import datetime

from capacity.core.diagnosis import Diagnosis
from dashboard.models import Scope


def record_poll(scope: Scope, diagnosis: Diagnosis, observed_since: datetime | None) -> None:
    """Book the time up to this poll."""
