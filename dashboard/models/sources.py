"""The watched accounts and regions, and the outcome of each poll."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import ClassVar, TypeVar

from django.conf import settings
from django.db import models
from django.utils import timezone

from capacity.collect.access import Access
from capacity.core.coverage import Coverage, FetchStatus, ResourceType
from capacity.core.findings import NotChecked
from dashboard.stored import from_json

M = TypeVar("M", bound=models.Model)


class Watched(models.Manager[M]):
    """Hides removed rows, which stay for the sake of their incidents and ledger."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(removed_at=None)


class Regional(Watched["Scope"]):
    def get_queryset(self) -> models.QuerySet[Scope]:
        return super().get_queryset().exclude(region__in=Scope.LISTINGS)


class Source(models.Model):
    """An account or an Organization, and the way into it. No key is stored."""

    ALL_REGIONS = "all"

    class Kind(models.TextChoices):
        AWS = "aws"
        IMPORT = "import"
        DEMO = "demo"

    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.AWS)
    profile = models.CharField(max_length=200, blank=True)
    role_arn = models.CharField(max_length=2048, blank=True)
    external_id = models.CharField(max_length=1224, blank=True)
    account_id = models.CharField(max_length=32, blank=True)  # given, or pinned by the first poll
    kubernetes = models.BooleanField(default=False)
    kubeconfig = models.CharField(max_length=1024, blank=True)  # a path
    ray_url = models.CharField(max_length=1024, blank=True)
    ray_token_file = models.CharField(max_length=1024, blank=True, default="")  # a path
    ray_config = models.CharField(max_length=1024, blank=True)  # a path; it has the node types
    # Only where a listing decides which are polled. Otherwise the scopes are the regions.
    wanted_regions = models.JSONField(default=list)
    role_name = models.CharField(max_length=576, blank=True)  # only an Organization has one
    excluded_accounts = models.JSONField(default=list)
    organization = models.ForeignKey("self", models.CASCADE, null=True, related_name="members")
    created_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True)

    objects = Watched["Source"]()
    with_removed: ClassVar[models.Manager[Source]] = models.Manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_organization(self) -> bool:
        return bool(self.role_name)

    @property
    def access(self) -> Access:
        return Access(
            profile=self.profile or None,
            role_arn=self.role_arn or None,
            external_id=self.external_id or None,
            account_id=self.account_id or None,
        )


class Outcome(models.TextChoices):
    WHOLE = "whole"  # at most optional data was missing
    PARTIAL = "partial"
    FAILED = "failed"  # nothing about pools or reservations could be read


class Scope(models.Model):
    """One source in one region: the unit that is scheduled, claimed and polled.

    The poll of a listing scope reads no region, but finds the accounts or the regions to poll.
    """

    ACCOUNTS, REGIONS = LISTINGS = ("all accounts", "all regions")  # in place of a region

    source = models.ForeignKey(Source, models.CASCADE, related_name="scopes")
    region = models.CharField(max_length=40)
    created_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True)
    duplicate_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    aliases = models.JSONField(default=list)  # the other source names that routes know it by

    next_poll_at = models.DateTimeField(default=timezone.now)
    queued_until = models.DateTimeField(null=True)  # a task is waiting, so queue no other
    lease_token = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True)

    polled_at = models.DateTimeField(null=True)  # the latest poll, however it went
    observed_at = models.DateTimeField(null=True)  # the latest that read pools or reservations
    whole_at = models.DateTimeField(null=True)  # the latest that read everything required
    failing_since = models.DateTimeField(null=True)  # polls have not been whole since
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    problem = models.TextField(blank=True)  # names the denied action or the expired login
    coverage_json = models.JSONField(default=dict)
    not_checked_json = models.JSONField(default=list)  # the entries that concern every subject
    pending = models.JSONField(default=dict)  # subject -> PendingError
    reconstructed = models.BooleanField(default=False)  # history before the first poll is rebuilt

    objects = Regional()
    with_listings = Watched["Scope"]()
    with_removed: ClassVar[models.Manager[Scope]] = models.Manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "region"], name="one_scope")]

    def __str__(self) -> str:
        return f"{self.source.name} in {self.region}"

    @property
    def is_listing(self) -> bool:
        return self.region in self.LISTINGS

    @property
    def source_names(self) -> list[str]:
        return [self.source.name, *self.aliases]

    @property
    def coverage(self) -> Coverage:
        """The latest poll's readings. For one that failed, `read_at` is its last success."""
        return {
            ResourceType(kind): from_json(FetchStatus, data)
            for kind, data in self.coverage_json.items()
        }

    @property
    def not_checked(self) -> list[NotChecked]:
        return [from_json(NotChecked, entry) for entry in self.not_checked_json]

    @staticmethod
    def longest_silence() -> timedelta:
        """Observations further apart than this leave the time between them unobserved."""
        return timedelta(seconds=max(3 * settings.POLL_SECONDS, 300))

    def is_stale(self, now: datetime) -> bool:
        """Data from the future was dated by a wrong clock, so its age is not known."""
        return self.observed_at is None or abs(now - self.observed_at) > self.longest_silence()


class ScopeData(models.Model):
    """A scope's bulky state, kept apart so that pages never load it. Compressed JSON."""

    scope = models.OneToOneField(Scope, models.CASCADE, primary_key=True, related_name="data")
    cache = models.BinaryField(default=b"")  # the collector's
    documents = models.BinaryField(default=b"")  # the latest collection, without secrets


class PollRun(models.Model):
    Outcome = Outcome

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="runs", db_index=False)
    at = models.DateTimeField()
    seconds = models.FloatField(default=0)
    outcome = models.CharField(max_length=10, choices=Outcome)
    problem = models.TextField(blank=True)
    statuses = models.JSONField(default=dict)  # status -> the kinds of data that had it

    class Meta:
        indexes = [models.Index(fields=["scope", "at"])]
