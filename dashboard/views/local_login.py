"""Signs in whoever opens the link that `nodegap serve` printed."""

from __future__ import annotations

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import redirect
from django.urls import path

from dashboard.services import local_login


@login_not_required
def local_sign_in(request: HttpRequest) -> HttpResponse:
    host, _ = split_domain_port(request.get_host())
    peer = request.META.get("REMOTE_ADDR", "")
    if user := local_login.user_for(request.GET.get("token", ""), peer, host):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        raise PermissionDenied("This link has expired. Restart nodegap serve for a new one.")
    return redirect("overview")


urlpatterns = [path(local_login.PATH.lstrip("/"), local_sign_in, name="local-sign-in")]
