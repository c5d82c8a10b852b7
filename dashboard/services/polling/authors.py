"""Adds authors to recorded changes. CloudTrail is minutes late, so later polls ask again."""

from __future__ import annotations

from datetime import datetime, timedelta

from capacity.collect.aws import authors
from capacity.core.coverage import NOT_READ, ResourceType, Status
from dashboard.models import Scope, SettingChange

ASK_AFTER = tuple(timedelta(minutes=minutes) for minutes in (3, 6, 12, 20))
MOST_CHANGES = 200  # in one poll


def look_up(scope: Scope, now: datetime) -> None:
    """Call it outside any transaction."""
    changes = list(scope.changes.filter(author_due_at__lte=now).order_by("-at")[:MOST_CHANGES])
    if not changes:
        return
    questions = {row: authors.Question(row.core, tuple(row.aws_names)) for row in changes}
    answers = dict.fromkeys(questions.values(), "")
    # Each denied call is logged, and may raise a security alarm.
    status = scope.coverage.get(ResourceType.LAUNCH_EVENTS, NOT_READ).status
    if status in (Status.OK, Status.PARTIAL):
        answers = authors.find(scope.source.access, scope.region, list(answers))
    for row, question in questions.items():
        if question in answers:
            _note(row, answers[question][:254], now)


def _note(change: SettingChange, author: str, now: datetime) -> None:
    later = (change.at + wait for wait in ASK_AFTER if change.at + wait > now)
    # A later poll may have folded another change into the row.
    row = SettingChange.objects.filter(pk=change.pk, at=change.at)
    row.update(author=author or change.author, author_due_at=None if author else next(later, None))
    if author:
        change.events.filter(at=change.at).update(author=author)
