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
    if change.reservation_id and meant.policy.by_selector:
        launches = _selecting(launches, snapshot.reservations.get(change.reservation_id))
        pool.on_demand_percent = 100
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
        return launch
    if change.reservation_id is not None:
        launch = replace(launch, policy=_policy(launch.policy, change))
    return replace(launch, market=change.market) if change.market else launch


def _selecting(launches: list[LaunchSpec], reservation: Reservation | None) -> list[LaunchSpec]:
    """A selector adds the reservation to the launch of its type, which keeps its fallback."""
    own = [x for x in launches if reservation and x.instance_type == reservation.instance_type]
    if reservation is None or not own:
        return launches
    old = next((launch for launch in own if launch.market != "spot"), None)
    new = old or replace(
        own[0], market=reservation.market, policy=replace(own[0].policy, required=True)
    )
    ids = tuple(dict.fromkeys([*new.policy.reservation_ids, reservation.id]))
    market = "+".join(sorted({*new.markets, reservation.market}))
    new = replace(
        new, market=market, policy=replace(new.policy, opted_out=False, reservation_ids=ids)
    )
    return [new if launch is old else launch for launch in launches] if old else [new, *launches]


def _group(snapshot: Snapshot, name: str) -> PlacementGroup | None:
    if not name:
        return None
    known = [
        *snapshot.placement_groups,
        *(r.placement_group for r in snapshot.reservations.values()),
    ]
    return next((group for group in known if group and group.name == name), PlacementGroup(name))


def _policy(old: ReservationPolicy, change: PoolChange) -> ReservationPolicy:
    overridden = old.set_on_group and (old.opted_out or old.has_target)
    if overridden and not change.on_group and change.split_off is None:
        return old  # the group's setting overrides the template's
    return ReservationPolicy(
        reservation_ids=(change.reservation_id,) if change.reservation_id else (),
        required=bool(change.reservation_id) and not change.falls_back,
        set_on_group=change.on_group,
    )
