"""Every route. Views that bring their own routes are included at the end."""

from django.urls import URLPattern, URLResolver, path

from dashboard.views import (
    access,
    alerts,
    api,
    bad_request,
    checks,
    coverage,
    explain,
    incidents,
    launches,
    overview,
    pools,
    preflight,
    reports,
    reservations,
    sign_in,
    sources,
)

handler400 = bad_request.bad_request
urlpatterns: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="overview"),
    path("first-source/", overview.accept_offer, name="first-source"),
    path("findings/", overview.findings, name="findings"),
    path("incidents/", incidents.incident_list, name="incidents"),
    path("incidents/<int:pk>/", incidents.incident, name="incident"),
    path("pools/<int:pk>/", pools.pool, name="pool"),
    path("pools/<int:pk>/intended/", pools.set_intended, name="pool-intended"),
    path("pools/<int:pk>/preflight/", preflight.preflight, name="pool-preflight"),
    path("launches/", launches.launches, name="launches"),
    path("explain/", explain.explain, name="explain"),
    path("check/", checks.check, name="check"),
    path("upload/", checks.upload, name="upload"),
    *access.urlpatterns,
    *alerts.urlpatterns,
    *api.urlpatterns,
    *coverage.urlpatterns,
    *reports.urlpatterns,
    *reservations.urlpatterns,
    *sign_in.urlpatterns,
    *sources.urlpatterns,
]
