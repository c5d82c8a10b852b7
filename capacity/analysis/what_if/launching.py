"""Plays the launches of a pool that lacks nodes: into reserved slots, On-Demand, or Spot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import ceil

from capacity.analysis import matching
from capacity.analysis.reservation_matches import matches_of
from capacity.analysis.what_if.draft import Draft
from capacity.analysis.what_if.limits import Limits, Stop
from capacity.analysis.what_if.shortages import Shortages
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Instance, Reservation, SubnetOrZone


@dataclass(frozen=True)
class Allocation:
    """Where a pool's request ends up, in the pool's own unit."""

    kept: int = 0  # nodes that run already and stay
    reserved: int = 0  # new nodes in reserved slots
    bought: int = 0  # new nodes that depend on AWS's stock
    missing: int = 0
    had: int = 0  # what the real pool has now
    # Behind the counts: `reserved` by reservation id, the limits that missing nodes ran into, and
    # whether they met what the latest launches failed on.
    slots: dict[str, int] = field(default_factory=dict, compare=False)
    limits: tuple[Stop, ...] = field(default=(), compare=False)
    still_failing: bool = field(default=False, compare=False)

    @property
    def obtained(self) -> int:
        return self.kept + self.reserved + self.bought


@dataclass(frozen=True)
class _Option:
    launch: LaunchSpec
    place: SubnetOrZone
    reservation: Reservation | None = None
    assured: bool = False


def launch_missing(
    draft: Draft, pool: Pool, shortages: Shortages | None, whole_account: bool = False
) -> Allocation:
    real, kept = draft.source[pool.name], pool.obtained or 0
    had = (real.obtained or 0) if real.name == pool.name else 0
    if shortages is None:
        return Allocation(kept, had=had)
    launches = _Launches(draft, pool, shortages, Limits(draft, pool, whole_account))
    taken = [] if "Launch" in pool.suspended else [*launches.play()]
    units = [draft.snapshot.units_of(pool, option.launch.instance_type) or 1 for option in taken]
    started = [_instance(draft, pool, option, n) for n, option in enumerate(taken)]
    draft.start(pool, started, units)
    if pool.gap:
        pool.attempts = [*shortages.lasting, *pool.attempts]
    else:
        pool.gap_since, pool.unmet_since, pool.health_issues = None, None, []
    slots: Counter[str] = Counter()
    for option, number in zip(taken, units, strict=True):
        if option.reservation and option.assured:
            slots[option.reservation.id] += number
    reserved, limits = slots.total(), tuple(dict.fromkeys(launches.stops))
    bought = sum(units) - reserved
    return Allocation(kept, reserved, bought, pool.gap, had, {**slots}, limits, launches.failing)


def _instance(draft: Draft, pool: Pool, option: _Option, number: int) -> Instance:
    launch, reservation = option.launch, option.reservation
    return Instance(
        id=f"new-{pool.name}-{number}",
        instance_type=launch.instance_type or "",
        state="running",
        place=option.place,
        launched_at=draft.snapshot.at,
        market=reservation.market if reservation else launch.market,
        platform=launch.platform,
        tenancy=launch.tenancy,
        image_id=launch.image_id,
        placement_group=launch.placement_group,
        reservation_id=reservation.id if reservation else None,
        policy=launch.policy,
    )


class _Launches:
    def __init__(self, draft: Draft, pool: Pool, shortages: Shortages, limits: Limits) -> None:
        self._limits = limits
        self.stops: list[Stop] = []
        self.failing = False
        self._snapshot, self._pool, self._shortages = draft.snapshot, pool, shortages
        self._snapshot.forget_derived()
        self._places = pool.places or [SubnetOrZone()]
        self._slots = [
            m for m in matches_of(self._snapshot, pool) if m.usable and m.reservation.free
        ]
        self._held = Counter(i.reservation_id for i in draft.released.get(pool.name, ()))
        self._taken: Counter[str] = Counter()  # by reservation id
        self._in_zone = Counter(i.place.zone for i in pool.instances if i.alive)
        self._options = {
            (place, spot): [*self._options_in(place, spot)]
            for place in self._places
            for spot in (False, True)
        }
        # A group balances its zones and follows its list of types, whatever is reserved.
        self._slots_first = not pool.group_name or pool.zone_strategy.startswith("reservations")

    def play(self) -> Iterator[_Option]:
        pool = self._pool
        missing, above_base = pool.gap, max(0, (pool.requested or 0) - pool.on_demand_base)
        spot_share = above_base - ceil(above_base * pool.on_demand_percent / 100)
        spot_share -= sum(i.alive and i.market == "spot" for i in pool.instances)
        for spot in (False, True):
            while missing > (0 if spot else max(0, spot_share)) and (option := self._next(spot)):
                missing -= self._snapshot.units_of(pool, option.launch.instance_type) or 1
                yield option
            missing = min(missing, spot_share)

    def _next(self, spot: bool) -> _Option | None:
        places = sorted(self._places, key=lambda place: self._in_zone[place.zone])
        options = [option for place in places for option in self._options[place, spot]]
        if self._slots_first:
            options.sort(key=lambda option: option.reservation is None)
        stops, failing = [], False
        for option in filter(self._has_slot, options):
            if stop := self._limits.stop(option.launch, option.place, bool(option.reservation)):
                stops.append(stop)
            elif self._escapes_shortages(option):
                self._take(option)
                return option
            else:
                failing = True
        self.stops += stops
        self.failing |= failing
        return None

    def _has_slot(self, option: _Option) -> bool:
        reservation = option.reservation
        return reservation is None or self._taken[reservation.id] < reservation.free

    def _escapes_shortages(self, option: _Option) -> bool:
        reservation = option.reservation
        held = reservation is not None and self._taken[reservation.id] < self._held[reservation.id]
        return self._shortages.allow(option.launch, option.place, option.assured or held)

    def _take(self, option: _Option) -> None:
        self._in_zone[option.place.zone] += 1
        self._limits.count(option.launch, option.place, bool(option.reservation))
        if option.reservation:
            self._taken[option.reservation.id] += 1

    def _options_in(self, place: SubnetOrZone, spot: bool) -> Iterator[_Option]:
        for launch in self._in_order():
            if not self._can_run(launch, place):
                continue
            if spot or launch.market == "spot":
                yield _Option(replace(launch, market="spot"), place)
                continue
            for match in self._slots:
                reservation = match.reservation
                if (
                    match.launch == launch
                    and matching.same_zone(place, reservation.place) is not False
                ):
                    # Slots outside the launch's placement group hold no capacity inside it.
                    assured = match.verdict(matching.PLACEMENT) == "match"
                    where = (
                        place
                        if place.zone
                        else replace(reservation.place, subnet_id=place.subnet_id)
                    )
                    yield _Option(launch, where, reservation, assured)
            if not launch.policy.required and "on-demand" in launch.markets:
                yield _Option(launch, place)

    def _in_order(self) -> list[LaunchSpec]:
        def price(launch: LaunchSpec) -> float:
            rate = self._snapshot.type_rate(launch.instance_type, launch.platform)
            return rate.usd_per_hour / (launch.weight or 1) if rate else 0

        launches = self._pool.launches or [LaunchSpec(None, settings_known=False)]
        by_price = self._pool.on_demand_strategy == "lowest-price"
        return sorted(launches, key=price) if by_price else launches

    def _can_run(self, launch: LaunchSpec, place: SubnetOrZone) -> bool:
        snapshot, name = self._snapshot, launch.instance_type
        info, zones = snapshot.type_info(name), snapshot.offerings.get(name or "")
        if info and info.architectures and launch.architecture not in (None, *info.architectures):
            return False
        return not zones or place.zone is None or bool(zones & {place.zone, snapshot.region})
