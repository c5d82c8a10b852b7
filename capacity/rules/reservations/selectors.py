"""Reservations that a NodePool's node class selects, or fails to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.kubernetes import node_pools
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    ReservationMatches,
    matches_of,
)
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Evidence, Finding, Fix, RuleResult
from capacity.core.kubernetes.karpenter import RESERVED
from capacity.core.kubernetes.state import NodePool
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about
from capacity.rules.pool_findings import pool_finding
from capacity.rules.reservations.obstacles import Obstacle
from capacity.rules.reservations.selector_reasons import fails_for_its_type, what_is_missing
from capacity.rules.reservations.unused import findings_for
from capacity.rules.reservations.unused_reasons import reasons_by_pool
from capacity.wording import counted, listed

_USES = (ResourceType.RESERVATIONS, ResourceType.KUBERNETES, *LAUNCH_DATA)


@pool_rule(
    "reservation-not-selected",
    priority=505,
    uses=_USES,
    title="NodePool gets no reservation",
    meaning="One of three things keeps a NodePool from a reservation. Its node class's selector "
    "matches no reservation. Or the class selects one, but no NodePool allows the capacity type "
    "`reserved`. Or the NodePool allows only `reserved`, and its class selects none. An error if "
    "a short pool then has nothing to launch, and otherwise a warning.",
    evidence="The selector terms, the allowed capacity types, and a reservation that would suit.",
    fix="Correct the selector, or allow the capacity type `reserved`.",
)
def not_selected(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    node_pool = node_pools.node_pool_of(snapshot, pool)
    if node_pool is None or not node_pool.node_class.was_read or not pool.launches:
        return
    only_reserved = all(launch.policy.required for launch in pool.launches)
    if not (node_pool.node_class.terms or only_reserved):
        return
    if unread := lacking(snapshot, not_selected.id, pool.name, ResourceType.RESERVATIONS):
        yield unread
        return
    reported = any(r for _, r in snapshot.derived(reasons_by_pool).get(id(pool), ()))
    if any(x.policy.reservation_ids for x in pool.launches) or (reported and not only_reserved):
        return
    if not pool.selected_reservations:
        if only_reserved or node_pools.allows(node_pool.requirements, RESERVED):
            yield _selects_nothing(snapshot, pool, node_pool, only_reserved)
    elif unused := _selected_in_vain(snapshot, pool, node_pool):
        yield _not_allowed(snapshot, pool, node_pool, unused)


def _selects_nothing(snapshot: Snapshot, pool: Pool, node_pool: NodePool, stops: bool) -> Finding:
    suits = (
        match.reservation
        for match in matches_of(snapshot, pool)
        if match.differs_only_in(matching.PREFERENCE, matching.MARKET)
        and (match.reservation.free or match.reservation.upcoming)
    )
    other = next((reservation for reservation in suits if not reservation.standby), None)
    ended = node_pools.selected(snapshot, node_pool.node_class)
    fix = fixes.show_template(
        snapshot, pool, "Select a reservation, or allow the capacity type on-demand."
    )
    if other:
        fix = _use(pool, other, f"Select {other.id}, which suits the NodePool.")
    outcome = "may launch only reserved nodes" if stops else "gets no reserved nodes"
    return pool_finding(
        snapshot,
        pool,
        not_selected.id,
        f"The NodePool {outcome}: {what_is_missing(snapshot, node_pool, '')}",
        [about(reservation) for reservation in (*ended[:3], other) if reservation],
        fix,
        explains=CausePriority.CONTRADICTION if stops else CausePriority.NOTHING,
    )


def _selected_in_vain(snapshot: Snapshot, pool: Pool, node_pool: NodePool) -> Reservation | None:
    """NodePools share a class, so one that keeps to On-Demand beside another may mean to."""
    index = snapshot.derived(ReservationMatches)
    for reservation in filter(None, map(snapshot.reservations.get, pool.selected_reservations)):
        if (
            (reservation.free or reservation.upcoming)
            and not (reservation.standby or node_pools.allows(node_pool.requirements, RESERVED))
            and node_pools.allows_slots(snapshot, node_pool.requirements, reservation)
            and not any(index.targets(other, reservation) for other in index.naming[reservation.id])
        ):
            return reservation
    return None


def _not_allowed(
    snapshot: Snapshot, pool: Pool, node_pool: NodePool, reservation: Reservation
) -> Finding:
    missing = what_is_missing(snapshot, node_pool, reservation.id)
    summary = f"The NodePool cannot use {reservation.id}: {missing}"
    fix = _use(pool, reservation, f"Let the NodePool use {reservation.id}.")
    finding = pool_finding(snapshot, pool, not_selected.id, summary, [about(reservation)], fix)
    return replace(finding, reservation_id=reservation.id)


def _use(pool: Pool, reservation: Reservation, advice: str) -> Fix:
    return fixes.change_pool(
        pool, advice, of_type=reservation.instance_type, reservation_id=reservation.id
    )


@pool_rule(
    "reservation-selected-unused",
    priority=445,
    uses=_USES,
    title="Selected reservation goes unused",
    meaning="A node class selects a reservation with free slots, and the NodePool allows "
    "`reserved`. Yet launches fail, or nodes that a slot could replace have run On-Demand for 15 "
    "minutes. Such nodes are an error if they were launched while the whole reservation was idle, "
    "and otherwise a warning.",
    evidence="The idle slots, and Karpenter's errors or the instances billed On-Demand.",
    fix="Check the feature gate, the pods' requirements and what blocks consolidation.",
)
def selected_unused(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if node_pool := node_pools.node_pool_of(snapshot, pool):
        if idle := [m for m in matches_of(snapshot, pool) if _fails_beside(snapshot, m)]:
            yield _launches_fail(snapshot, pool, node_pool, idle)
        yield from findings_for(snapshot, selected_unused.id, Obstacle.PASSED_OVER, pool)


def _fails_beside(snapshot: Snapshot, match: ReservationMatch) -> bool:
    shortfall, reservation = shortfall_of(snapshot, match.pool), match.reservation
    if not (shortfall.short and match.by_id and match.comparison.verdict == "match"):
        return False
    no_offering = match.launch.policy.required and any(
        "offering" in failed.message for failed in shortfall.errors_of(ErrorType.UNKNOWN)
    )
    spare = snapshot.derived(ReservationMatches).spare(reservation, match.pool)
    return bool(spare) and (no_offering or fails_for_its_type(snapshot, match))


def _launches_fail(
    snapshot: Snapshot, pool: Pool, node_pool: NodePool, idle: list[ReservationMatch]
) -> Finding:
    reservations = [match.reservation for match in idle]
    slots = counted(sum(reservation.free for reservation in reservations), "idle slot")
    label = node_pool.node_class.label
    advice = (
        "Keep the reservations. Check that the waiting pods allow the reservations' zone and the "
        "capacity type reserved, and read Karpenter's errors."
    )
    finding = pool_finding(
        snapshot,
        pool,
        selected_unused.id,
        f"Launches fail despite {slots} of {listed(r.id for r in reservations)}, which {label} "
        "selects.",
        [*map(about, reservations), Evidence("The NodePool allows the capacity type reserved.")],
        fixes.show_activities(snapshot, pool, advice),
        explains=CausePriority.SYMPTOM,
    )
    finding = replace(finding, comparison=idle[0].explained(snapshot))
    return charged(snapshot, finding, reservations[0], missing_units(snapshot, pool))
