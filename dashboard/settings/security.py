"""The secret key, hosts, HTTPS and sign-in."""

from __future__ import annotations

import os
import secrets
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from dashboard.channels.http import is_loopback
from dashboard.settings import environment
from dashboard.settings.base import DATA_DIR, DEMO
from dashboard.settings.sso import OIDC_ISSUER

_KEY_FILE = DATA_DIR / "secret-key"


def _generated_key() -> str:
    path = _KEY_FILE
    try:
        if not path.exists():
            # Linked into place whole, so processes that start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=DATA_DIR) as draft:
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                with suppress(FileExistsError):
                    path.hardlink_to(Path(draft.name))
        return path.read_text().strip()
    except OSError as error:
        environment.refuse("NODEGAP_DATA_DIR", f"must be writable: {path}: {error.strerror}")


def _hosts() -> list[str]:
    hosts = environment.words("NODEGAP_ALLOWED_HOSTS")
    for host in hosts:
        if "/" in host or ":" in host.rpartition("]")[2]:
            environment.refuse(
                "NODEGAP_ALLOWED_HOSTS", "lists host names, without a scheme or a port"
            )
    return hosts + (["localhost", "127.0.0.1", "[::1]"] if DEMO or not hosts else [])


def _uses_https() -> bool:
    """From the base URL's scheme. Without a base URL, any non-loopback host means HTTPS."""
    if base_url := environment.text("NODEGAP_BASE_URL"):
        return base_url.startswith("https://")
    return not all(is_loopback(host.strip("[]")) for host in ALLOWED_HOSTS)


SECRET_KEY = environment.text("NODEGAP_SECRET_KEY") or _generated_key()
SECRET_KEY_ORIGIN = (
    "NODEGAP_SECRET_KEY" if environment.text("NODEGAP_SECRET_KEY") else f"the key in {_KEY_FILE}"
)
# These only decrypt. The generated key is one, for whoever sets a key of their own later.
OLD_SECRET_KEYS = [
    *filter(None, [environment.text("NODEGAP_OLD_SECRET_KEY")]),
    *([_generated_key()] if os.access(_KEY_FILE, os.R_OK) else []),
]
ALLOWED_HOSTS = _hosts()

HTTPS = not DEMO and _uses_https()
PROXIES = environment.number("NODEGAP_PROXIES", int(HTTPS), most=10)
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PROXIES else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
SECURE_HSTS_SECONDS = 180 * 86400 if HTTPS else 0  # too short to be put on a preload list

SESSION_COOKIE_NAME = "nodegap_session"  # cookies ignore ports, and localhost is shared
SESSION_COOKIE_AGE = 14 * 86400
CSRF_COOKIE_HTTPONLY = True

MIDDLEWARE = [
    "dashboard.middleware.headers.SecurityHeaders",
    "dashboard.middleware.health.HealthChecks",
    "dashboard.middleware.sign_in.Scrapes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.middleware.sign_in.SignInRequired",
    "dashboard.middleware.forms.ActOnce",
    "dashboard.middleware.forms.NoDeadEnds",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    *(["dashboard.services.access.sso.provider.Backend"] if OIDC_ISSUER else []),
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "/sign-in/"
LOGIN_REDIRECT_URL = "/"

_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
]

# By name and address together: a stranger must not be able to lock out whoever is on call.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = "dashboard.services.access.sign_in_limits.failure_limit"
AXES_CLIENT_IP_CALLABLE = "dashboard.services.access.sign_in_limits.client_address"
AXES_WHITELIST_CALLABLE = "dashboard.services.access.sign_in_limits.is_single_sign_on"
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "access/locked_out.html"
