"""Incident reports, as downloads."""

from __future__ import annotations

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from capacity.reports.incident import FORMATS
from dashboard.models import Incident
from dashboard.services.incidents import reports


@require_safe
@never_cache
def report(request: HttpRequest, pk: int, format: str) -> HttpResponse:
    """Always a download, because the site's CSP would block the HTML report's styles."""
    if format not in FORMATS:
        raise Http404(f"A report's format is one of {', '.join(FORMATS)}.")
    incident = get_object_or_404(Incident.objects.select_related("scope__source"), pk=pk)
    redact = request.GET.get("redact", "0").lower() not in ("0", "false", "no")
    name = f"nodegap-incident-{pk}{'-redacted' if redact else ''}.{FORMATS[format].suffix}"
    return HttpResponse(
        reports.export(incident, format, redact=redact),
        content_type=FORMATS[format].media_type,
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


urlpatterns = [path("incidents/<int:pk>/report/<slug:format>/", report, name="incident-report")]
