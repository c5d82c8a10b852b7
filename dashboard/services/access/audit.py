"""Who changed what, and when."""

from __future__ import annotations

from dashboard.models import AuditEntry

COMMAND_LINE = "command line"  # no user can have this name, because of its space


def record(user: object, action: str, subject: str, detail: str = "") -> None:
    """Every viewer reads these, so pass no secret."""
    AuditEntry.objects.create(author=str(user), action=action, subject=subject, detail=detail)
