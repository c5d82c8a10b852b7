"""A session names its sign-in backend by dotted path, so moving the backend needs a migration."""

from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.contrib.auth import BACKEND_SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.utils.module_loading import import_string

from dashboard.services.access.sso.provider import Backend


def test_a_single_sign_on_session_of_the_first_release_still_finds_its_backend(db):
    session = SessionStore()
    session.update({BACKEND_SESSION_KEY: "dashboard.services.sso.provider.Backend", "other": 1})
    session.create()

    migration = import_module("dashboard.migrations.0002_notification_log")
    migration.rename_stored_names(apps, SimpleNamespace(connection=connection))

    migrated = SessionStore(session.session_key)
    assert import_string(migrated[BACKEND_SESSION_KEY]) is Backend
    assert migrated["other"] == 1
