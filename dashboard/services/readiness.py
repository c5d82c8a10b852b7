"""Go or no-go for reservations that have yet to start."""

from __future__ import annotations

from capacity.core.diagnosis import Diagnosis
from dashboard.models import Scope


def record_poll(scope: Scope, diagnosis: Diagnosis) -> None:
    """Rerun the checklists."""
