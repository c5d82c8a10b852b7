"""Every route. Views that bring their own routes are included at the end."""

from django.urls import URLPattern, URLResolver, path

from dashboard.views import access, alerts, api, overview, reports, reservations, sources

urlpatterns: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="overview"),
    *access.urlpatterns,
    *alerts.urlpatterns,
    *api.urlpatterns,
    *reports.urlpatterns,
    *reservations.urlpatterns,
    *sources.urlpatterns,
]
