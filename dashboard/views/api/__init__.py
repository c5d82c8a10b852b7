"""The JSON API, its reference page and the Prometheus metrics."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path
from django.utils import timezone
from prometheus_client import generate_latest

from dashboard.services.fleet.metrics import Metrics
from dashboard.views.api import reference
from dashboard.views.api.routes import api


def metrics(request: HttpRequest) -> HttpResponse:
    text = generate_latest(Metrics(timezone.now()))
    return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns: list[URLPattern | URLResolver] = [
    path("api/", reference.page, name="api-docs"),
    path("api/v1/", reference.index, name="api-index"),
    path("api/v1/", api.urls),
    path("metrics", metrics, name="metrics"),
]
