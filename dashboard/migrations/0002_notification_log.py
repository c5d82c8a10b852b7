"""Renames Mention and the source health messages, and keeps single sign-on sessions signed in."""

from typing import Any

from django.contrib.auth import BACKEND_SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import migrations, models

OLD_BACKEND = "dashboard.services.sso.provider.Backend"
NEW_BACKEND = "dashboard.services.access.sso.provider.Backend"


def rename_stored_names(apps: Any, editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model(model).objects.using(editor.connection.alias)

    rows("dashboard.Thread").filter(cause="lost sight").update(cause="source unreadable")
    rows("dashboard.Delivery").filter(kind="sight-lost").update(kind="source-unreadable")
    rows("dashboard.Delivery").filter(kind="sight-back").update(kind="source-readable")
    store = SessionStore()
    for session in rows("sessions.Session").all():
        data = store.decode(session.session_data)
        if data.get(BACKEND_SESSION_KEY) == OLD_BACKEND:
            session.session_data = store.encode(data | {BACKEND_SESSION_KEY: NEW_BACKEND})
            session.save()


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0001_initial"), ("sessions", "0001_initial")]

    operations = [
        migrations.RenameModel("Mention", "NotificationLog"),
        migrations.AlterField(
            "notificationlog",
            "thread",
            models.ForeignKey("dashboard.thread", models.CASCADE, related_name="log_entries"),
        ),
        migrations.AlterField(
            "notificationlog",
            "incident",
            models.ForeignKey("dashboard.incident", models.CASCADE, related_name="log_entries"),
        ),
        migrations.RunPython(rename_stored_names),
    ]
