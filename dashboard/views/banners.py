"""Context processors for the banners at the top of every page."""

from __future__ import annotations

from django.http import HttpRequest

from dashboard.services.alerts import status


def failing_channels(request: HttpRequest) -> dict[str, object]:
    """The function is passed uncalled, so that a page without the banner makes no query."""
    return {"failing_channels": status.failing_channels}
