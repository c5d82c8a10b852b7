"""Reserved hours, the rates that price them, go/no-go lists and launches that succeeded."""

from __future__ import annotations

from functools import cached_property

from django.db import models

from capacity.analysis import ledger, readiness
from capacity.core.resources import SAGEMAKER_PREFIX
from dashboard.models.sources import Scope
from dashboard.stored import from_json


class Booking(models.Model):
    """A reservation in the ledger: one row, however many accounts see it.

    Its months hold the time up to `since`. From then until `seen_at` nothing has changed.
    """

    aws_id = models.CharField(max_length=100, unique=True)
    keeper = models.ForeignKey(Scope, models.PROTECT, related_name="bookings")  # the view in use
    shared = models.BooleanField(default=False)  # the keeper's account does not own the reservation
    account_id = models.CharField(max_length=32, blank=True)  # of the owner
    region = models.CharField(max_length=40, blank=True)
    instance_type = models.TextField(blank=True)
    gpus_per_node = models.IntegerField(default=0)
    is_block = models.BooleanField(default=False)
    list_price = models.FloatField(default=0)  # the latest known; 0: none
    list_source = models.TextField(blank=True)

    state = models.TextField()
    size = models.IntegerField(default=0)  # the latest size above zero
    shares = models.JSONField(default=dict)
    pool_shares = models.JSONField(default=dict)  # the same slots by pool; see ledger.pool_key
    tags = models.JSONField(default=dict)
    pool_tags = models.JSONField(default=dict)  # of each pool that ever used, wanted or named it
    tag_keys = models.TextField(blank=True, default="")  # of all those tags, one to a line
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField()
    since = models.DateTimeField()
    seen_at = models.DateTimeField()

    @property
    def is_training_plan(self) -> bool:
        return self.instance_type.startswith(SAGEMAKER_PREFIX)

    @property
    def sample(self) -> ledger.Sample:
        return ledger.Sample(
            self.seen_at, self.state, self.size, self.shares, self.starts_at, self.ends_at
        )

    @property
    def open_stretch(self) -> ledger.Stretch:
        return ledger.Stretch(self.since, self.seen_at, self.shares)


class LedgerMonth(models.Model):
    """Sums that are added to when a reservation changes. They are never pruned."""

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="months", db_index=False)
    month = models.DateField()
    list_price = models.FloatField(default=0)  # at the time; 0: none
    slot_seconds = models.JSONField(default=dict)  # by part, and by cause where blocked
    # These two split the same time further. They lack what version 0.1.0 booked.
    days = models.JSONField(default=dict)  # part -> slot-seconds on each day of the month
    pool_seconds = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["booking", "month", "list_price"], name="one_month")
        ]


class LedgerStretch(models.Model):
    """Booked time in which a reservation's split did not change, for a chart by the hour."""

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="stretches")
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
    list_price = models.FloatField(default=0)
    shares = models.JSONField()


class OwnRate(models.Model):
    class Kind(models.TextChoices):
        HOURLY = "hourly", "Dollars per instance-hour"
        FEE = "fee", "Whole fee of a Capacity Block"

    subject = models.CharField(max_length=100, unique=True)  # an instance type or a reservation id
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.HOURLY)
    usd = models.DecimalField(max_digits=15, decimal_places=5)
    set_by = models.CharField(max_length=254, blank=True)
    set_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["subject"]


class Readiness(models.Model):
    """One scope's go/no-go list for a reservation, kept until shortly after the start."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="checklists", db_index=False)
    aws_id = models.CharField(max_length=100, db_index=True)
    detail = models.JSONField(default=dict)
    failing = models.JSONField(default=list)  # checks that were no-go and have not been go since
    turned_at = models.DateTimeField(null=True)  # when a check last became no-go

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "aws_id"], name="one_checklist")]

    @cached_property
    def checklist(self) -> readiness.Checklist:
        return from_json(readiness.Checklist, self.detail)


class RecentLaunch(models.Model):
    """The latest launch of a type in a physical zone that needed no reservation."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="launches", db_index=False)
    instance_type = models.CharField(max_length=100)
    zone_id = models.CharField(max_length=100)
    zone = models.TextField(blank=True)  # its name in that account
    spot = models.BooleanField(default=False)
    at = models.DateTimeField()
    usd_per_hour = models.FloatField(null=True)  # On-Demand, for one instance

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["scope", "instance_type", "zone_id", "spot"], name="one_recent_launch"
            )
        ]
