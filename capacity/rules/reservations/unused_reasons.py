"""Why a pool does not use an idle reservation that would suit it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.explanation import preferred_types
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.reservation_matches import (
    MANY_ALIKE,
    ReservationMatch,
    ReservationMatches,
    has_capacity_errors,
    matches_of,
    missing_instances,
    on_demand_instances,
)
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.changes import PoolChange
from capacity.core.pools import LaunchSpec
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes, reservation_fixes
from capacity.rules.reservations.obstacles import Obstacle, Reason
from capacity.rules.reservations.selector_reasons import selector_reason
from capacity.wording import listed


def reasons_by_pool(snapshot: Snapshot) -> dict[int, list[tuple[ReservationMatch, Reason | None]]]:
    """By `id(pool)`: each idle reservation that concerns it, and why it goes unused, if known."""
    found, offers = {}, Counter[str]()
    for pool in snapshot.pools:
        if on_demand_instances(pool) or missing_units(snapshot, pool) or not pool.live:
            idle = (m for m in matches_of(snapshot, pool) if m.reservation.free)
            offered = _offered(snapshot, [m for m in idle if not m.reservation.standby], offers)
            found[id(pool)] = [(match, _reason(snapshot, match)) for match in offered]
            offers.update(match.reservation.id for match, reason in found[id(pool)] if reason)
    return found


def _offered(
    snapshot: Snapshot, matches: list[ReservationMatch], offers: Counter[str]
) -> list[ReservationMatch]:
    """Each costs a finding and a fix check, so many alike open ones are dealt out among pools."""
    index, by_kind = snapshot.derived(ReservationMatches), defaultdict(list)
    for match in matches:
        if not (match.reservation.targeted or match.launch.policy.by_selector):
            by_kind[match.kind].append(match)
    passed_over: set[int] = set()
    for alike in (alike for alike in by_kind.values() if len(alike) > MANY_ALIKE):
        pool, launch = alike[0].pool, alike[0].launch
        wanted = len(on_demand_instances(pool)) + missing_instances(snapshot, pool, launch)
        alike.sort(key=lambda m: (not index.spare(m.reservation, m.pool), offers[m.reservation.id]))
        for taken, match in enumerate(alike):
            if wanted <= 0 < taken:
                passed_over.update(map(id, alike[taken:]))
                break
            wanted -= match.reservation.free
    return [match for match in matches if id(match) not in passed_over]


def _reason(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    pool, reservation, index = match.pool, match.reservation, snapshot.derived(ReservationMatches)
    if match.launch.policy.by_selector:
        return selector_reason(snapshot, match)
    if match.in_doubt or not (
        match.differs_only_in(matching.PREFERENCE) or _needs_block(snapshot, match)
    ):
        return None
    unnamed = reservation.targeted and not match.named
    if not (index.unwanted if unnamed else index.spare)(reservation, pool):
        return None
    if match.launch.policy.opted_out:
        return _opted_out(snapshot, match)
    preferred = _preferred_instances(match)
    if (preferred or _would_prefer_another(match)) and (match.serves or unnamed):
        return _type_not_first(snapshot, match, preferred)
    if unnamed:
        return _not_targeted(snapshot, match)
    if not match.serves:
        return None
    return _outside_its_group(snapshot, match) or _zone_balance(snapshot, match)


def _needs_block(snapshot: Snapshot, match: ReservationMatch) -> bool:
    """A Block ends, and ends its nodes, so it is urged only on a pool that gets no others."""
    return (
        match.reservation.is_block
        and not match.named
        and match.differs_only_in(matching.PREFERENCE, matching.MARKET)
        and match.agrees(matching.TYPE, matching.ZONE, matching.PLATFORM)
        and has_capacity_errors(snapshot, match.pool)
    )


def _outside_its_group(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    """A launch with no placement group fails beside open slots that are in one."""
    pool, reservation = match.pool, match.reservation
    group, errors = reservation.placement_group, shortfall_of(snapshot, pool).errors_of(*VAGUE)
    if group is None or match.named or match.launch.placement_group:
        return None
    fails_here = any(failed.zone in (None, reservation.place.zone) for failed in errors)
    if not (fails_here and has_capacity_errors(snapshot, pool)):
        return None
    advice = f"Target {reservation.id}, or launch into the placement group {group.label}."
    because = (
        f"the reservation is in the placement group {group.label}, and the pool names neither "
        "that group nor the reservation."
    )
    fix = reservation_fixes.target(snapshot, pool, match.launch, reservation, advice)
    return Reason(Obstacle.NOT_TARGETED, because, _bought_by_launch(match), fix)


def _bought_by_launch(match: ReservationMatch) -> list[Instance]:
    """Without a group, a pool's launches may differ in more than their type."""
    instances, launch = on_demand_instances(match.pool), match.launch
    if match.pool.group_name:
        return instances
    here = [i for i in match.in_zone(instances) if i.instance_type == launch.instance_type]
    # An instance belongs to the launch that was inferred from it, if there is one.
    others = [other for other in match.pool.launches if other != launch]
    return [i for i in here if LaunchSpec.of_instance(i) not in others]


