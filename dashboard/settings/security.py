"""Sign-in, hosts and the secret key."""

from __future__ import annotations

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from dashboard.settings import environment
from dashboard.settings.base import DATA_DIR, DEMO


def _generated_key() -> str:
    path = DATA_DIR / "secret-key"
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


SECRET_KEY = environment.text("NODEGAP_SECRET_KEY") or _generated_key()
ALLOWED_HOSTS = environment.words("NODEGAP_ALLOWED_HOSTS") or ["localhost", "127.0.0.1", "[::1]"]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    *([] if DEMO else ["django.contrib.auth.middleware.LoginRequiredMiddleware"]),
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
LOGIN_URL = "/sign-in/"
