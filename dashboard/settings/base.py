"""Storage, polling, templates and static files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import environ
from platformdirs import user_data_path

from dashboard.settings import environment

DEMO = environment.flag("NODEGAP_DEMO")  # set by `nodegap serve --demo`
DEBUG = False


def _data_dir() -> Path:
    path = Path(environment.text("NODEGAP_DATA_DIR") or user_data_path("nodegap")).expanduser()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        environment.refuse("NODEGAP_DATA_DIR", f"must be a folder: {path}: {error.strerror}")
    return path.resolve()


def _database() -> dict[str, Any]:
    url = environment.url("DATABASE_URL", ("postgres", "postgresql", "sqlite"))
    database: dict[str, Any] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / ("demo.sqlite3" if DEMO else "nodegap.sqlite3"),
    }
    if url and not DEMO:
        database = environ.Env.db_url_config(url)
    options = database.get("OPTIONS", {})
    if "sqlite" in database["ENGINE"]:
        # IMMEDIATE makes writers queue. Otherwise one that began by reading fails at once.
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"
        pragmas += f"; PRAGMA mmap_size={256 * 2**20}"  # each request starts with an empty cache
        defaults = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas}
        return database | {"OPTIONS": defaults | options}
    return database | {
        "OPTIONS": {"connect_timeout": 10} | options,
        "CONN_MAX_AGE": 60,
        "CONN_HEALTH_CHECKS": True,
    }


DATA_DIR = _data_dir()
DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

POLL_SECONDS = environment.number("NODEGAP_POLL_SECONDS", 60, least=1)
PENDING_SECONDS = environment.number("NODEGAP_PENDING_SECONDS", 120)
RECOVERY_SECONDS = environment.number("NODEGAP_RECOVERY_SECONDS", 300)
RETENTION_DAYS = environment.number("NODEGAP_RETENTION_DAYS", 90, least=1, most=36_500)
POLL_CONCURRENCY = environment.number("NODEGAP_POLL_CONCURRENCY", 8, least=1, most=256)
LEASE_SECONDS = environment.number("NODEGAP_LEASE_SECONDS", 30, least=2, most=120)

REDIS_URL = environment.url("REDIS_URL", ("redis", "rediss"))

INSTALLED_APPS = [
    "dashboard",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "axes",
    "ninja",
]
ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

_PACKAGE = Path(__file__).resolve().parents[1]
ASSETS_DIR = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.views.permissions.roles",
                "dashboard.views.banners.failing_channels",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "dashboard.static_finders.PlotlyFinder",
]
WHITENOISE_USE_FINDERS = True  # so that no installation needs collectstatic

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    # Libraries stay at WARNING: below it they log whole requests, with their secrets.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "botocore": {"level": "ERROR"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
