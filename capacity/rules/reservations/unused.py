"""A pool buys On-Demand, or goes without, while reserved slots that would suit it stand idle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.costs import charged
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    any_idle,
    has_capacity_errors,
    missing_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Finding,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about, counts, paying, quotes
from capacity.rules.not_checked import failures_unread, not_comparable, settings_unread
from capacity.rules.reservations.obstacles import Obstacle, Reason
from capacity.rules.reservations.unused_reasons import reasons_by_pool
from capacity.wording import counted, listed


def findings_for(snapshot: Snapshot, rule: str, obstacle: Obstacle, pool: Pool) -> list[Finding]:
    """One for each reservation that this obstacle keeps idle."""
    found: dict[str, Finding] = {}
    for match, reason in snapshot.derived(reasons_by_pool).get(id(pool), []):
        if reason and reason.obstacle is obstacle and match.reservation.id not in found:
            found[match.reservation.id] = _finding(snapshot, rule, match, reason)
    return [*found.values()]


def _check(
    rule: str, obstacle: Obstacle, ruled_out: str, snapshot: Snapshot, pool: Pool
) -> Iterator[RuleResult]:
    yield from (found := findings_for(snapshot, rule, obstacle, pool))
    if found or not pool.live:
        return
    candidates = snapshot.derived(reasons_by_pool).get(id(pool), [])
    if doubtful := next((match for match, _ in candidates if match.in_doubt), None):
        yield not_comparable(rule, doubtful)
    elif any_idle(snapshot, pool) and (unread := settings_unread(snapshot, rule, pool)):
        yield unread
    else:
        yield failures_unread(snapshot, rule, pool) or RuledOut(rule, pool.name, ruled_out)


def _other_demand_not_seen(snapshot: Snapshot, pool: Pool) -> tuple[str, ...]:
    if not snapshot.has(ResourceType.GROUPS):
        return ("the Auto Scaling groups, one of which may want these slots",)
    unread = [other.name for other in snapshot.derived(_of_unread_settings) if other is not pool]
    if unread:
        return (f"the launch settings of {listed(unread)}, which may want these slots",)
    return ()


def _of_unread_settings(snapshot: Snapshot) -> list[Pool]:
    wanting = (pool for pool in snapshot.pools if pool.group_name or pool.gap)
    return [p for p in wanting if not all(launch.settings_known for launch in p.launches)]


def _finding(snapshot: Snapshot, rule: str, match: ReservationMatch, reason: Reason) -> Finding:
    pool, reservation = match.pool, match.reservation
    short = has_capacity_errors(snapshot, pool)
    slots = counted(reservation.free, f"idle {reservation.instance_type} slot")
    if short:
        happens = "Launches fail"
    else:
        happens = (
            f"The pool pays for {counted(len(reason.on_demand_instances), 'On-Demand instance')}"
            if pool.live
            else "The pool would pay On-Demand"
        )
    cause = short and reason.obstacle is not Obstacle.TYPE_NOT_FIRST
    finding = Finding(
        rule=rule,
        subject=pool.name,
        severity=Severity.ERROR if reason.is_error else Severity.WARNING,
        confidence=Confidence.LIKELY if short or not reason.is_error else Confidence.CONFIRMED,
        summary=f"{happens} while {reservation.id} has {slots}: {reason.because}",
        evidence=(
            counts(pool),
            about(reservation),
            *([paying(reason.on_demand_instances)] if reason.on_demand_instances else []),
            *(quotes(shortfall_of(snapshot, pool)) if short else []),
        ),
        fix=replace(reason.fix, hint=fixes.standby_hint(reservation)),
        comparison=match.explained(snapshot),
        location=pool.locate("reservation"),
        explains=CausePriority.CIRCUMSTANCE if cause else CausePriority.NOTHING,
        not_seen=_other_demand_not_seen(snapshot, pool),
    )
    unreserved = len(reason.on_demand_instances) + missing_instances(snapshot, pool, match.launch)
    return charged(snapshot, finding, reservation, unreserved)


_NEEDS = (ResourceType.RESERVATIONS, ResourceType.INSTANCES)
_USES = (*LAUNCH_DATA, ResourceType.RESERVATION_GROUPS)


@pool_rule(
    "reservation-opted-out",
    priority=490,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Opted out of reservations",
    meaning="With the Capacity Reservation preference `none`, instances are billed On-Demand "
    "although matching slots are free, even if the launch template names a target. Karpenter sets "
    "`none` unless the node class selects the reservation and the NodePool allows `reserved`. "
    "Error.",
    evidence="Where the preference is set, the idle slots and the instances billed On-Demand.",
    fix="Remove the preference, and replace the instances.",
)
def opted_out(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        opted_out.id,
        Obstacle.OPTED_OUT,
        "The pool has not opted out of an idle reservation.",
        snapshot,
        pool,
    )


@pool_rule(
    "reservation-not-targeted",
    priority=480,
    needs=_NEEDS,
    uses=_USES,
    title="Reservation not targeted",
    meaning="A matching targeted reservation has free slots and the pool does not target it, so "
    "the pool is short of nodes or pays On-Demand. Only a warning if the pool has all its nodes, "
    "and another pool targets the reservation or another account pays for it.",
    evidence="The idle slots, and the failures or the instances billed On-Demand.",
    fix="Target the reservation.",
)
def not_targeted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        not_targeted.id,
        Obstacle.NOT_TARGETED,
        "No matching targeted reservation is idle for lack of a target.",
        snapshot,
        pool,
    )


@pool_rule(
    "reservation-zone-balance",
    priority=470,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Zone balance outranks the reservation",
    meaning="The pool spreads over Availability Zones, and so pays On-Demand in other zones while "
    "its reservation has idle slots. Error.",
    evidence="The idle slots, and the instances in other zones.",
    fix="Launch in the reservation's zone, or use the distribution strategy "
    "`reservations-then-balanced`.",
)
def zone_balance(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        zone_balance.id,
        Obstacle.ZONE_BALANCE,
        "The pool does not pay On-Demand in other zones while its reserved slots are idle.",
        snapshot,
        pool,
    )


@pool_rule(
    "reserved-type-not-first",
    priority=460,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Reserved type is not first",
    meaning="The order of instance types, or the allocation strategy, makes the pool pay "
    "On-Demand for one type while a reservation for another of its types is idle. Error.",
    evidence="The list, the idle slots and the instances billed On-Demand.",
    fix="List the reserved type first, with the allocation strategy `prioritized`.",
)
def type_not_first(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        type_not_first.id,
        Obstacle.TYPE_NOT_FIRST,
        "The pool does not prefer another instance type to one with idle reserved slots.",
        snapshot,
        pool,
    )
