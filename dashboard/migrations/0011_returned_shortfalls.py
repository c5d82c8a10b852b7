from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0010_charts"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="returned_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="incidentevent",
            name="kind",
            field=models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("cause-changed", "Cause Changed"),
                    ("gap-grew", "Gap Grew"),
                    ("frozen", "Frozen"),
                    ("resumed", "Resumed"),
                    ("returned", "Short again"),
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
    ]
