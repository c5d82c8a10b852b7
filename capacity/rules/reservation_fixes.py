"""Ways to get a pool into a reservation, from the most direct to the most cautious."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from capacity.analysis import matching
from capacity.analysis.reservation_matches import ReservationMatches, on_demand_instances
from capacity.analysis.shortfall import missing_units
from capacity.analysis.what_if.apply import adopts
from capacity.core.changes import ReservationChange
from capacity.core.findings import Fix
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from capacity.rules.fixes import change_pool, first_safe
from capacity.wording import counted


def target(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, reservation: Reservation, summary: str
) -> Fix:
    """A target by id confines a pool to one type and zone, and to the reservation's size."""
    named = {"of_type": launch.instance_type, "reservation_id": reservation.id}
    if reservation.market not in launch.markets:
        named["market"] = reservation.market
        summary += f" Also set the market type to {reservation.market}."
    confined = _confined(snapshot, pool, launch, reservation)
    narrow = f"{summary} Launch only {_where(reservation, confined)}."
    return first_safe(
        None if reservation.is_block and confined else change_pool(pool, summary, **named),
        change_pool(pool, narrow, **named | confined) if confined else None,
        second_pool(snapshot, pool, launch, reservation),
    )


def _where(reservation: Reservation, confined: dict[str, Any]) -> str:
    ungrouped = ", with no placement group" if "placement_group" in confined else ""
    return f"{reservation.instance_type} in {reservation.place.zone_label}{ungrouped}"


def _confined(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, reservation: Reservation
) -> dict[str, Any]:
    """The settings that must change besides, for every launch to suit the reservation."""
    settings: dict[str, Any] = {}
    if any(matching.same_zone(place, reservation.place) is False for place in pool.places):
        subnet = matching.subnet_in_zone(reservation, pool.places, snapshot.subnets.values())
        settings |= {"subnets": (subnet,)} if subnet else {}
    if reservation.instance_type and pool.instance_types != [reservation.instance_type]:
        settings["instance_types"] = (reservation.instance_type,)
    ours, theirs = launch.placement_group, reservation.placement_group
    if ours and not (theirs and matching.same_group(ours, theirs)):
        settings["placement_group"] = ""
    return settings


def second_pool(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, reservation: Reservation
) -> Fix | None:
    if pool.unit != "instances":
        return None
    if reservation.upcoming:
        nodes, size = 0, "Keep the second pool empty until the reservation starts."
    else:
        unreserved = missing_units(snapshot, pool) + len(on_demand_instances(pool))
        wanted = unreserved if pool.live else pool.requested or 0
        nodes = min(wanted, reservation.available)
        size = f"Move {counted(nodes, 'node')} from {pool.name} to the second pool."
        if not nodes:
            return None
    confined = _confined(snapshot, pool, launch, reservation)
    summary = (
        f"Keep {pool.name}'s launch settings, and add a second pool that targets {reservation.id}: "
        f"{_where(reservation, confined)}. {size}"
    )
    return change_pool(
        pool,
        summary,
        of_type=launch.instance_type,
        reservation_id=reservation.id,
        market=None if reservation.market in launch.markets else reservation.market,
        split_off=nodes,
        **confined,
    )


def make_open(snapshot: Snapshot, pool: Pool, reservation: Reservation) -> Fix | None:
    """AWS allows this only while every slot is idle. A pool that names it must keep its slots."""
    named = snapshot.derived(ReservationMatches).naming.get(reservation.id)
    if reservation.used or named or not _is_modifiable(reservation):
        return None
    opened = replace(reservation, targeted=False)
    running = min(reservation.free, sum(adopts(opened, instance) for instance in pool.instances))
    if not running:
        return None
    summary = (
        f"Set the instance match criteria of {reservation.id} to open. The reservation then covers "
        f"{counted(running, 'running instance')}, with no restart. To keep its slots for this pool "
        "alone, target it instead."
    )
    return Fix(summary, change=ReservationChange(reservation.id, targeted=False))


def join_placement_group(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, reservation: Reservation
) -> Fix:
    """Without naming the group or the reservation, a launch cannot reach slots in a group."""
    name = reservation.placement_group.name if reservation.placement_group else None
    summary = f"Launch into the placement group {name}, which holds {reservation.id}."
    return first_safe(
        change_pool(pool, summary, of_type=launch.instance_type, placement_group=name)
        if name
        else None,
        second_pool(snapshot, pool, launch, reservation),
        Fix(f"Target {reservation.id}, and launch with no placement group.", tool=pool.tool),
    )


def enlarge(reservation: Reservation, more: int, otherwise: str) -> Fix:
    if reservation.is_block:
        return Fix(f"A {reservation.noun} cannot grow. Buy another, or {otherwise}.")
    if reservation.fleet_id:
        return Fix(
            f"{reservation.id} cannot be modified directly. Raise the total target capacity of its "
            f"fleet {reservation.fleet_id}, or {otherwise}."
        )
    if reservation.interruptible:
        return Fix(
            f"{reservation.id} is interruptible, and cannot be modified directly. Have its owner "
            f"allocate {more} more from the source reservation, or {otherwise}."
        )
    if not _is_modifiable(reservation):
        return Fix(f"Have {reservation.id} enlarged by {counted(more, 'slot')}, or {otherwise}.")
    change = ReservationChange(reservation.id, total=reservation.total + more)
    return Fix(
        f"Enlarge {reservation.id} by {counted(more, 'slot')}, or {otherwise}.", change=change
    )


def _is_modifiable(reservation: Reservation) -> bool:
    """Whether this account can call ModifyCapacityReservation on it."""
    managed = reservation.is_block or reservation.interruptible or reservation.fleet_id
    return not (managed or reservation.shared or reservation.location)
