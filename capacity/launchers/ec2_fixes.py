"""Changes to reservations and quotas, which belong to no launcher."""

from __future__ import annotations

from capacity.analysis.aws_cli import aws
from capacity.core.changes import QuotaChange, ReservationChange
from capacity.core.snapshot import Snapshot
from capacity.launchers.wording import Wording
from capacity.wording import money


def word(snapshot: Snapshot, change: ReservationChange | QuotaChange) -> Wording:
    if isinstance(change, QuotaChange):
        quota = ("--service-code", "ec2", "--quota-code", change.quota)
        request = ("request-service-quota-increase", *quota, "--desired-value", change.value)
        cost = "AWS reviews the request, which can take days, and may refuse it."
        return Wording(aws(snapshot, "service-quotas", *request), consequences=(cost,))
    reservation = snapshot.reservations[change.reservation]
    options: list[object] = ["--capacity-reservation-id", reservation.id]
    costs = []
    if change.total is not None:
        options += ["--instance-count", change.total]
        rate, more = snapshot.reservation_rate(reservation), change.total - reservation.total
        price = f", at about {money(more * rate.usd_per_hour)} an hour" if rate else ""
        costs.append(f"The new slots are billed from now on, used or not{price}.")
        costs.append("AWS refuses the request if it lacks the capacity.")
    if change.targeted is False:
        options += ["--instance-match-criteria", "open"]
        costs.append("Any matching launch in the account may then take the reservation's slots.")
        costs.append(
            "The reservation can be made targeted again only while all of its slots are idle."
        )
    command = aws(snapshot, "ec2", "modify-capacity-reservation", *options)
    return Wording(command, consequences=tuple(costs))
