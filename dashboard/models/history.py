"""Step series: a row for each change, which holds until the next, within the observed spans."""

from __future__ import annotations

from django.db import models

from dashboard.models.resources import Counts, Pool, Reservation
from dashboard.models.sources import Scope


class PoolStep(Counts):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="steps", db_index=False)
    at = models.DateTimeField()
    reconstructed = models.BooleanField(default=False)  # from activities; needs no observed span

    class Meta:
        indexes = [models.Index(fields=["pool", "at"])]


class ReservationStep(models.Model):
    reservation = models.ForeignKey(
        Reservation, models.CASCADE, related_name="steps", db_index=False
    )
    at = models.DateTimeField()
    state = models.TextField()  # AWS's, or "gone"
    total = models.IntegerField()
    used = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["reservation", "at"])]


class ObservedSpan(models.Model):
    """A period of unbroken polls that read pools, or reservations."""

    class Of(models.TextChoices):
        POOLS = "pools"
        RESERVATIONS = "reservations"

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="spans", db_index=False)
    of = models.CharField(max_length=12, choices=Of)
    start = models.DateTimeField()
    end = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["scope", "of", "start"])]


class FleetDay(models.Model):
    """A scope's pools summed over one past day in UTC, so that a long range reads few rows."""

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="days", db_index=False)
    start = models.DateTimeField()
    nodes = models.JSONField()  # thinned samples
    gpus = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "start"], name="one_fleet_day")]


class LaunchCount(models.Model):
    """The launches of one type in one zone within five minutes, by any launcher."""

    SECONDS = 300

    scope = models.ForeignKey(Scope, models.CASCADE, related_name="launch_counts", db_index=False)
    period = models.IntegerField(db_index=True)  # its start, in units of SECONDS since 1970
    instance_type = models.CharField(max_length=100, blank=True)  # empty: AWS named none
    zone_id = models.CharField(max_length=100, blank=True)
    spot = models.BooleanField()
    launched = models.IntegerField(default=0)  # instances
    reserved = models.IntegerField(default=0)  # those of them that went into a reservation
    no_capacity = models.IntegerField(default=0)  # failed attempts
    other_failures = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["scope", "period", "instance_type", "zone_id", "spot"],
                name="one_launch_count",
            )
        ]
