from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0006_ray_token_file"),
    ]

    operations = [
        migrations.AddField(
            model_name="recentlaunch",
            name="usd_per_hour",
            field=models.FloatField(null=True),
        ),
    ]
