"""Incidents carry their own evidence and series, so they outlive resources and pruning."""

from __future__ import annotations

from django.db import models

from capacity.analysis.untried_changes import Trial, status_line
from capacity.core import findings, pools, resources, setting_changes
from capacity.core.attempts import LaunchAttempt
from dashboard.models.changes import SettingChange
from dashboard.models.resources import Counts, Pool, Request
from dashboard.models.sources import Scope
from dashboard.stored import from_json
from dashboard.stored.records import IncidentEvidence


class Incident(Request):
    """Its counts, cost and evidence are those of the latest poll that showed the error."""

    class State(models.TextChoices):
        OPEN = "open"
        RESOLVED = "resolved"

    class Ending(models.TextChoices):
        RECOVERED = "recovered", "recovered"
        REQUEST_LOWERED = "request-lowered", "request lowered"
        RESOURCE_DELETED = "resource-deleted", "resource deleted"
        UNWATCHED = "unwatched", "no longer watched"

    scope = models.ForeignKey(Scope, models.PROTECT, related_name="incidents")
    subject = models.TextField()
    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="incidents")
    account_id = models.CharField(max_length=32, blank=True)
    region = models.CharField(max_length=40, blank=True)

    state = models.CharField(max_length=10, choices=State, default=State.OPEN, db_index=True)
    started_at = models.DateTimeField()  # when the trouble began, as far as evidence shows
    returned_at = models.DateTimeField(null=True)  # when it last began again, after a break
    opened_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()  # the latest data that showed the error
    checked_at = models.DateTimeField()  # the latest data that showed it, or showed it gone
    frozen_since = models.DateTimeField(null=True)  # its data is unreadable
    clear_since = models.DateTimeField(null=True)  # the error is gone; once resolved, its end
    clear_seconds = models.FloatField(default=0)  # the observed part of the time since then
    likely_ending = models.CharField(max_length=20, blank=True)  # as judged when it cleared
    resolved_at = models.DateTimeField(null=True)
    ending = models.CharField(max_length=20, choices=Ending, blank=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(max_length=254, blank=True)
    owner = models.CharField(max_length=254, blank=True, db_default="")  # a person or a team

    rule = models.CharField(max_length=60)
    confidence = models.CharField(max_length=10)
    summary = models.TextField()
    shared_cause = models.TextField(blank=True)
    usd_per_hour = models.FloatField(null=True)
    idle_slots = models.IntegerField(default=0)
    reservation_aws_id = models.TextField(blank=True)
    in_reservation = models.IntegerField(null=True)
    gpus_per_node = models.IntegerField(default=0)
    nodes_missing = models.IntegerField(default=0)
    announced_gap = models.IntegerField(default=0)  # the baseline for a gap-grew event
    tags = models.JSONField(default=dict)
    next_cause = models.JSONField(null=True)  # a NextCause
    remedy = models.JSONField(null=True)  # a SettingChange: the latest that may be the fix
    remedy_result = models.CharField(max_length=10, blank=True, db_default="")  # a Trial

    evidence = models.JSONField(default=dict)  # an IncidentEvidence
    _parsed: tuple[object, IncidentEvidence] | None = None

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["scope", "subject"],
                condition=models.Q(state="open"),
                name="one_open_incident",
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.subject}"

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def shows_error(self) -> bool:
        """Whether the latest poll that could check it found the error."""
        return self.is_open and self.last_seen_at >= self.checked_at

    @property
    def present_counts(self) -> Request | None:
        """Its own counts stay those from while the error lasted."""
        return self if self.shows_error else self.pool

    @property
    def remedy_status(self) -> str:
        """What has come of the latest change, as a sentence."""
        if not (self.remedy and self.remedy_result):
            return ""
        change = from_json(setting_changes.SettingChange, self.remedy)
        return f"{status_line(change, Trial(self.remedy_result))} The {change.text}."

    @property
    def stored_evidence(self) -> IncidentEvidence:
        """Parsed once for each value of `evidence`, which a poll replaces."""
        if self._parsed is None or self._parsed[0] is not self.evidence:
            self._parsed = self.evidence, from_json(IncidentEvidence, self.evidence)
        return self._parsed[1]

    @property
    def finding(self) -> findings.Finding:
        """The root cause, with its evidence, fix, rate and comparison."""
        return self.stored_evidence.finding

    @property
    def rate(self) -> resources.Rate | None:
        return self.stored_evidence.rate

    @property
    def other_findings(self) -> list[findings.Finding]:
        return self.stored_evidence.other_findings

    @property
    def ruled_out(self) -> list[findings.RuledOut]:
        return self.stored_evidence.ruled_out

    @property
    def not_checked(self) -> list[findings.NotChecked]:
        return self.stored_evidence.not_checked

    @property
    def failed_launches(self) -> list[LaunchAttempt]:
        return self.stored_evidence.failed_launches

    @property
    def core_pool(self) -> pools.Pool | None:
        """The pool's settings, without its members, instances and launch history."""
        return self.stored_evidence.pool

    @property
    def all_types(self) -> list[str]:
        """Those that the pool lists, then any others that it runs."""
        listed = self.core_pool.instance_types if self.core_pool else []
        return list(dict.fromkeys([*listed, *self.types]))

    @property
    def core_reservation(self) -> resources.Reservation | None:
        return self.stored_evidence.reservation


class IncidentStep(Counts):
    """Counts that hold until the next step. The first steps precede the incident."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="steps")
    at = models.DateTimeField()
    observed = models.BooleanField(default=True)  # False: no poll, so the counts are None
    reconstructed = models.BooleanField(default=False)
    nodes_missing = models.IntegerField(default=0)
    idle_slots = models.IntegerField(default=0)
    usd_per_hour = models.FloatField(null=True)  # None: not known; 0 while there is no error

    class Meta:
        ordering = ["at", "id"]


class IncidentEvent(Counts):
    """The timeline. Counts, rule and cost are those at the time."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        CAUSE_CHANGED = "cause-changed"
        GAP_GREW = "gap-grew"
        FROZEN = "frozen"
        RESUMED = "resumed"
        RETURNED = "returned", "Short again"
        REOPENED = "reopened"
        RESOLVED = "resolved"
        ACKNOWLEDGED = "acknowledged"
        ASSIGNED = "assigned", "Owner changed"
        SILENCED = "silenced"
        NOTE = "note"
        CHANGED = "changed"
        FIX_WORKED = "fix-worked"
        FIX_FAILED = "fix-failed", "Fix did not help"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="events")
    at = models.DateTimeField()
    kind = models.CharField(max_length=20, choices=Kind)
    text = models.TextField(blank=True)
    author = models.CharField(max_length=254, blank=True)
    rule = models.CharField(max_length=60, blank=True)
    usd_per_hour = models.FloatField(null=True)
    change = models.ForeignKey(SettingChange, models.SET_NULL, null=True, related_name="events")
    to_announce = models.BooleanField(default=False, db_default=False, db_index=True)

    class Meta:
        ordering = ["at", "id"]
