"""The latest known state. Rows are written only on change; the scope has the poll's time."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

from django.db import models

from capacity.core import findings, pools, resources
from capacity.core.diagnosis import Health
from dashboard.models.sources import Scope
from dashboard.stored import from_json


class Counts(models.Model):
    """The funnel, in the pool's own unit. None is "not known", which is never zero."""

    requested = models.IntegerField(null=True)
    obtained = models.IntegerField(null=True)
    reserved = models.IntegerField(
        null=True
    )  # what it holds in reservations, plus their free slots
    ready = models.IntegerField(null=True)  # Ready Kubernetes nodes

    class Meta:
        abstract = True

    @property
    def gap(self) -> int:
        if self.requested is None or self.obtained is None:
            return 0
        return max(0, self.requested - self.obtained)


class Request(Counts):
    """A pool's counts, with what it takes to put them into words."""

    unit = models.CharField(max_length=20, default="instances")
    instance_type = models.TextField(blank=True)  # the first that it lists
    # Those that run, commonest first. Then those that it lists, unless it has all that it wants.
    instance_types = models.JSONField(default=list, db_default=[])
    # It has no desired capacity, and launches fail: its launcher may want more than it has tried.
    requested_is_lower_bound = models.BooleanField(default=False, db_default=False)

    class Meta:
        abstract = True

    @property
    def types(self) -> list[str]:
        """Rows from 0.1.0 have only the first type."""
        return self.instance_types or ([self.instance_type] if self.instance_type else [])


class PoolManager(models.Manager["Pool"]):
    def current(self) -> models.QuerySet[Pool]:
        """Pools that exist now, without their bulky columns."""
        return self.filter(gone_at=None).defer("detail", "not_checked_json")


class Pool(Request):
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="pools", db_index=False)
    name = models.TextField()
    kind = models.CharField(max_length=30)
    group_name = models.TextField(blank=True)  # its Auto Scaling group; links its activities
    in_reservation = models.IntegerField(null=True)  # instances that occupy a reserved slot
    gpus_per_node = models.IntegerField(default=0)
    nodes_missing = models.IntegerField(default=0)  # 0 while the gap is expected or not known
    gpus_missing = models.IntegerField(default=0)
    health = models.CharField(max_length=10, default=Health.UNKNOWN.value)
    rank = models.SmallIntegerField(default=0)  # of its health: errors first, healthy last
    rule = models.CharField(max_length=60, blank=True)  # of its first error or warning
    summary = models.TextField(blank=True)
    usd_per_hour = models.FloatField(null=True)
    reservation_ids = models.JSONField(default=list)  # those that serve it
    tags = models.JSONField(default=dict)

    intended = models.IntegerField(null=True)  # set by an operator; wins over the tag
    gap_since = models.DateTimeField(null=True)
    first_seen_at = models.DateTimeField()
    missing_since = models.DateTimeField(null=True)  # absent from one poll; gone after two
    gone_at = models.DateTimeField(null=True)

    digest = models.CharField(max_length=32, blank=True)
    not_checked_json = models.JSONField(default=list)  # for this pool only
    detail = models.JSONField(default=dict)  # the core Pool, without its launch history

    objects: ClassVar[PoolManager] = PoolManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "name"], name="one_pool")]
        indexes = [models.Index(fields=["gone_at", "rank", "name"])]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def core(self) -> pools.Pool:
        return from_json(pools.Pool, self.detail)

    @property
    def not_checked(self) -> list[findings.NotChecked]:
        own = [from_json(findings.NotChecked, entry) for entry in self.not_checked_json]
        return own + self.scope.not_checked

    @property
    def activities(self) -> models.QuerySet[Activity]:
        mine = Activity.objects.filter(scope_id=self.scope_id, group=self.group_name or self.name)
        return mine.filter(by_auto_scaling=bool(self.group_name)).order_by("-started_at")


class Reservation(models.Model):
    """One scope's view of a reservation. A shared one has a row in each, with one `aws_id`."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="reservations", db_index=False)
    aws_id = models.CharField(max_length=100, db_index=True)
    arn = models.TextField(blank=True)
    owner = models.CharField(max_length=32, blank=True)
    shared = models.BooleanField(default=False)  # another account owns it
    instance_type = models.TextField(blank=True)
    zone = models.TextField(blank=True)
    zone_id = models.TextField(blank=True)
    state = models.TextField()
    is_block = models.BooleanField(default=False)
    total = models.IntegerField()
    used = models.IntegerField()
    free = models.IntegerField()
    gpus_per_node = models.IntegerField(default=0)
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    rate_json = models.JSONField(null=True)  # of one slot
    holders = models.JSONField(default=dict)  # pool name -> slots

    standby = models.BooleanField(default=False)  # set by an operator; `core.standby` adds the tag
    first_seen_at = models.DateTimeField()
    missing_since = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)  # AWS no longer lists it

    digest = models.CharField(max_length=32, blank=True)
    detail = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "aws_id"], name="one_reservation")]

    def __str__(self) -> str:
        return self.aws_id

    @cached_property
    def core(self) -> resources.Reservation:
        return from_json(resources.Reservation, self.detail)

    @property
    def rate(self) -> resources.Rate | None:
        return from_json(resources.Rate, self.rate_json) if self.rate_json else None


class Activity(models.Model):
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="activities", db_index=False)
    aws_id = models.CharField(max_length=100)
    group = models.TextField()  # or the name of a pool that no Auto Scaling group backs
    by_auto_scaling = models.BooleanField(default=True, db_default=True)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    status = models.TextField()
    is_launch = models.BooleanField()
    is_failed_launch = models.BooleanField()
    description = models.TextField(blank=True)
    cause = models.TextField(blank=True)
    message = models.TextField(blank=True)
    zone = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "aws_id"], name="one_activity")]
        indexes = [models.Index(fields=["scope", "group", "started_at"])]


class Finding(models.Model):
    """A finding of any severity that holds now, as far as is known."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="findings")
    subject = models.TextField(db_index=True)
    rule = models.CharField(max_length=60)
    position = models.IntegerField(default=0)  # among its subject's; 0 is the root cause
    severity = models.CharField(max_length=10, db_index=True)
    summary = models.TextField()
    usd_per_hour = models.FloatField(null=True)
    reservation_aws_id = models.TextField(blank=True)
    idle_slots = models.IntegerField(default=0)
    first_seen_at = models.DateTimeField()
    unconfirmed_since = models.DateTimeField(null=True)  # its rule's data has been unreadable
    digest = models.CharField(max_length=32, blank=True)
    detail = models.JSONField(default=dict)

    @cached_property
    def core(self) -> findings.Finding:
        return from_json(findings.Finding, self.detail)
