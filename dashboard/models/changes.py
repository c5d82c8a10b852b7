"""What people and tools changed in pools and reservations, as polls saw it."""

from __future__ import annotations

from django.db import models

from capacity.core import setting_changes
from dashboard.models.sources import Scope


class SettingChange(models.Model):
    """A run of changes to desired capacity takes one row, which describes the last of them."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="changes", db_index=False)
    subject = models.TextField()
    setting = models.CharField(max_length=40)
    before = models.TextField()
    after = models.TextField()
    at = models.DateTimeField()
    not_before = models.DateTimeField()
    times = models.IntegerField(default=1)
    author = models.CharField(max_length=254, blank=True)
    aws_names = models.JSONField(default=list)  # by which a CloudTrail event may name the subject
    author_due_at = models.DateTimeField(null=True, db_index=True)  # when to ask CloudTrail next

    class Meta:
        indexes = [models.Index(fields=["scope", "subject", "at"])]

    @property
    def core(self) -> setting_changes.SettingChange:
        setting = setting_changes.Setting(self.setting)
        return setting_changes.SettingChange(
            self.subject, setting, self.before, self.after, self.at, self.not_before
        )

    @property
    def text(self) -> str:
        run = f", the last of {self.times:,} changes in a row" if self.times > 1 else ""
        return f"The {self.core.text}{run}."


class LastSettings(models.Model):
    """What the next poll is compared with. A setting that a poll cannot read keeps its value."""

    scope = models.OneToOneField(Scope, models.CASCADE, primary_key=True, related_name="+")
    packed = models.BinaryField(default=b"")  # compressed JSON
