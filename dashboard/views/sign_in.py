"""The three ways in: a password, single sign-on, and the link that `nodegap serve` prints."""

from __future__ import annotations

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_GET
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from dashboard.services.access import local_login
from dashboard.services.access.sso import people, provider

SSO_SESSION = timedelta(hours=12)  # the provider is asked about a person only when they sign in

log = logging.getLogger(__name__)


class PasswordForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "The name or the password is wrong."
    }


class SignIn(LoginView):
    template_name = "access/sign_in.html"
    authentication_form = PasswordForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {
            "sso": bool(settings.OIDC_ISSUER),
            "passwords": User.objects.exclude(password__startswith="!").exists(),
            "local": local_login.is_local(self.request),
        }

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        self.request.session.clear_expired()
        return super().form_valid(form)


@login_not_required
@require_GET
def local_sign_in(request: HttpRequest) -> HttpResponse:
    if not local_login.is_local(request):
        problem = "That link works only on the machine where nodegap runs."
    elif user := local_login.user_for(request.GET.get("token", "")):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    else:
        problem = "That link has expired. Restart nodegap serve for a new one."
    return redirect("overview") if request.user.is_authenticated else _turn_back(request, problem)


class SsoStart(OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(provider.option)


class SsoCallback(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    def login_success(self) -> Any:
        response = super().login_success()
        self.request.session.set_expiry(SSO_SESSION)
        self.request.session.clear_expired()
        return response

    def login_failure(self) -> None:
        answer = self.request.GET.get("error", "")[:100]
        raise SuspiciousOperation(f"The provider answered {answer!r}." if answer else "Refused.")


def _sso_step(view: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    """Whatever goes wrong leads back to the sign-in page, with a reason."""

    @login_not_required
    @wraps(view)
    def step(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            return _turn_back(request, "Single sign-on is not set up here.")
        try:
            return view(request)
        except people.NotAdmitted as refusal:
            return _turn_back(request, str(refusal))
        except provider.FAULTS as error:
            log.warning("Single sign-on failed: %r", error)
            return _turn_back(request, "Single sign-on failed. The server's log says why.")

    return step


def _turn_back(request: HttpRequest, problem: str) -> HttpResponse:
    messages.error(request, problem)
    return redirect("login")


urlpatterns = [
    path("sign-in/", SignIn.as_view(), name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path(local_login.PATH.lstrip("/"), local_sign_in, name="local-sign-in"),
    path("sso/start/", _sso_step(SsoStart.as_view()), name="sso-start"),
    path("sso/callback/", _sso_step(SsoCallback.as_view()), name="sso-callback"),
]
