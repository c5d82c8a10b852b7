from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def copy_tags(apps: Any, editor: Any) -> None:
    """A reservation that has ended is never polled again. The owner's view of it comes last."""
    alias = editor.connection.alias
    views = apps.get_model("dashboard", "Reservation").objects.using(alias).order_by("-shared")
    bookings = apps.get_model("dashboard", "Booking").objects.using(alias)
    for aws_id, detail in list(views.values_list("aws_id", "detail")):
        if tags := detail.get("tags"):
            bookings.filter(aws_id=aws_id).update(tags=tags, tag_keys="\n".join(sorted(tags)))


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0009_submissions_and_types"),
    ]

    operations = [
        migrations.AddField(
            model_name="booking",
            name="pool_shares",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="booking",
            name="pool_tags",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="booking",
            name="tag_keys",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="booking",
            name="tags",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="ledgermonth",
            name="days",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="ledgermonth",
            name="pool_seconds",
            field=models.JSONField(default=dict),
        ),
        migrations.CreateModel(
            name="LedgerStretch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(db_index=True)),
                ("list_price", models.FloatField(default=0)),
                ("shares", models.JSONField()),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stretches",
                        to="dashboard.booking",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FleetDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("nodes", models.JSONField()),
                ("gpus", models.JSONField()),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="days",
                        to="dashboard.scope",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("scope", "start"), name="one_fleet_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="LaunchCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("period", models.IntegerField(db_index=True)),
                ("instance_type", models.CharField(blank=True, max_length=100)),
                ("zone_id", models.CharField(blank=True, max_length=100)),
                ("spot", models.BooleanField()),
                ("launched", models.IntegerField(default=0)),
                ("reserved", models.IntegerField(default=0)),
                ("no_capacity", models.IntegerField(default=0)),
                ("other_failures", models.IntegerField(default=0)),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="launch_counts",
                        to="dashboard.scope",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("scope", "period", "instance_type", "zone_id", "spot"),
                        name="one_launch_count",
                    )
                ],
            },
        ),
        migrations.RunPython(copy_tags, migrations.RunPython.noop),
    ]
