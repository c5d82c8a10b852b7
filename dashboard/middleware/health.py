"""Answers probes first, since they come over plain HTTP and name no allowed host."""

from __future__ import annotations

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from dashboard.services.maintenance import health

PROBES = {"/healthz": lambda: "", "/readyz": health.why_not_ready}


class HealthChecks(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        probe = PROBES.get(request.path_info.removesuffix("/"))
        if probe is None or request.method not in ("GET", "HEAD"):
            return None
        problem = probe()
        return HttpResponse(
            f"{problem or 'ok'}\n", status=503 if problem else 200, content_type="text/plain"
        )
