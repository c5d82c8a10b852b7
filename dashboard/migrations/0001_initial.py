import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AlertClock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest_at", models.DateTimeField()),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("heartbeat_error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField(unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                ("used_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("author", models.TextField()),
                ("action", models.TextField()),
                ("subject", models.TextField()),
                ("detail", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested", models.IntegerField(null=True)),
                ("obtained", models.IntegerField(null=True)),
                ("reserved", models.IntegerField(null=True)),
                ("ready", models.IntegerField(null=True)),
                ("subject", models.TextField()),
                ("account_id", models.CharField(blank=True, max_length=32)),
                ("region", models.CharField(blank=True, max_length=40)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("resolved", "Resolved")],
                        db_index=True,
                        default="open",
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("opened_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("checked_at", models.DateTimeField()),
                ("frozen_since", models.DateTimeField(null=True)),
                ("clear_since", models.DateTimeField(null=True)),
                ("clear_seconds", models.FloatField(default=0)),
                ("likely_ending", models.CharField(blank=True, max_length=20)),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("recovered", "recovered"),
                            ("request-lowered", "request lowered"),
                            ("resource-deleted", "resource deleted"),
                            ("unwatched", "source removed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.CharField(blank=True, max_length=254)),
                ("rule", models.CharField(max_length=60)),
                ("confidence", models.CharField(max_length=10)),
                ("summary", models.TextField()),
                ("shared_cause", models.TextField(blank=True)),
                ("usd_per_hour", models.FloatField(null=True)),
                ("idle_slots", models.IntegerField(default=0)),
                ("reservation_aws_id", models.TextField(blank=True)),
                ("unit", models.CharField(default="instances", max_length=20)),
                ("instance_type", models.TextField(blank=True)),
                ("in_reservation", models.IntegerField(null=True)),
                ("gpus_per_node", models.IntegerField(default=0)),
                ("nodes_missing", models.IntegerField(default=0)),
                ("announced_gap", models.IntegerField(default=0)),
                ("tags", models.JSONField(default=dict)),
                ("evidence", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="OwnRate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=100, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("hourly", "Dollars per instance-hour"),
                            ("fee", "Whole fee of a Capacity Block"),
                        ],
                        default="hourly",
                        max_length=10,
                    ),
                ),
                ("usd", models.DecimalField(decimal_places=5, max_digits=15)),
                ("set_by", models.CharField(blank=True, max_length=254)),
                ("set_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "ordering": ["subject"],
            },
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested", models.IntegerField(null=True)),
                ("obtained", models.IntegerField(null=True)),
                ("reserved", models.IntegerField(null=True)),
                ("ready", models.IntegerField(null=True)),
                ("name", models.TextField()),
                ("kind", models.CharField(max_length=30)),
                ("group_name", models.TextField(blank=True)),
                ("unit", models.CharField(default="instances", max_length=20)),
                ("instance_type", models.TextField(blank=True)),
                ("in_reservation", models.IntegerField(null=True)),
                ("gpus_per_node", models.IntegerField(default=0)),
                ("nodes_missing", models.IntegerField(default=0)),
                ("gpus_missing", models.IntegerField(default=0)),
                ("health", models.CharField(default="unknown", max_length=10)),
                ("rank", models.SmallIntegerField(default=0)),
                ("rule", models.CharField(blank=True, max_length=60)),
                ("summary", models.TextField(blank=True)),
                ("usd_per_hour", models.FloatField(null=True)),
                ("reservation_ids", models.JSONField(default=list)),
                ("tags", models.JSONField(default=dict)),
                ("intended", models.IntegerField(null=True)),
                ("gap_since", models.DateTimeField(null=True)),
                ("first_seen_at", models.DateTimeField()),
                ("missing_since", models.DateTimeField(null=True)),
                ("gone_at", models.DateTimeField(null=True)),
                ("digest", models.CharField(blank=True, max_length=32)),
                ("not_checked_json", models.JSONField(default=list)),
                ("detail", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Scope",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("region", models.CharField(max_length=40)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_at", models.DateTimeField(null=True)),
                ("next_poll_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("queued_until", models.DateTimeField(null=True)),
                ("lease_token", models.CharField(blank=True, max_length=32)),
                ("lease_until", models.DateTimeField(null=True)),
                ("polled_at", models.DateTimeField(null=True)),
                ("observed_at", models.DateTimeField(null=True)),
                ("whole_at", models.DateTimeField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[("whole", "Whole"), ("partial", "Partial"), ("failed", "Failed")],
                        max_length=10,
                    ),
                ),
                ("problem", models.TextField(blank=True)),
                ("coverage_json", models.JSONField(default=dict)),
                ("not_checked_json", models.JSONField(default=list)),
                ("pending", models.JSONField(default=dict)),
                ("reconstructed", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("aws", "Aws"), ("import", "Import"), ("demo", "Demo")],
                        default="aws",
                        max_length=10,
                    ),
                ),
                ("profile", models.CharField(blank=True, max_length=200)),
                ("role_arn", models.CharField(blank=True, max_length=2048)),
                ("external_id", models.CharField(blank=True, max_length=1224)),
                ("account_id", models.CharField(blank=True, max_length=32)),
                ("kubernetes", models.BooleanField(default=False)),
                ("kubeconfig", models.CharField(blank=True, max_length=1024)),
                ("ray_url", models.CharField(blank=True, max_length=1024)),
                ("ray_config", models.CharField(blank=True, max_length=1024)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removed_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sources", models.CharField(blank=True, max_length=500)),
                ("pools", models.CharField(blank=True, max_length=500)),
                ("tag", models.CharField(blank=True, max_length=400)),
                ("name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("email", "Email"),
                            ("slack-webhook", "Slack webhook"),
                            ("slack-bot", "Slack bot"),
                        ],
                        max_length=20,
                    ),
                ),
                ("from_settings", models.BooleanField(default=False)),
                ("address", models.TextField(blank=True)),
                ("secret", models.TextField(blank=True)),
                ("digest", models.BooleanField(default=True)),
                ("paused_until", models.DateTimeField(null=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["-from_settings", "name"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("name", "from_settings"), name="one_channel_per_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="IncidentEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested", models.IntegerField(null=True)),
                ("obtained", models.IntegerField(null=True)),
                ("reserved", models.IntegerField(null=True)),
                ("ready", models.IntegerField(null=True)),
                ("at", models.DateTimeField()),
                (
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
                            ("silenced", "Silenced"),
                            ("note", "Note"),
                        ],
                        max_length=20,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("author", models.CharField(blank=True, max_length=254)),
                ("rule", models.CharField(blank=True, max_length=60)),
                ("usd_per_hour", models.FloatField(null=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="dashboard.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["at", "id"],
            },
        ),
        migrations.CreateModel(
            name="IncidentStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested", models.IntegerField(null=True)),
                ("obtained", models.IntegerField(null=True)),
                ("reserved", models.IntegerField(null=True)),
                ("ready", models.IntegerField(null=True)),
                ("at", models.DateTimeField()),
                ("observed", models.BooleanField(default=True)),
                ("reconstructed", models.BooleanField(default=False)),
                ("nodes_missing", models.IntegerField(default=0)),
                ("idle_slots", models.IntegerField(default=0)),
                ("usd_per_hour", models.FloatField(null=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="dashboard.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["at", "id"],
            },
        ),
        migrations.AddField(
            model_name="incident",
            name="pool",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="incidents",
                to="dashboard.pool",
            ),
        ),
        migrations.CreateModel(
            name="ScopeData",
            fields=[
                (
                    "scope",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="data",
                        serialize=False,
                        to="dashboard.scope",
                    ),
                ),
                ("cache", models.BinaryField(default=b"")),
                ("documents", models.BinaryField(default=b"")),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aws_id", models.CharField(db_index=True, max_length=100)),
                ("arn", models.TextField(blank=True)),
                ("owner", models.CharField(blank=True, max_length=32)),
                ("shared", models.BooleanField(default=False)),
                ("instance_type", models.TextField(blank=True)),
                ("zone", models.TextField(blank=True)),
                ("zone_id", models.TextField(blank=True)),
                ("state", models.TextField()),
                ("is_block", models.BooleanField(default=False)),
                ("total", models.IntegerField()),
                ("used", models.IntegerField()),
                ("free", models.IntegerField()),
                ("gpus_per_node", models.IntegerField(default=0)),
                ("starts_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(null=True)),
                ("rate_json", models.JSONField(null=True)),
                ("holders", models.JSONField(default=dict)),
                ("standby", models.BooleanField(default=False)),
                ("first_seen_at", models.DateTimeField()),
                ("missing_since", models.DateTimeField(null=True)),
                ("gone_at", models.DateTimeField(null=True)),
                ("digest", models.CharField(blank=True, max_length=32)),
                ("detail", models.JSONField(default=dict)),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reservations",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RecentLaunch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("instance_type", models.CharField(max_length=100)),
                ("zone_id", models.CharField(max_length=100)),
                ("zone", models.TextField(blank=True)),
                ("spot", models.BooleanField(default=False)),
                ("at", models.DateTimeField()),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="launches",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Readiness",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aws_id", models.CharField(db_index=True, max_length=100)),
                ("detail", models.JSONField(default=dict)),
                ("failing", models.JSONField(default=list)),
                ("turned_at", models.DateTimeField(null=True)),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checklists",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="pool",
            name="scope",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pools",
                to="dashboard.scope",
            ),
        ),
        migrations.CreateModel(
            name="PollRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("seconds", models.FloatField(default=0)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("whole", "Whole"), ("partial", "Partial"), ("failed", "Failed")],
                        max_length=10,
                    ),
                ),
                ("problem", models.TextField(blank=True)),
                ("statuses", models.JSONField(default=dict)),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ObservedSpan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "of",
                    models.CharField(
                        choices=[("pools", "Pools"), ("reservations", "Reservations")],
                        max_length=12,
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spans",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="incident",
            name="scope",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="incidents",
                to="dashboard.scope",
            ),
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.TextField(db_index=True)),
                ("rule", models.CharField(max_length=60)),
                ("position", models.IntegerField(default=0)),
                ("severity", models.CharField(db_index=True, max_length=10)),
                ("summary", models.TextField()),
                ("usd_per_hour", models.FloatField(null=True)),
                ("reservation_aws_id", models.TextField(blank=True)),
                ("idle_slots", models.IntegerField(default=0)),
                ("first_seen_at", models.DateTimeField()),
                ("unconfirmed_since", models.DateTimeField(null=True)),
                ("digest", models.CharField(blank=True, max_length=32)),
                ("detail", models.JSONField(default=dict)),
                (
                    "scope",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aws_id", models.CharField(max_length=100, unique=True)),
                ("shared", models.BooleanField(default=False)),
                ("account_id", models.CharField(blank=True, max_length=32)),
                ("region", models.CharField(blank=True, max_length=40)),
                ("instance_type", models.TextField(blank=True)),
                ("gpus_per_node", models.IntegerField(default=0)),
                ("is_block", models.BooleanField(default=False)),
                ("list_price", models.FloatField(default=0)),
                ("list_source", models.TextField(blank=True)),
                ("state", models.TextField()),
                ("size", models.IntegerField(default=0)),
                ("shares", models.JSONField(default=dict)),
                ("starts_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(null=True)),
                ("opened_at", models.DateTimeField()),
                ("since", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                (
                    "keeper",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="bookings",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aws_id", models.CharField(max_length=100)),
                ("group", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("status", models.TextField()),
                ("is_launch", models.BooleanField()),
                ("is_failed_launch", models.BooleanField()),
                ("description", models.TextField(blank=True)),
                ("cause", models.TextField(blank=True)),
                ("message", models.TextField(blank=True)),
                ("zone", models.TextField(blank=True)),
                (
                    "scope",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="activities",
                        to="dashboard.scope",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sources", models.CharField(blank=True, max_length=500)),
                ("pools", models.CharField(blank=True, max_length=500)),
                ("tag", models.CharField(blank=True, max_length=400)),
                ("reason", models.CharField(max_length=500)),
                ("created_by", models.CharField(max_length=254)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="dashboard.incident",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="scope",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="scopes",
                to="dashboard.source",
            ),
        ),
        migrations.CreateModel(
            name="Outage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("noticed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("clear_since", models.DateTimeField(null=True)),
                ("told", models.JSONField(default=dict)),
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outage",
                        to="dashboard.source",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SsoIdentity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sso",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cause", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("spoke_at", models.DateTimeField()),
                ("reminded_at", models.DateTimeField()),
                ("reply_to", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to="dashboard.channel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mention",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("told", models.JSONField()),
                ("ended", models.BooleanField(db_index=True, default=False)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mentions",
                        to="dashboard.incident",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mentions",
                        to="dashboard.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField(default=uuid.uuid4)),
                ("kind", models.CharField(max_length=20)),
                ("title", models.TextField()),
                ("content", models.JSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("dismissed", "Dismissed"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("leased_until", models.DateTimeField(null=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("owed", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="dashboard.channel",
                    ),
                ),
                (
                    "incidents",
                    models.ManyToManyField(related_name="deliveries", to="dashboard.incident"),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="dashboard.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LedgerMonth",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField()),
                ("list_price", models.FloatField(default=0)),
                ("slot_seconds", models.JSONField(default=dict)),
                (
                    "booking",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="months",
                        to="dashboard.booking",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("booking", "month", "list_price"), name="one_month"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="PoolStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested", models.IntegerField(null=True)),
                ("obtained", models.IntegerField(null=True)),
                ("reserved", models.IntegerField(null=True)),
                ("ready", models.IntegerField(null=True)),
                ("at", models.DateTimeField()),
                ("reconstructed", models.BooleanField(default=False)),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="dashboard.pool",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["pool", "at"], name="dashboard_p_pool_id_a9dc75_idx")
                ],
            },
        ),
        migrations.CreateModel(
            name="ReservationStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("state", models.TextField()),
                ("total", models.IntegerField()),
                ("used", models.IntegerField()),
                (
                    "reservation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="dashboard.reservation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["reservation", "at"], name="dashboard_r_reserva_964cbe_idx"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="reservation",
            constraint=models.UniqueConstraint(fields=("scope", "aws_id"), name="one_reservation"),
        ),
        migrations.AddConstraint(
            model_name="recentlaunch",
            constraint=models.UniqueConstraint(
                fields=("scope", "instance_type", "zone_id", "spot"), name="one_recent_launch"
            ),
        ),
        migrations.AddConstraint(
            model_name="readiness",
            constraint=models.UniqueConstraint(fields=("scope", "aws_id"), name="one_checklist"),
        ),
        migrations.AddIndex(
            model_name="pool",
            index=models.Index(
                fields=["gone_at", "rank", "name"], name="dashboard_p_gone_at_abafec_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="pool",
            constraint=models.UniqueConstraint(fields=("scope", "name"), name="one_pool"),
        ),
        migrations.AddIndex(
            model_name="pollrun",
            index=models.Index(fields=["scope", "at"], name="dashboard_p_scope_i_2e74d5_idx"),
        ),
        migrations.AddIndex(
            model_name="observedspan",
            index=models.Index(
                fields=["scope", "of", "start"], name="dashboard_o_scope_i_48fefc_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")),
                fields=("scope", "subject"),
                name="one_open_incident",
            ),
        ),
        migrations.AddIndex(
            model_name="activity",
            index=models.Index(
                fields=["scope", "group", "started_at"], name="dashboard_a_scope_i_b5521b_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="activity",
            constraint=models.UniqueConstraint(fields=("scope", "aws_id"), name="one_activity"),
        ),
        migrations.AddConstraint(
            model_name="scope",
            constraint=models.UniqueConstraint(fields=("source", "region"), name="one_scope"),
        ),
        migrations.AddConstraint(
            model_name="ssoidentity",
            constraint=models.UniqueConstraint(fields=("issuer", "subject"), name="one_identity"),
        ),
    ]
