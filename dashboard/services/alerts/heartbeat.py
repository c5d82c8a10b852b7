"""Pings a URL while polls succeed, so that a monitor notices when nodegap itself stops."""

from __future__ import annotations

import logging
from datetime import datetime

from django.conf import settings

from dashboard.channels.http import request
from dashboard.channels.transport import DeliveryError
from dashboard.models import AlertClock, Scope
from dashboard.services.alerts.source_health import fault_of, polled_scopes

log = logging.getLogger(__name__)


def beat(now: datetime) -> None:
    """Ping once every source has had a complete poll since the last ping."""
    if not settings.HEARTBEAT_URL:
        return
    scopes = [scope for scope in polled_scopes() if not _never_read_member(scope)]
    times = [scope.polled_at for scope in scopes if scope.polled_at and not fault_of(scope, now)]
    if all(scope.is_listing for scope in scopes) or len(times) < len(scopes):
        return
    if AlertClock.objects.exclude(heartbeat_at__gte=min(times)).update(heartbeat_at=now):
        if error := _ping():
            log.warning("The heartbeat failed. %s", error)
        AlertClock.objects.update(heartbeat_error=error)


def _never_read_member(scope: Scope) -> bool:
    """An account may join an Organization without the role. That does not mean nodegap is down."""
    return bool(scope.source.organization_id) and scope.whole_at is None


def _ping() -> str:
    try:
        status = request(settings.HEARTBEAT_URL).status
    except DeliveryError as error:
        return str(error)
    return "" if 200 <= status < 300 else f"The heartbeat URL answered HTTP {status}."
