"""Denies by default: anonymous users reach only `login_not_required` views; viewers read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect, JsonResponse
from django.urls import is_valid_path, resolve, reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.models import ApiToken
from dashboard.services.access import tokens
from dashboard.views.permissions import is_operator

VIEWERS_MAY_POST = ("login", "logout", "check", "upload")  # these change nothing shared
API_METHODS = {  # every other route of the API only reads
    **dict.fromkeys(("acknowledge", "assign", "note", "silence", "end_silence"), ("POST",)),
    "silences": ("GET", "POST"),
}


class Scrapes(MiddlewareMixin):
    """Answers /metrics before the host and HTTPS checks, since Prometheus asks a pod's address.

    Those checks protect what a browser sends unasked, so a session and the demo still meet them.
    """

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        needs_no_token = settings.DEMO or settings.SESSION_COOKIE_NAME in request.COOKIES
        if request.path_info != "/metrics" or needs_no_token:
            return None
        request.user = AnonymousUser()
        return _refuse_program(request) or resolve(request.path_info).func(request)


class SignInRequired(LoginRequiredMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        if settings.DEMO and not request.user.is_authenticated:
            request.user = User(username="visitor", is_staff=True)
        if is_for_programs(request):
            return _refuse_program(request)
        if request.user.is_authenticated or is_valid_path(request.path_info):
            return None
        return redirect_to_login(request.get_full_path())  # the 404 page carries banners

    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        if is_for_programs(request):
            return None
        if request.user.is_authenticated and not (is_operator(request) or only_reads(request)):
            raise PermissionDenied
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]
    ) -> HttpResponseRedirect:
        if request.method != "POST":
            return redirect_to_login(request.get_full_path())
        if request.path_info != reverse("logout"):
            messages.warning(request, "You were signed out, so nothing was changed. Try again.")
        return redirect_to_login(page_of_form(request))


def page_of_form(request: HttpRequest) -> str:
    """The page that a form was sent from, or else the form's own address."""
    referrer = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(referrer, request.get_host())
    return referrer if ours else request.get_full_path()


def only_reads(request: HttpRequest) -> bool:
    route = request.resolver_match and request.resolver_match.view_name
    return request.method in ("GET", "HEAD") or route in VIEWERS_MAY_POST


def is_for_programs(request: HttpRequest) -> bool:
    return request.path_info == "/metrics" or request.path_info.startswith("/api/v1/")


def _refuse_program(request: HttpRequest) -> JsonResponse | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = tokens.accept(secret.strip()) if scheme.lower() == "bearer" else None
    if not (token or request.user.is_authenticated):
        detail = "Send a valid token as 'Authorization: Bearer TOKEN'. See `nodegap token add`."
        return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})
    if not (route := is_valid_path(request.path_info)):
        return JsonResponse({"detail": "No such route. /api/v1/ lists them."}, status=404)
    if request.method not in (methods := API_METHODS.get(route.url_name or "", ("GET",))):
        detail, allowed = f"This route takes {' or '.join(methods)}.", ", ".join(methods)
        return JsonResponse({"detail": detail}, status=405, headers={"Allow": allowed})
    # A session is not enough: the API has no CSRF check.
    if request.method != "GET" and not (token and token.scope == ApiToken.Scope.WRITE):
        detail = "This needs a token with the write scope: `nodegap token add NAME --scope write`."
        return JsonResponse({"detail": detail}, status=403)
    request.META["nodegap.token"] = token
    return None
