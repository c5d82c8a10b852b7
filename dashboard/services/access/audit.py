"""Who changed what, and when."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from dashboard.models import AuditEntry

COMMAND_LINE = "command line"  # no user can have this name, because of its space


def record(user: object, action: str, subject: str, detail: str = "") -> None:
    """Every viewer reads these, so pass no secret."""
    AuditEntry.objects.create(author=str(user), action=action, subject=subject, detail=detail)


@contextmanager
def recorded(user: object, action: str, subject: str, detail: str = "") -> Iterator[None]:
    """Commits the enclosed change together with its entry, or neither."""
    with transaction.atomic():
        yield
        record(user, action, subject, detail)
