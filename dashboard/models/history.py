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
