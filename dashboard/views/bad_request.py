"""The page for a request that Django refuses before any view runs."""

from __future__ import annotations

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.template.loader import render_to_string


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Rendered without the request, whose host or body cannot be read."""
    context = {
        "wrong_host": isinstance(exception, DisallowedHost),
        "too_long": isinstance(exception, RequestDataTooBig),
        "too_many_files": isinstance(exception, TooManyFilesSent),
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
    }
    return HttpResponseBadRequest(render_to_string("400.html", context))
