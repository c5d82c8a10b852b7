"""A pool's launches and subnets, as they are after a change."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.changes import PoolChange
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import PlacementGroup, Reservation, ReservationPolicy, SubnetOrZone
from capacity.core.snapshot import Snapshot


def edit_launches(snapshot: Snapshot, pool: Pool, change: PoolChange) -> None:
    meant = pool.launch_of(change.of_type)
    launches = [
        _edited(snapshot, launch, change) if launch.template == meant.template else launch
        for launch in pool.launches
    ]
    if change.instance_types is not None:
        listed = {launch.instance_type: launch for launch in reversed(launches)}
        model = next(iter(launches), LaunchSpec(None))
        launches = [
            listed.get(name)
            or replace(model, instance_type=name, weight=weight_of(snapshot, pool, name))
            for name in change.instance_types
        ]
    pool.launches = [x for n, x in enumerate(launches) if x not in launches[:n]]
    if change.prioritized:
        pool.on_demand_strategy = "prioritized"
    if change.subnets is not None:
        pool.places = [_place(snapshot, pool, subnet_id) for subnet_id in change.subnets]


def weight_of(snapshot: Snapshot, pool: Pool, instance_type: str) -> int | None:
    """A type that is new to a weighted pool weighs as much per vCPU as the nearest listed one."""

    def vcpus(name: str | None) -> int:
        info = snapshot.type_info(name)
        return (info and info.vcpus) or 1

    weighted = {x.instance_type: x.weight for x in pool.launches if x.weight}
    if not weighted or instance_type in weighted:
        return weighted.get(instance_type)
    nearest = min(weighted, key=lambda name: abs(vcpus(name) - vcpus(instance_type)))
    return min(999, max(1, round(weighted[nearest] * vcpus(instance_type) / vcpus(nearest))))


def _place(snapshot: Snapshot, pool: Pool, subnet_id: str) -> SubnetOrZone:
    if subnet := snapshot.subnets.get(subnet_id):
        return subnet.place
    return next((p for p in pool.places if p.subnet_id == subnet_id), SubnetOrZone(subnet_id))


def _edited(snapshot: Snapshot, launch: LaunchSpec, change: PoolChange) -> LaunchSpec:
    if change.placement_group is not None:
        launch = replace(launch, placement_group=_group(snapshot, change.placement_group))
    if launch.policy.by_selector:
        return _selecting(launch, snapshot.reservations.get(change.reservation_id or ""))
    if change.reservation_id is not None:
        launch = replace(launch, policy=_policy(launch.policy, change))
    return replace(launch, market=change.market) if change.market else launch


def _selecting(launch: LaunchSpec, reservation: Reservation | None) -> LaunchSpec:
    """A selector adds the reservation to launches of its type, which keep their fallback."""
    if reservation is None or reservation.instance_type != launch.instance_type:
        return launch
    ids = tuple(dict.fromkeys([*launch.policy.reservation_ids, reservation.id]))
    market = "+".join(sorted({*launch.markets, reservation.market}))
    policy = replace(launch.policy, opted_out=False, reservation_ids=ids)
    return replace(launch, market=market, policy=policy)


def _group(snapshot: Snapshot, name: str) -> PlacementGroup | None:
    if not name:
        return None
    known = [
        *snapshot.placement_groups,
        *(r.placement_group for r in snapshot.reservations.values()),
    ]
    return next((group for group in known if group and group.name == name), PlacementGroup(name))


def _policy(old: ReservationPolicy, change: PoolChange) -> ReservationPolicy:
    if old.set_on_group and not change.on_group and (old.opted_out or old.has_target):
        return old  # the group's setting overrides the template's
    return ReservationPolicy(
        reservation_ids=(change.reservation_id,) if change.reservation_id else (),
        required=bool(change.reservation_id) and not change.falls_back,
        set_on_group=change.on_group,
    )
