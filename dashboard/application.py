"""The WSGI application, as both gunicorn and `nodegap serve` run it."""

from __future__ import annotations

import gc
from importlib import import_module

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.wsgi import get_wsgi_application


def load() -> WSGIHandler:
    application = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)
    # A full collection would otherwise walk every imported object in the middle of some request.
    gc.collect()
    gc.freeze()
    return application
