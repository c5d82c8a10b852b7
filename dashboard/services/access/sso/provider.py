"""Speaks to the provider. mozilla-django-oidc runs the flow; discovery and two checks are ours."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import Any

import jwt
import requests
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.utils import import_from_settings

from dashboard.channels.http import url_problem
from dashboard.services.access.sso import people

ENDPOINTS = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}
# What a provider that is down, set up wrongly or lying can raise inside the library.
FAULTS = (requests.RequestException, jwt.PyJWTError, SuspiciousOperation, KeyError)


def option(name: str, *default: object) -> Any:
    """One of the library's settings, from the provider's own description where that has it."""
    if name in ENDPOINTS:
        return _description()[ENDPOINTS[name]]
    if name == "OIDC_TOKEN_USE_BASIC_AUTH":
        methods = _description().get("token_endpoint_auth_methods_supported")
        return not methods or "client_secret_basic" in methods
    return import_from_settings(name, *default)


def _description() -> dict[str, Any]:
    return _discover(settings.OIDC_ISSUER, int(time.monotonic() // 3600))


@lru_cache(maxsize=1)
def _discover(issuer: str, hour: int) -> dict[str, Any]:
    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    answer = requests.get(url, timeout=settings.OIDC_TIMEOUT)
    answer.raise_for_status()
    found = answer.json()
    if not isinstance(found, dict) or str(found.get("issuer")).rstrip("/") != issuer.rstrip("/"):
        raise SuspiciousOperation(f"{url} describes another issuer than NODEGAP_OIDC_ISSUER.")
    for key in ENDPOINTS.values():
        if problem := url_problem(str(found.get(key))):
            raise SuspiciousOperation(f"In {url}, {key} {problem}.")
    return found


class Backend(OIDCAuthenticationBackend):  # type: ignore[misc]
    get_settings = staticmethod(option)

    def __init__(self) -> None:
        """Asks the provider nothing, so that sessions and passwords work while it is down."""
        self.UserModel = User

    def authenticate(self, request: HttpRequest, *, nonce: str, code_verifier: str) -> Any:
        super().__init__()
        return super().authenticate(request, nonce=nonce, code_verifier=code_verifier)

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User:
        """The library has checked the signature, nonce and expiry, but not issuer or audience."""
        issuer, audience = _description()["issuer"], payload.get("aud")
        audiences = audience if isinstance(audience, list) else [audience]
        if payload.get("iss") != issuer or settings.OIDC_RP_CLIENT_ID not in audiences:
            raise SuspiciousOperation("The ID token is from another issuer, or for another client.")
        details = self.get_userinfo(access_token, id_token, payload)
        if not isinstance(details, dict) or details.get("sub") != payload["sub"]:
            raise SuspiciousOperation("The user info is about someone else than the ID token.")
        if details.get("email", payload.get("email")) != payload.get("email"):
            payload = payload | {"email_verified": False}  # for another address
        return people.admit(issuer, payload | details)
