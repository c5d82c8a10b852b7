"""What each change, and the passing of time, does to a snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from capacity.analysis import matching
from capacity.analysis.reservation_matches import ReservationMatches
from capacity.analysis.shortfall import drain_start
from capacity.analysis.what_if import schedule
from capacity.analysis.what_if.draft import Draft
from capacity.analysis.what_if.launch_settings import edit_launches
from capacity.core.changes import Change, PoolChange, QuotaChange, ReservationChange
from capacity.core.kubernetes.quantities import amount
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Instance, Reservation

SECOND_POOL_SUFFIX = "-reserved"


def apply_changes(draft: Draft, changes: Sequence[Change]) -> None:
    for change in changes:
        match change:
            case PoolChange():
                _change_pool(draft, change)
            case ReservationChange():
                _change_reservation(draft, change)
            case QuotaChange():
                draft.snapshot.quotas[change.quota] = change.value


def move_to(draft: Draft, at: datetime) -> None:
    """Scheduled actions run, and reservations start and end, unless they are late already."""
    now, draft.snapshot.at = draft.snapshot.at, at
    for pool in draft.original.pools:
        for sizes in schedule.sizes_until(pool, now, at):
            _scale(draft, draft.pool(pool.name, pool.location), sizes)
    naming = draft.original.derived(ReservationMatches).naming
    for real in draft.original.reservations.values():
        end = drain_start(real, naming.get(real.id, ()))
        if real.current and end and end <= at:
            _end(draft, draft.reservation(real.id))
        elif real.upcoming and real.starts_at and real.starts_at <= at and not real.is_late(now):
            started = draft.reservation(real.id)
            started.state, started.available = "active", real.total
            _change_reservation(draft, ReservationChange(real.id))


def _scale(draft: Draft, pool: Pool, sizes: schedule.Sizes) -> None:
    pool.requested, pool.max_size = sizes.desired, sizes.maximum
    for instance in [instance for instance in pool.instances if instance.alive]:
        if (pool.obtained or 0) > sizes.desired:
            draft.terminate(pool, [instance])


def _end(draft: Draft, reservation: Reservation) -> None:
    for real in [*draft.snapshot.pools]:
        if inside := [i for i in real.instances if i.alive and i.reservation_id == reservation.id]:
            pool = draft.pool(real.name, real.location)
            if reservation.market == "on-demand":
                draft.put(pool, (replace(instance, reservation_id=None) for instance in inside))
            else:
                draft.terminate(pool, inside)
    reservation.state, reservation.available = "expired", 0


def _change_pool(draft: Draft, change: PoolChange) -> None:
    pool = draft.pool(change.pool, change.location)
    if change.split_off is not None:
        pool = _split(draft, pool, change.split_off)
    if change.alters_launches:
        edit_launches(draft.snapshot, pool, change)
        _empty(draft, pool)
    for name in filter(draft.has_pool, change.also_reaches):
        other = draft.pool(name)
        edit_launches(draft.snapshot, other, _template_part(change))
        _empty(draft, other)
    _resize(draft, pool, change)


def _template_part(change: PoolChange) -> PoolChange:
    return PoolChange(
        change.pool,
        placement_group=change.placement_group,
        reservation_id=None if change.on_group else change.reservation_id,
        market=change.market,
    )


def _empty(draft: Draft, pool: Pool) -> None:
    """Nodes whose instances were not read stay, since the slots that they hold are not known."""
    draft.terminate(pool, [instance for instance in pool.instances if instance.alive])


def _resize(draft: Draft, pool: Pool, change: PoolChange) -> None:
    if change.max_size is not None:
        pool.max_size = change.max_size
    if change.desired is not None:
        pool.requested = change.desired
        if pool.max_size is not None and change.max_size is None:
            pool.max_size = max(pool.max_size, change.desired)
    if change.resume_launches:
        pool.suspended = {key: why for key, why in pool.suspended.items() if key != "Launch"}
    if change.limit:
        state, raised = draft.snapshot.kubernetes, {change.limit[0]: amount(*change.limit)}
        state.node_pools = [
            replace(each, limits=each.limits | raised) if each.pool == pool.name else each
            for each in state.node_pools
        ]


def _split(draft: Draft, first: Pool, nodes: int) -> Pool:
    """The first pool gives up what it lacks, and then what it pays for."""
    second = replace(
        first,
        name=first.name + SECOND_POOL_SUFFIX,
        requested=nodes,
        obtained=0 if first.live else None,
        min_size=0,
        max_size=nodes,
        intended=None,
        group_name=first.group_name and first.group_name + SECOND_POOL_SUFFIX,
        members=[],
        instances=[],
        attempts=[],
        terminations=[],
        scheduled=[],
        health_issues=[],
        suspended={},
        ready=None,
    )
    draft.add_pool(second, like=first)
    paying = [instance for instance in first.instances if instance.pays_on_demand]
    draft.terminate(first, paying[: max(0, nodes - first.gap)])
    first.requested = first.requested and max(0, first.requested - nodes)
    first.intended = first.intended and max(0, first.intended - nodes)
    return second


def _change_reservation(draft: Draft, change: ReservationChange) -> None:
    reservation = draft.reservation(change.reservation)
    if change.total is not None:
        reservation.available = max(0, reservation.available + change.total - reservation.total)
        reservation.total = change.total
    if change.targeted is not None:
        reservation.targeted = change.targeted
    # Running instances move into free slots that they match, with no restart.
    for real in [*draft.snapshot.pools]:
        adopted = [i for i in real.instances if adopts(reservation, i)][: reservation.free]
        if adopted:
            moved = (replace(instance, reservation_id=reservation.id) for instance in adopted)
            draft.put(draft.pool(real.name, real.location), moved)
            reservation.available -= len(adopted)


def adopts(reservation: Reservation, instance: Instance) -> bool:
    if not instance.pays_on_demand or instance.instance_type != reservation.instance_type:
        return False
    launch = LaunchSpec.of_instance(instance)
    return matching.compare(instance.id, launch, [instance.place], reservation).verdict == "match"
