"""Celery tasks. Each is safe to lose or to run twice, because the database holds the schedule."""

from __future__ import annotations

from celery import shared_task
from django.conf import settings
from django.utils import timezone

from dashboard.services.maintenance import retention
from dashboard.services.polling import claims, poller, scheduler


@shared_task
def dispatch() -> None:
    for scope_id in claims.reserve_due(timezone.now()):
        poll.apply_async((scope_id,), expires=10 * settings.LEASE_SECONDS)


@shared_task(time_limit=claims.LONGEST_HOLD_SECONDS)
def poll(scope_id: int) -> None:
    poller.poll(scope_id)


@shared_task
def send_alerts() -> None:
    scheduler.send_alerts()


@shared_task
def prune() -> None:
    retention.prune(timezone.now())
