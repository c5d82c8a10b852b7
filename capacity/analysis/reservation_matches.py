"""Each pool beside each reservation that concerns it, worked out once for all the rules."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Set
from dataclasses import dataclass

from capacity.analysis import matching
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import Comparison
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import SAGEMAKER_PREFIX, Instance, Reservation, SubnetOrZone
from capacity.core.snapshot import Snapshot

# What the rules on placement and reservations rest on, beside the reservations themselves.
LAUNCH_DATA = (
    ResourceType.LAUNCH_TEMPLATES,
    ResourceType.LAUNCH_CONFIGURATIONS,
    ResourceType.PLACEMENT_GROUPS,
    ResourceType.SUBNETS,
    ResourceType.ZONES,
    ResourceType.IMAGES,
)
# Each targeted reservation that a pool could name costs a finding and a fix check. Beyond so many
# of one kind, the rest are reported once each, as idle.
MOST_ALIKE = 3
# Up to so many open ones are each reported for every pool. Beyond that, a pool gets a part of them.
MANY_ALIKE = 10


class _Verdicts:
    """What a comparison comes to. A launch has one for all the reservations that are alike."""

    def __init__(self, comparison: Comparison) -> None:
        self.of = {row.name: row.verdict for row in comparison.attributes}
        self.differing = {row.name for row in comparison.blockers}
        self.unknown = {name for name, verdict in self.of.items() if verdict == "unknown"}
        self.agreeing = self.of.keys() - self.differing - self.unknown
        self.serves = self.differing <= {matching.PLACEMENT} and self.agreeing.issuperset(
            (matching.TYPE, matching.ZONE, matching.PREFERENCE)
        )
        self.in_doubt = self.differing <= {matching.PREFERENCE} and bool(
            self.unknown & {*matching.PHYSICAL, matching.PREFERENCE}
        )


@dataclass(slots=True)
class ReservationMatch:
    pool: Pool
    launch: LaunchSpec
    reservation: Reservation
    _verdicts: _Verdicts

    @property
    def comparison(self) -> Comparison:
        """Made anew each time. To choose among many matches, ask the other methods."""
        return matching.compare(self.pool.name, self.launch, self.pool.places, self.reservation)

    @property
    def kind(self) -> Hashable:
        """Shared by the matches of one launch whose reservations are alike."""
        return self._verdicts

    def verdict(self, name: str) -> str:
        return self._verdicts.of[name]

    @property
    def blockers(self) -> Set[str]:
        """The names of the attributes that differ."""
        return self._verdicts.differing

    def differs(self, *names: str) -> bool:
        return not self._verdicts.differing.isdisjoint(names)

    def agrees(self, *names: str) -> bool:
        return self._verdicts.agreeing.issuperset(names)

    def differs_only_in(self, *names: str) -> bool:
        return self._verdicts.differing.issubset(names)

    @property
    def by_id(self) -> bool:
        policy = self.launch.policy
        return self.reservation.id in policy.reservation_ids and not policy.opted_out

    @property
    def named(self) -> bool:
        return bool(matching.targets(self.launch.policy, self.reservation))

    @property
    def serves(self) -> bool:
        """The launch targets it, or matches it and may use it. Placement groups are not asked."""
        return self._verdicts.serves or self.by_id

    @property
    def usable(self) -> bool:
        return self.serves and not self.blockers

    @property
    def in_doubt(self) -> bool:
        """Nothing but the preference is known to differ, and something could not be compared."""
        return self._verdicts.in_doubt

    def in_zone(self, instances: list[Instance]) -> list[Instance]:
        return [i for i in instances if matching.same_zone(i.place, self.reservation.place)]

    def explained(self, snapshot: Snapshot) -> Comparison:
        return matching.compare(
            self.pool.name,
            self.launch,
            self.pool.places,
            self.reservation,
            snapshot.subnets.values(),
        )


class ReservationMatches:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        current = [r for r in snapshot.reservations.values() if r.current]
        self._position = {reservation.id: index for index, reservation in enumerate(current)}
        kinds: dict[Hashable, int] = {}
        self._kind = {
            r.id: kinds.setdefault(matching.compared_part(r), len(kinds))
            for r in snapshot.reservations.values()
        }
        # By type and resource group. Those whose groups were not read are also under None.
        self._members: dict[tuple[str | None, str | None], list[Reservation]] = defaultdict(list)
        for reservation in current:
            groups = (None,) if reservation.group_arns is None else reservation.group_arns
            for arn in {*groups, *reservation.reached_through}:
                self._members[reservation.instance_type, arn].append(reservation)
        self._of_pool: dict[int, list[ReservationMatch]] = {}
        self.naming: dict[str, list[Pool]] = defaultdict(list)
        self.holders: dict[str, Counter[str]] = defaultdict(Counter)
        for pool in snapshot.pools:
            named = {i for launch in pool.launches for i in self._named_by(launch)}
            for reservation_id in named.union(pool.selected_reservations):
                self.naming[reservation_id].append(pool)
                plan = snapshot.reservations.get(reservation_id)
                if plan and plan.is_training_plan and pool.obtained:  # EC2 lists no such instances
                    self.holders[reservation_id][pool.name] = pool.obtained
            for instance in pool.instances:
                if instance.alive and instance.reservation_id:
                    self.holders[instance.reservation_id][pool.name] += 1
        self._waiting = [pool for pool in snapshot.pools if missing_units(snapshot, pool)]
        self._demand: dict[str, Counter[int]] | None = None
        self._total_demand: dict[str, int] = {}
        self._unnamed: dict[str | None, dict[SubnetOrZone, list[Reservation]]] = defaultdict(dict)
        for reservation in self._few_of_each_kind(filter(self._concerns_others, current)):
            by_zone = self._unnamed[reservation.instance_type]
            by_zone.setdefault(reservation.place, []).append(reservation)

    def _concerns_others(self, reservation: Reservation) -> bool:
        """Whether a pool that does not name it has a use for it. This spares most comparisons."""
        if not reservation.targeted or (reservation.upcoming and reservation.group_arns):
            return True
        return bool(reservation.free if reservation.standby else self._unclaimed(reservation))

    def _few_of_each_kind(self, reservations: Iterable[Reservation]) -> Iterator[Reservation]:
        """Every open one, and of targeted ones that are alike, those that are most to spare."""
        alike = defaultdict(list)
        for r in reservations:
            if r.targeted:
                settings = r.instance_type, r.place, r.platform, r.tenancy, r.placement_group
                alike[*settings, r.market, r.state, r.standby, r.billed_to_us].append(r)
            else:
                yield r
        for listed in alike.values():
            listed.sort(key=lambda r: (r.id in self.naming, -self._unclaimed(r)))
            yield from listed[:MOST_ALIKE]

    def _named_by(self, launch: LaunchSpec) -> list[str]:
        if launch.policy.opted_out:
            return []
        in_group = self._in_groups(launch, *launch.policy.group_arns)
        return [*launch.policy.reservation_ids, *(reservation.id for reservation in in_group)]

    def _in_groups(self, launch: LaunchSpec, *arns: str | None) -> list[Reservation]:
        return [r for arn in arns for r in self._members.get((launch.instance_type, arn), ())]

    def _within_reach(self, pool: Pool, launch: LaunchSpec) -> list[Reservation]:
        """Beside those that it names by id. One in a zone where it never launches is left out."""
        arns = launch.policy.group_arns
        found = self._in_groups(launch, *arns, None) if arns else []
        selected = filter(None, map(self._snapshot.reservations.get, pool.selected_reservations))
        found += (r for r in selected if r.free and r.instance_type == launch.instance_type)
        for zone, listed in self._unnamed.get(launch.instance_type, {}).items():
            if {matching.same_zone(place, zone) for place in pool.places} != {False}:
                found += listed
        return sorted(found, key=lambda reservation: self._position[reservation.id])

    def targets(self, pool: Pool, reservation: Reservation) -> bool:
        """Whether a launch names it. A pool may also select one that it cannot launch into."""
        return any(reservation.id in self._named_by(launch) for launch in pool.launches)

    def of(self, pool: Pool) -> list[ReservationMatch]:
        if id(pool) not in self._of_pool:
            self._of_pool[id(pool)] = self._compare_all(pool) if pool.buys_on_demand else []
        return self._of_pool[id(pool)]

    def _compare_all(self, pool: Pool) -> list[ReservationMatch]:
        known, matches = self._snapshot.reservations, []
        for launch in pool.launches:
            if launch.market == "spot" or not launch.settings_known:
                continue
            candidates = {i: known[i] for i in launch.policy.reservation_ids if i in known}
            if in_account(self._snapshot, pool) and (
                not launch.policy.required or not candidates or on_demand_instances(pool)
            ):
                candidates |= {r.id: r for r in self._within_reach(pool, launch)}
            elif missing_units(self._snapshot, pool):
                candidates |= {r.id: r for r in self._within_reach(pool, launch) if r.free}
            verdicts: dict[tuple[int, bool], _Verdicts] = {}
            for reservation in candidates.values():
                kind = self._kind[reservation.id], reservation.id in launch.policy.reservation_ids
                if kind not in verdicts:
                    comparison = matching.compare(pool.name, launch, pool.places, reservation)
                    verdicts[kind] = _Verdicts(comparison)
                matches.append(ReservationMatch(pool, launch, reservation, verdicts[kind]))
        return matches

    def spare(self, reservation: Reservation, beside: Pool | None = None) -> int:
        """Free slots that no other pool is about to take."""
        if self._demand is None:
            self._demand = defaultdict(Counter)
            for pool in self._waiting:
                for match in self.of(pool):
                    if match.usable:
                        wanted = missing_instances(self._snapshot, pool, match.launch)
                        self._demand[match.reservation.id][id(pool)] = wanted
            self._total_demand = {key: wanted.total() for key, wanted in self._demand.items()}
        others = (
            self._total_demand.get(reservation.id, 0) - self._demand[reservation.id][id(beside)]
        )
        return max(0, reservation.free - others)

    def unwanted(self, reservation: Reservation, beside: Pool) -> int:
        """Free slots beyond those that other pools which name it may grow into."""
        return min(self._unclaimed(reservation, beside), self.spare(reservation, beside))

    def _unclaimed(self, reservation: Reservation, beside: Pool | None = None) -> int:
        wanted = 0
        for pool in self.naming.get(reservation.id, ()):
            if pool.live and pool is not beside and self.targets(pool, reservation):
                if not pool.requested:
                    return 0
                held = self.holders[reservation.id][pool.name]
                wanted += max(0, max(pool.max_size or 0, pool.requested) - held)
        return max(0, reservation.free - wanted)


def matches_of(snapshot: Snapshot, pool: Pool) -> list[ReservationMatch]:
    return snapshot.derived(ReservationMatches).of(pool)


def on_demand_instances(pool: Pool) -> list[Instance]:
    return [instance for instance in pool.instances if instance.pays_on_demand]


def missing_instances(snapshot: Snapshot, pool: Pool, launch: LaunchSpec) -> int:
    return snapshot.instances_for(pool, launch.instance_type, missing_units(snapshot, pool))


def any_idle(snapshot: Snapshot, pool: Pool) -> bool:
    """Whether a reservation that the pool might use has a free slot, going by type alone."""
    idle_types = snapshot.derived(_idle_types)
    types_known = pool.launches and all(launch.instance_type for launch in pool.launches)
    if types_known:
        return bool(idle_types & {*pool.instance_types})
    return any(not str(name).startswith(SAGEMAKER_PREFIX) for name in idle_types)


def _idle_types(snapshot: Snapshot) -> set[str | None]:
    return {r.instance_type for r in snapshot.reservations.values() if r.free}


def has_capacity_errors(snapshot: Snapshot, pool: Pool) -> bool:
    """Short, and its latest launches failed with no more than a vague lack of capacity."""
    shortfall = shortfall_of(snapshot, pool)
    return shortfall.short and any(f.market != "spot" for f in shortfall.errors_of(*VAGUE))


def in_account(snapshot: Snapshot, pool: Pool) -> bool:
    """Whether the account that was read is where this pool lives, as far as regions tell."""
    return pool.region is None or snapshot.region in (None, pool.region)
