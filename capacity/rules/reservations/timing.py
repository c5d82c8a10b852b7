"""Reservations that have yet to start, or are about to end."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from capacity.analysis import matching
from capacity.analysis.reservation_matches import ReservationMatches
from capacity.analysis.shortfall import drain_start, named_reservations, shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import HYPERPOD, Reservation
from capacity.core.rule import pool_rule, snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import reservation_fixes
from capacity.rules.evidence import about, counts, quotes
from capacity.wording import listed, utc

STARTS_SOON = timedelta(hours=48)
ENDS_SOON = timedelta(hours=24)


@pool_rule(
    "reservation-not-started",
    priority=440,
    title="Reservation not started",
    meaning="The targeted reservation is scheduled, so failed launches are expected. Info.",
    evidence="The reservation's start time.",
    fix="Wait, with the desired capacity at zero.",
)
def not_started(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    named = named_reservations(snapshot, pool)
    waiting = next((r for r in named if r.upcoming and not r.is_late(snapshot.at)), None)
    errors = shortfall.errors_of(ErrorType.RESERVATION_NOT_STARTED)
    if waiting is None and (named or not errors):
        return
    when = f"{waiting.id} starts at {utc(waiting.starts_at)}" if waiting else "has not started"
    advice = "Wait for the reservation to start."
    if pool.group_name or (not pool.live and not pool.requested_is_lower_bound):
        advice += (
            " Keep the desired capacity at zero until then, if you can: AWS suspends a group whose "
            "launches have failed for a day."
        )
    meanwhile = "Launches into it are expected to fail until then."
    if any(launch.policy.by_selector for launch in pool.launches):
        meanwhile = (
            "Until then the pool launches only the other capacity types that its NodePool allows."
        )
    yield Finding(
        rule=not_started.id,
        subject=pool.name,
        severity=Severity.INFO,
        confidence=Confidence.CONFIRMED,
        summary=f"The pool's reservation {when}. {meanwhile}",
        evidence=(counts(pool), *([about(waiting)] if waiting else []), *quotes(shortfall, errors)),
        fix=Fix(advice),
        reservation_id=waiting.id if waiting else None,
        location=pool.locate("reservation"),
    )


@snapshot_rule(
    "reservation-unclaimed",
    priority=430,
    needs=(ResourceType.RESERVATIONS, ResourceType.GROUPS),
    title="No pool targets an upcoming reservation",
    meaning="A targeted reservation starts within 48 hours, and no pool targets it. Warning.",
    evidence="The start time, and the pool that matches best.",
    fix="Make a pool target the reservation.",
)
def reservation_unclaimed(snapshot: Snapshot) -> Iterator[RuleResult]:
    for reservation in snapshot.reservations.values():
        start = reservation.starts_at
        if not (reservation.upcoming and reservation.targeted and start) or reservation.standby:
            continue
        if reservation.is_training_plan and not _is_for_clusters_that_were_read(
            snapshot, reservation
        ):
            continue
        if start - snapshot.at > STARTS_SOON or snapshot.derived(ReservationMatches).naming.get(
            reservation.id
        ):
            continue
        pools = [p for p in snapshot.pools if _may_launch(p, reservation)]
        if any(
            not x.settings_known or matching.targets(x.policy, reservation) is None
            for pool in pools
            for x in pool.launches
        ):
            reason = "a pool's launch template or resource group was not read"
            yield NotChecked(reservation_unclaimed.id, reason, reservation.id)
        else:
            yield _nobody_names(snapshot, reservation, pools)


def _is_for_clusters_that_were_read(snapshot: Snapshot, plan: Reservation) -> bool:
    """Training jobs and endpoints name plans too, and are not read."""
    return plan.platform == HYPERPOD and snapshot.has(ResourceType.HYPERPOD_CLUSTERS)


def _may_launch(pool: Pool, reservation: Reservation) -> bool:
    demand_known = pool.group_name or (pool.live and pool.requested is not None)
    return bool(demand_known and pool.traits.is_declared) and any(
        matching.may_be_of_type(x, reservation) for x in pool.launches
    )


def _nobody_names(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> Finding:
    evidence = [about(reservation)]
    fix = Fix(f"Create a pool of {reservation.instance_type} that targets {reservation.id}.")
    if pools:
        pool = min(pools, key=lambda p: len(matching.explain(p, reservation).blockers))
        old = listed(i for launch in pool.launches for i in launch.policy.reservation_ids)
        evidence.append(Evidence(f"{pool.name} launches this type and targets {old or 'nothing'}."))
        advice = f"Make {pool.name} target {reservation.id} before the start."
        fix = reservation_fixes.target(
            snapshot, pool, pool.launch_of(reservation.instance_type), reservation, advice
        )
    return Finding(
        rule=reservation_unclaimed.id,
        subject=reservation.id,
        severity=Severity.WARNING,
        confidence=Confidence.LIKELY,
        summary=f"{reservation.id} ({reservation.total} × {reservation.instance_type}) starts at "
        f"{utc(reservation.starts_at)}, and no pool targets it.",
        evidence=tuple(evidence),
        fix=fix,
        reservation_id=reservation.id,
    )


@snapshot_rule(
    "reservation-ending",
    priority=420,
    needs=(ResourceType.RESERVATIONS,),
    title="Reservation ending",
    meaning="A reservation in use ends within 24 hours. Warning. A Capacity Block's instances are "
    "terminated from 30 minutes before its end, or 40 minutes under EKS or Karpenter, or 60 for "
    "UltraServers. Those lost nodes do not count as a shortfall.",
    evidence="The end time, when terminations begin, and the pools that use the reservation.",
    fix="Checkpoint the work, or extend the reservation.",
)
def reservation_ending(snapshot: Snapshot) -> Iterator[RuleResult]:
    for reservation in snapshot.reservations.values():
        end = reservation.ends_at
        if reservation.state != "active" or end is None or end - snapshot.at > ENDS_SOON:
            continue
        index = snapshot.derived(ReservationMatches)
        draining = [
            p for p in index.naming.get(reservation.id, ()) if shortfall_of(snapshot, p).draining
        ]
        users = [*index.holders[reservation.id], *(pool.name for pool in draining)]
        if users or (reservation.used and not reservation.shared):
            yield _ends_soon(reservation, users, [p for p in snapshot.pools if p.name in users])


def _falls_back(pool: Pool) -> bool:
    return bool(pool.launches) and not any(launch.policy.required for launch in pool.launches)


def _ends_soon(reservation: Reservation, users: list[str], pools: list[Pool]) -> Finding:
    ends = f"{reservation.id} ends at {utc(reservation.ends_at)}"
    if reservation.is_block:
        drain = drain_start(reservation, pools)
        summary = f"{ends}, and termination of its instances begins at {utc(drain)}."
        advice = f"Checkpoint the work before then, or extend the {reservation.noun}."
    else:
        summary = (
            f"{ends}. The instances then keep running at the On-Demand price, with no reserved "
            "capacity."
        )
        advice = (
            "Extend the reservation's end date, or remove the target: launches that target an "
            "ended reservation fail."
        )
        if pools and all(_falls_back(pool) for pool in pools):
            advice = "Extend the reservation's end date, or let new nodes fall back to On-Demand."
    return Finding(
        rule=reservation_ending.id,
        subject=reservation.id,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=summary,
        evidence=(about(reservation), *([Evidence(f"Used by {listed(users)}.")] if users else [])),
        fix=Fix(advice),
        reservation_id=reservation.id,
    )