def _opted_out(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    pool, reservation = match.pool, match.reservation
    buying = _bought_by_launch(match)
    if not buying and not has_capacity_errors(snapshot, pool) and pool.live:
        return None
    where = (
        "the Auto Scaling group has" if match.launch.policy.set_on_group else "its launches have"
    )
    overridden = " That preference overrides the reservation target." if match.named else ""
    advice = f"Remove the Capacity Reservation preference `none`, and target {reservation.id}."
    fix = reservation_fixes.target(snapshot, pool, match.launch, reservation, advice)
    if not (reservation.targeted or match.named or pool.traits.hides_settings):
        advice = (
            f"Remove the Capacity Reservation preference `none`. {reservation.id} is open, and "
            "needs no target."
        )
        any_open = {"of_type": match.launch.instance_type, "reservation_id": ""}
        fix = fixes.first_safe(fixes.change_pool(pool, advice, **any_open), fix)
    because = (
        f"{where} the Capacity Reservation preference `none`, which opts out of every "
        f"reservation.{overridden}"
    )
    return Reason(Obstacle.OPTED_OUT, because, buying, fix, is_error=pool.live)


def _not_targeted(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    pool, reservation = match.pool, match.reservation
    buying, short = _bought_by_launch(match), has_capacity_errors(snapshot, pool)
    if not buying and not short and (pool.live or match.launch.policy.has_target):
        return None
    advice = f"Target {reservation.id}."
    fix = fixes.first_safe(
        reservation_fixes.make_open(snapshot, pool, reservation),
        reservation_fixes.target(snapshot, pool, match.launch, reservation, advice),
    )
    # Slots that someone else pays for, or that another pool names, may be meant for them.
    ours = reservation.billed_to_us and not any(
        other.live for other in snapshot.derived(ReservationMatches).naming.get(reservation.id, ())
    )
    because = (
        "the reservation accepts only launches that target it, and the pool does not target it."
    )
    return Reason(
        Obstacle.NOT_TARGETED, because, buying, fix, is_error=short or (pool.live and ours)
    )


def _preferred_types(match: ReservationMatch) -> list[str]:
    return preferred_types(match.pool, match.reservation.instance_type)


def _preferred_instances(match: ReservationMatch) -> list[Instance]:
    return [
        i for i in on_demand_instances(match.pool) if i.instance_type in _preferred_types(match)
    ]


def _would_prefer_another(match: ReservationMatch) -> bool:
    in_order = not match.pool.live and match.pool.on_demand_strategy == "prioritized"
    return in_order and not match.launch.policy.required and bool(_preferred_types(match))


def _type_not_first(snapshot: Snapshot, match: ReservationMatch, buying: list[Instance]) -> Reason:
    pool, reserved = match.pool, str(match.reservation.instance_type)
    order = [reserved, *(name for name in pool.instance_types if name != reserved)]
    advice = (
        f"List {reserved} first, with the allocation strategy prioritized, and replace the nodes "
        "of other types."
    )
    fix = fixes.set_types(snapshot, pool, order, advice, in_order=True)
    if not match.serves and isinstance(fix.change, PoolChange):
        advice += f" The launches must also target {match.reservation.id}."
        both = replace(fix.change, of_type=reserved, reservation_id=match.reservation.id)
        fix = replace(fix, summary=advice, change=both)
    second = reservation_fixes.second_pool(snapshot, pool, match.launch, match.reservation)
    because = (
        f"{listed(_preferred_types(match))} comes before {reserved} in the pool's instance types."
        if pool.on_demand_strategy == "prioritized"
        else f"the {pool.on_demand_strategy} allocation strategy prefers another type to "
        f"{reserved}."
    )
    fix = fixes.first_safe(fix, second)
    return Reason(Obstacle.TYPE_NOT_FIRST, because, buying, fix, is_error=pool.live)


def _zone_balance(snapshot: Snapshot, match: ReservationMatch) -> Reason | None:
    pool, reservation = match.pool, match.reservation
    if match.launch.policy.required or not pool.traits.is_declared:
        return None
    elsewhere = [
        instance
        for instance in on_demand_instances(pool)
        if matching.same_zone(instance.place, reservation.place) is False
        and (pool.group_name or instance.instance_type == reservation.instance_type)
    ]
    failing_in = {failed.zone for failed in shortfall_of(snapshot, pool).errors_of(*VAGUE)}
    fails_elsewhere = has_capacity_errors(snapshot, pool) and not failing_in & {
        None,
        reservation.place.zone,
    }
    if not elsewhere and not fails_elsewhere:
        return None
    subnet = matching.subnet_in_zone(reservation, pool.places, ())
    advice = (
        f"Launch only in {reservation.place.zone_label}, or reserve capacity in each of the pool's "
        "zones."
    )
    if pool.traits.has_group_strategies:
        advice += (
            " Or target the reservation, with the Availability Zone distribution strategy "
            "reservations-then-balanced."
        )
    fix = fixes.first_safe(
        fixes.set_subnets(snapshot, pool, [subnet] if subnet else [], advice),
        reservation_fixes.second_pool(snapshot, pool, match.launch, reservation),
    )
    because = (
        "the pool spreads over Availability Zones, and the slots are all in "
        f"{reservation.place.zone_label}."
    )
    return Reason(Obstacle.ZONE_BALANCE, because, elsewhere, fix)
