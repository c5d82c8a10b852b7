"""Context processors for the banners at the top of every page."""

from __future__ import annotations

from django.http import HttpRequest
from django.utils import timezone

from dashboard.services.alerts import status


def failing_channels(request: HttpRequest) -> dict[str, object]:
    """Both are lazy, so that a page without the banners makes no query."""
    return {
        "failing_channels": status.failing_channels,
        "silenced": status.Silenced(timezone.now()),
    }
