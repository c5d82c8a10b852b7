"""The rates that a team enters."""

from __future__ import annotations

from capacity.core.snapshot import Snapshot
from dashboard.models import Scope


def apply(scope: Scope, snapshot: Snapshot) -> None:
    """Put the team's rates into `snapshot.own_rates`."""
