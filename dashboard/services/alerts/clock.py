"""Keeps alerts going after the clock has gone back."""

from __future__ import annotations

from datetime import datetime, timedelta

from dashboard.models import AlertClock, Channel, Delivery, Outage, Thread
from dashboard.services.clocks import TOLERANCE, bring_back


def note(clock: AlertClock, now: datetime) -> None:
    if clock.latest_at is None or now - clock.latest_at > TOLERANCE:
        clock.latest_at = now
        clock.save(update_fields=["latest_at"])


def catch_up(clock: AlertClock, now: datetime) -> None:
    """Whatever was scheduled by the earlier clock would wait until its time came round again."""
    if clock.latest_at is None or clock.latest_at - now <= TOLERANCE:
        return
    waiting = Delivery.objects.filter(state=Delivery.State.PENDING)
    bring_back(waiting, now, "due_at", "leased_until")
    bring_back(Channel.objects.all(), now, "paused_until")
    bring_back(Thread.objects.all(), now, "spoke_at", "reminded_at", "started_at")
    bring_back(Outage.objects.all(), now, "since", "noticed_at", "clear_since")
    bring_back(AlertClock.objects.all(), now, "latest_at", "heartbeat_at")
    if clock.digest_at - now > timedelta(days=1):  # a nearer one has been sent already
        clock.digest_at = now
        clock.save(update_fields=["digest_at"])
