"""Why a NodePool does not use an idle reservation that would suit it."""

from __future__ import annotations

from datetime import timedelta

from capacity.analysis import matching
from capacity.analysis.kubernetes import node_pools
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.reservation_matches import (
    ReservationMatch,
    ReservationMatches,
    has_capacity_errors,
    on_demand_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.kubernetes.karpenter import RESERVED, NodeClaim
from capacity.core.kubernetes.state import NodePool
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.reservations.obstacles import Obstacle, Reason
from capacity.wording import listed

SETTLING = timedelta(minutes=15)  # for consolidation to move pods into a slot that has come free


def selector_reason(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    pool, reservation = match.pool, match.reservation
    node_pool, index = node_pools.node_pool_of(snapshot, pool), snapshot.derived(ReservationMatches)
    if node_pool is None or not pool.live or match.in_doubt:
        return None
    if not match.differs_only_in(matching.PREFERENCE, matching.MARKET):
        return None
    if not (index.spare if match.serves else index.unwanted)(reservation, pool):
        return None
    claims = {claim.instance_id: claim for claim in node_pools.claims_of(snapshot, pool)}
    buying = [
        instance
        for instance in on_demand_instances(pool)
        if _could_replace(snapshot, node_pool, match, instance, claims.get(instance.id))
    ]
    if match.by_id:
        return _passed_over(snapshot, node_pool, match, buying)
    return _not_selected(snapshot, node_pool, match, buying)


def fails_for_its_type(snapshot: Snapshot, match: ReservationMatch) -> bool:
    """An error that names no type may be about any type that the pool allows."""
    only = {launch.instance_type for launch in match.pool.launches} == {match.launch.instance_type}
    return has_capacity_errors(snapshot, match.pool) and any(
        failed.instance_type == match.launch.instance_type or (only and not failed.instance_type)
        for failed in shortfall_of(snapshot, match.pool).errors_of(*VAGUE)
    )


def _could_replace(
    snapshot: Snapshot,
    node_pool: NodePool,
    match: ReservationMatch,
    instance: Instance,
    claim: NodeClaim | None,
) -> bool:
    """Whether a reserved node would hold its pods. Its claim has what those pods require."""
    reservation = match.reservation
    if claim and (
        claim.deleting
        or not node_pools.allows_slots(snapshot, claim.requirements, reservation)
        or (match.by_id and not node_pools.allows(claim.requirements, RESERVED))
    ):
        return False
    return node_pools.stands_in(
        snapshot, node_pool, reservation.instance_type, instance.instance_type
    )


def _not_selected(
    snapshot: Snapshot, node_pool: NodePool, match: ReservationMatch, buying: list[Instance]
) -> Reason | None:
    pool, reservation = match.pool, match.reservation
    same_type = [i for i in buying if i.instance_type == reservation.instance_type]
    if match.serves:  # EC2 itself puts an instance of the right type and zone into an open one
        same_type = [i for i in same_type if not match.in_zone([i])]
    others = [i for i in buying if i.instance_type != reservation.instance_type]
    short = not match.serves and fails_for_its_type(snapshot, match)
    because = what_is_missing(snapshot, node_pool, reservation.id)
    if same_type or short:
        obstacle = Obstacle.OPTED_OUT if match.launch.policy.opted_out else Obstacle.NOT_TARGETED
        obstacle, buying = Obstacle.ZONE_BALANCE if match.serves else obstacle, same_type
        certain = bool(match.in_zone(buying) or node_pools.claims_of(snapshot, pool))
    elif others:
        obstacle, buying = Obstacle.TYPE_NOT_FIRST, others
        types = listed(i.instance_type for i in others)
        because = f"Karpenter picks the cheapest type that fits ({types}), because {because}"
        certain = node_pools.names_type(node_pool.requirements, str(reservation.instance_type))
    else:
        return None
    naming = snapshot.derived(ReservationMatches).naming.get(reservation.id, ())
    # Slots that someone else pays for, or that another pool names, may be meant for them.
    ours = reservation.billed_to_us and (
        reservation.id in pool.selected_reservations or not any(other.live for other in naming)
    )
    advice = f"Let the NodePool use {reservation.id}."
    fix = fixes.change_pool(
        pool, advice, of_type=reservation.instance_type, reservation_id=reservation.id
    )
    return Reason(obstacle, because, buying, fix, is_error=short or (certain and ours))


def what_is_missing(snapshot: Snapshot, node_pool: NodePool, reservation_id: str) -> str:
    node_class = node_pool.node_class
    selected = [r.id for r in node_pools.selected(snapshot, node_class) if r.current]
    refuses = not node_pools.allows(node_pool.requirements, RESERVED)
    no_reserved = "the NodePool does not allow the capacity type reserved"
    if reservation_id in selected:
        return f"{node_class.label} selects the reservation, but {no_reserved}."
    if not node_class.was_read:
        missing = (
            f"{node_class.label} was not read, and no node shows that it selects the reservation"
        )
    elif not node_class.terms:
        missing = f"{node_class.label} selects no reservation"
    elif selected:
        missing = f"{node_class.label} selects only {listed(selected)}"
    else:
        terms = "; ".join(map(str, node_class.terms))
        missing = f"the selector of {node_class.label} ({terms}) matches no active reservation"
    return f"{missing}, and {no_reserved}." if refuses else f"{missing}."


def _passed_over(
    snapshot: Snapshot, node_pool: NodePool, match: ReservationMatch, buying: list[Instance]
) -> Reason | None:
    """A node bought while the reservation was full, or had not begun, is ordinary overflow."""
    pool, reservation, node_class = match.pool, match.reservation, node_pool.node_class
    settled = snapshot.at - SETTLING
    buying = [i for i in buying if i.launched_at and i.launched_at <= settled]
    if not buying or pool.gap or _slots_changed_lately(snapshot, match):
        return None
    began = reservation.starts_at
    since_start = [i for i in buying if not began or (i.launched_at or began) > began + SETTLING]
    because = (
        f"{node_class.label} selects the reservation and the NodePool allows the capacity type "
        "reserved"
    )
    gate = "Karpenter's ReservedCapacity feature gate is on (it is off by default before 1.6)"
    if node_class.resolved is not None and reservation.id not in node_class.resolved:
        because += ", but the node class's status does not list the reservation."
        advice = "Check that Karpenter's role may call ec2:DescribeCapacityReservations."
    elif not node_class.auto_mode and any(not i.policy.opted_out for i in since_start):
        because += ", but these nodes were launched as if reservations were turned off."
        advice = f"Check that {gate}."
    else:
        because += ", yet these nodes have not been moved into the reservation."
        advice = (
            "Check whether their pods require another zone or capacity type, and whether a "
            "consolidation policy, a disruption budget or do-not-disrupt keeps the nodes."
        )
    same_type = [i for i in buying if i.instance_type == reservation.instance_type]
    return Reason(
        Obstacle.PASSED_OVER if same_type else Obstacle.TYPE_NOT_FIRST,
        because,
        same_type or buying,
        fixes.show_template(snapshot, pool, advice),
        is_error=not reservation.used and bool(match.in_zone(since_start)),
    )


def _slots_changed_lately(snapshot: Snapshot, match: ReservationMatch) -> bool:
    """Its slots are new, or nodes are being replaced, as in drift and consolidation."""
    began, claims = match.reservation.starts_at, node_pools.claims_of(snapshot, match.pool)
    return (
        (began is not None and snapshot.at - began < SETTLING)
        or any(claim.deleting or claim.on_its_way(snapshot.at) for claim in claims)
        or match.reservation.id in snapshot.derived(_lately_left)
    )


def _lately_left(snapshot: Snapshot) -> set[str]:
    """EC2 lists a terminated instance for about an hour."""
    ended = (instance for instance in snapshot.instances.values() if not instance.alive)
    return {i for instance in ended for i in instance.policy.reservation_ids}
