from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard import encryption
from dashboard.channels import kind_choices


def overwrite_what_is_deleted(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Or SQLite would leave the plain secrets in the file's free pages."""
    if editor.connection.vendor == "sqlite":
        editor.execute("PRAGMA secure_delete = ON")


def encrypt_secrets(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for channel in apps.get_model("dashboard", "Channel").objects.using(editor.connection.alias):
        channel.encrypted_secret = encryption.encrypt(channel.encrypted_secret)
        channel.save(update_fields=["encrypted_secret"])


def list_who_was_reached(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """The column listed the recipients who lacked a message. It now lists those who have it."""
    rows = apps.get_model("dashboard", "Delivery").objects.using(editor.connection.alias)
    for row in list(rows.exclude(reached=[]).select_related("channel")):
        channel = row.channel
        everyone = settings.ALERT_EMAILS if channel.from_settings else channel.address.split(",")
        row.reached = [x for x in map(str.strip, everyone) if x not in row.reached]
        row.save(update_fields=["reached"])


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0007_launch_price")]

    operations = [
        migrations.RunPython(overwrite_what_is_deleted),
        migrations.RenameField("channel", "secret", "encrypted_secret"),
        migrations.RenameField("delivery", "owed", "reached"),
        migrations.AlterField(
            "channel", "kind", models.CharField(choices=kind_choices, max_length=20)
        ),
        migrations.AddField("channel", "encrypted_signing_secret", models.TextField(blank=True)),
        migrations.AddField("channel", "audience", models.JSONField(null=True)),
        migrations.AddField("channel", "min_usd_per_hour", models.FloatField(null=True)),
        migrations.AddField("channel", "min_nodes_missing", models.PositiveIntegerField(null=True)),
        migrations.AddField("channel", "partly_delivered", models.BooleanField(default=False)),
        migrations.AddField("thread", "key", models.TextField(blank=True)),
        migrations.AddField(
            "apitoken",
            "scope",
            models.CharField(
                choices=[("read", "Read only"), ("write", "Read, and respond to incidents")],
                default="read",
                max_length=10,
            ),
        ),
        migrations.AddField(
            "incident", "owner", models.CharField(blank=True, db_default="", max_length=254)
        ),
        migrations.AddField(
            "incidentevent",
            "to_announce",
            models.BooleanField(db_default=False, db_index=True, default=False),
        ),
        migrations.AlterField(
            "incidentevent",
            "kind",
            models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("cause-changed", "Cause Changed"),
                    ("gap-grew", "Gap Grew"),
                    ("frozen", "Frozen"),
                    ("resumed", "Resumed"),
                    ("reopened", "Reopened"),
                    ("resolved", "Resolved"),
                    ("acknowledged", "Acknowledged"),
                    ("assigned", "Owner changed"),
                    ("silenced", "Silenced"),
                    ("note", "Note"),
                    ("changed", "Changed"),
                    ("fix-worked", "Fix Worked"),
                    ("fix-failed", "Fix did not help"),
                ],
                max_length=20,
            ),
        ),
        migrations.RunPython(encrypt_secrets),
        migrations.RunPython(list_who_was_reached),
    ]
