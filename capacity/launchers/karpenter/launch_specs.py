"""How a pool launches, going by its NodePool and its node class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from capacity.analysis import matching
from capacity.analysis.kubernetes import node_pools
from capacity.analysis.kubernetes.node_labels import CAPACITY_TYPE, ZONES, of_karpenter_type
from capacity.analysis.quotas import quota_for
from capacity.core import catalogue
from capacity.core.coverage import ResourceType
from capacity.core.kubernetes.karpenter import ON_DEMAND, RESERVED, SPOT, NodeClass, SelectorTerm
from capacity.core.kubernetes.scheduling import Labels, Match, Requirement
from capacity.core.kubernetes.state import NodePool, same_cluster
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import LINUX, Reservation, ReservationPolicy, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.resources import find_placement_group

_SPOT_POLICY = ReservationPolicy(by_selector=True)


def describe(snapshot: Snapshot, pool: Pool, node_pool: NodePool) -> None:
    """One launch for each type. Without its class, what the pool has launched stands in."""
    node_class = node_pool.node_class
    if not node_class.was_read:
        if not any(launch.settings_known for launch in pool.launches):
            return
        ids = dict.fromkeys(i for launch in pool.launches for i in launch.policy.reservation_ids)
        node_class = replace(node_class, terms=tuple(map(SelectorTerm, ids)))
    elif not pool.live and not node_class.terms:
        return  # a manifest is judged on its launches only where it selects reservations
    described = _Described(snapshot, pool, node_pool, node_class)
    pool.places, pool.launches = described.places, [*described.launches()]
    pool.selected_reservations = tuple(r.id for r in described.selected if r.current)
    pool.on_demand_strategy = pool.spot_strategy = None
    pool.on_demand_percent = 100 if any(x.market != SPOT for x in pool.launches) else 0


def _pods_insist_on_reserved(snapshot: Snapshot, node_pool: NodePool) -> bool:
    """A NodeClaim takes its pods' requirements too, so the NodePool's fallback is then no use."""
    waiting = node_pools.waiting_for(snapshot, node_pool)
    others = Labels({CAPACITY_TYPE: (ON_DEMAND, SPOT)}, complete=False)
    return bool(waiting) and all(
        shape.placement.match(others) is Match.NO for pods in waiting for shape in pods.shapes
    )


class _Described:
    def __init__(
        self, snapshot: Snapshot, pool: Pool, node_pool: NodePool, node_class: NodeClass
    ) -> None:
        self._snapshot, self._pool, self._node_pool = snapshot, pool, node_pool
        self._class, self._requirements = node_class, node_pool.requirements
        if pool.live and _pods_insist_on_reserved(snapshot, node_pool):
            self._requirements += (Requirement(CAPACITY_TYPE, "In", (RESERVED,)),)
        self.selected = node_pools.selected(snapshot, node_class)
        self.places = self._places()
        self._reachable = [r for r in self.selected if r.current and self._reaches(r)]

    def _allows(self, capacity_type: str) -> bool:
        return node_pools.allows(self._requirements, capacity_type)

    def _places(self) -> list[SubnetOrZone]:
        places = [*self._class.subnets]
        if not places:  # selected by tags that were not resolved, so any of these may be among them
            zones = node_pools.listed_values(self._requirements, *ZONES)
            places = [*self._pool.places]
            for place in (
                *(SubnetOrZone(None, zone, self._snapshot.zone_ids.get(zone)) for zone in zones),
                *(reservation.place for reservation in self.selected if reservation.current),
            ):
                if not any(matching.same_zone(place, known) for known in places):
                    places.append(place)
        return [place for place in places if node_pools.allows_zone(self._requirements, place)]

    def _reaches(self, reservation: Reservation) -> bool:
        zones = {matching.same_zone(place, reservation.place) for place in self.places}
        return zones != {False} and node_pools.allows_slots(
            self._snapshot, self._requirements, reservation
        )

    def launches(self) -> Iterator[LaunchSpec]:
        base, unusable = self._base(), self._unusable_ids()
        opts_out = self._opts_out()
        for name in self._types():
            own = [r for r in self._reachable if r.instance_type == name]
            own = own if self._allows(RESERVED) else []
            ids = (*(r.id for r in own), *self._unread_ids(name), *unusable)
            markets = {r.market for r in own} | ({ON_DEMAND} if self._allows(ON_DEMAND) else set())
            if ids or self._allows(ON_DEMAND) or not self._allows(SPOT):
                policy = ReservationPolicy(
                    opted_out=not ids and (opts_out or not self._allows(ON_DEMAND)),
                    reservation_ids=ids,
                    required=not self._allows(ON_DEMAND),
                    by_selector=True,
                )
                market = "+".join(sorted(markets or self._markets_of(unusable)))
                yield replace(base, instance_type=name, market=market, policy=policy)
            if self._allows(SPOT) and not self._allows(ON_DEMAND):
                yield replace(base, instance_type=name, market=SPOT, policy=_SPOT_POLICY)

    def _markets_of(self, ids: tuple[str, ...]) -> set[str]:
        return {r.market for r in self.selected if r.id in ids} or {ON_DEMAND}

    def _base(self) -> LaunchSpec:
        seen = [launch for launch in self._pool.launches if launch.settings_known]
        group = find_placement_group(
            self._snapshot, self._class.placement_group_name, self._class.placement_group_id
        )
        # A launch template shows the group of the launch that last failed.
        shown = (x.placement_group for x in seen if x.template or not self._class.was_read)
        family = self._node_pool.settings.ami_family
        platform = "Windows" if family == "Windows" else LINUX
        return LaunchSpec(
            None,
            platform=next(
                (launch.platform for launch in seen if launch.platform),
                platform if family or self._class.auto_mode else None,
            ),
            tenancy=next((launch.tenancy for launch in seen), "default"),
            placement_group=group or next(filter(None, shown), None),
        )

    def _opts_out(self) -> bool:
        """Whether a launch outside a selected reservation has the preference none."""
        bought = [i for i in self._pool.instances if not i.policy.has_target and i.launched_at]
        if bought:
            return max(bought, key=lambda i: i.launched_at or self._snapshot.at).policy.opted_out
        if not self._class.auto_mode:
            return True  # the default since Karpenter 1.6
        return any(
            other.node_class.auto_mode and other.node_class.terms
            for other in self._snapshot.kubernetes.node_pools
            if same_cluster(other.cluster, self._node_pool.cluster)
        )

    def _unread_ids(self, instance_type: str | None) -> list[str]:
        """What the class selects among reservations that we do not have."""
        if not self._allows(RESERVED) or self._snapshot.has(ResourceType.RESERVATIONS):
            return []
        types = {term.id: None for term in self._class.terms} | (self._class.resolved or {})
        unread = (i for i in types if i and i not in self._snapshot.reservations)
        return [i for i in unread if types[i] in (None, instance_type)]

    def _unusable_ids(self) -> tuple[str, ...]:
        """What a pool that wants reserved nodes is left with, when it can use no reservation.

        NodePools share a class, so a reservation that suits another of them is no fault.
        """
        wants = RESERVED in node_pools.listed_values(self._requirements, CAPACITY_TYPE)
        if self._reachable or not wants or not self._snapshot.has(ResourceType.RESERVATIONS):
            return ()
        current = [r for r in self.selected if r.current]
        if current:
            return tuple(r.id for r in current if not self._suits_another(r))
        return tuple(term.id for term in self._class.terms if term.id and self._class.was_read)

    def _suits_another(self, reservation: Reservation) -> bool:
        return any(
            other.pool != self._pool.name
            and other.node_class.label == self._class.label
            and node_pools.allows_slots(self._snapshot, other.requirements, reservation)
            for other in self._snapshot.kubernetes.node_pools
        )

    def _types(self) -> list[str | None]:
        """Those that it lists, runs, fails to launch or could have reserved.

        None comes first where the next node may be of any kind, so that no rule assumes a type.
        """
        snapshot, requirements = self._snapshot, self._requirements
        running = [instance.instance_type for instance in self._pool.instances]
        failed = [a.instance_type for a in self._pool.attempts if a.failed]
        reserved = self._reserved_types({*running})
        listed = node_pools.listed_types(requirements)
        names = dict.fromkeys([*failed, *self._pool.instance_types, *running, *listed, *reserved])
        known: list[str | None] = [
            name for name in names if name and node_pools.allows_type(snapshot, requirements, name)
        ]
        if listed and known:
            return known
        if alike := _type_of_the_only_quota(requirements):
            return known or [alike]
        return [None, *known]

    def _reserved_types(self, running: set[str]) -> list[str | None]:
        """A NodePool that allows any type has no interest in most of an account's reservations."""
        snapshot, selected = self._snapshot, {r.instance_type for r in self._reachable}
        names = dict.fromkeys(r.instance_type for r in snapshot.reservations.values() if r.current)
        return [
            name
            for name in names
            if name in selected
            or node_pools.names_type(self._requirements, name or "")
            or any(node_pools.stands_in(snapshot, self._node_pool, name, old) for old in running)
        ]


@lru_cache(maxsize=256)
def _type_of_the_only_quota(requirements: tuple[Requirement, ...]) -> str | None:
    """The smallest type that the requirements allow, if one quota covers all that they allow."""
    types = (catalogue.instance_type(n) for n in catalogue.type_names() if not n.startswith("mac"))
    allowed = [
        info
        for info in filter(None, types)
        if Labels(of_karpenter_type(info), complete=False).match_all(requirements) is not Match.NO
    ]
    if len({quota_for(info.name, spot=False) for info in allowed}) != 1:
        return None
    return min(allowed, key=lambda info: info.vcpus or 0).name
