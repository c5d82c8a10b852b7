"""The demo: made-up AWS output that goes through the real readers, rules and store."""

from __future__ import annotations

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from dashboard.demo import story
from dashboard.demo.accounts import collect
from dashboard.demo.groups import SECOND, Clock
from dashboard.demo.script import Account
from dashboard.models import Scope, Source
from dashboard.services import sources
from dashboard.services.polling import storing

HOUR = timedelta(hours=1)


def build(now: datetime | None = None) -> None:
    """Fill an empty database with the story's past, up to now."""
    origin = (now or timezone.now()).replace(microsecond=0)
    with transaction.atomic():
        for account in story.ACCOUNTS:
            scope = sources.scope_for(account.name, account.region, Source.Kind.DEMO, account.id)
            Source.objects.filter(pk=scope.source_id).update(created_at=origin)
            for hour in _poll_hours(account):
                resumes = account.unobserved is not None and hour == account.unobserved[1]
                collection = collect(account, Clock(origin, hour))
                storing.store_collection(scope, collection, continuous=not resumes)


def advance(now: datetime | None = None) -> None:
    """Poll the made-up accounts that are due."""
    now = now or timezone.now()
    due = now - timedelta(seconds=settings.POLL_SECONDS)
    accounts = {account.name: account for account in story.ACCOUNTS}
    scopes = Scope.objects.filter(source__kind=Source.Kind.DEMO, polled_at__lte=due)
    for scope in scopes.filter(source__name__in=accounts).select_related("source"):
        origin = scope.source.created_at
        collection = collect(accounts[scope.source.name], Clock(origin, (now - origin) / HOUR))
        storing.store_collection(scope, collection, continuous=True)


def _poll_hours(account: Account) -> list[float]:
    """Only the moments at which something changes, so that the demo starts in seconds."""
    settle = max(settings.PENDING_SECONDS, settings.RECOVERY_SECONDS) / 3600 + 0.01
    hours = {-story.HISTORY_HOURS, 0, *(account.unobserved or ())}
    for group in account.groups:
        for before, turn in zip([None, *group.turns], group.turns, strict=False):
            hours.add(turn.hour + (SECOND if turn.failure else 0))
            if turn.failure or (before and before.failure) or not before:
                hours.add(turn.hour + settle)
    for slots in account.reservations:
        hours.update((slots.starts, slots.ends or 0))
    return sorted(hour for hour in hours if -story.HISTORY_HOURS <= hour <= 0)
