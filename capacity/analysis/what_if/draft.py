"""A copy of a snapshot that may be edited. Only what is edited is really copied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import replace

from capacity.analysis.kubernetes.pending_pods import GRACE
from capacity.analysis.shortfall import GAP_PATIENCE
from capacity.core.attempts import Outcome
from capacity.core.documents import Location
from capacity.core.pools import Member, Pool
from capacity.core.resources import Instance, Reservation
from capacity.core.snapshot import Snapshot


class Draft:
    def __init__(self, original: Snapshot) -> None:
        self.original = original
        self.snapshot = replace(
            original,
            pools=[*original.pools],
            reservations={**original.reservations},
            instances={**original.instances},
            subnets={**original.subnets},
            quotas={**original.quotas},
            kubernetes=copy(original.kubernetes),
            _derived={},
        )
        self._index = {(pool.name, pool.location): n for n, pool in enumerate(original.pools)}
        self._changed: dict[int, Pool] = {}
        self.source: dict[str, Pool] = {}  # each changed live pool, as it really is
        self.released: dict[str, list[Instance]] = {}  # the nodes that each pool gave up

    @property
    def changed_pools(self) -> list[Pool]:
        return [*self._changed.values()]

    def has_pool(self, name: str, location: Location | None = None) -> bool:
        return (name, location) in self._index

    def pool(self, name: str, location: Location | None = None) -> Pool:
        """The pool, to be edited. Its lists are shared with the original: assign new ones."""
        position = self._index[name, location]
        if position not in self._changed:
            real = self.snapshot.pools[position]
            pool = self._changed[position] = self.snapshot.pools[position] = copy(real)
            if pool.live:
                self.source[name] = real
                if pool.requested is None and (pool.unfilled or pool.obtained is not None):
                    pool.obtained = pool.obtained or 0
                    pool.requested = pool.obtained + pool.unfilled
                pool.unfilled = 0
        return self._changed[position]

    def add_pool(self, pool: Pool, like: Pool) -> None:
        self._index[pool.name, pool.location] = position = len(self.snapshot.pools)
        self.snapshot.pools.append(pool)
        self._changed[position] = pool
        if pool.live:
            self.source[pool.name] = self.source[like.name]

    def reservation(self, reservation_id: str) -> Reservation:
        """The reservation, to be edited."""
        found = self.snapshot.reservations[reservation_id]
        if found is self.original.reservations[reservation_id]:
            found = self.snapshot.reservations[reservation_id] = copy(found)
        return found

    def forget_failures(self, pool: Pool) -> None:
        """Make it a pool that has long lacked nodes, for no recorded reason."""
        pool.attempts = [
            attempt for attempt in pool.attempts if attempt.outcome is Outcome.LAUNCHED
        ]
        pool.gap_since, pool.rolled_at = self.snapshot.at - GAP_PATIENCE, None

    def restart_waits(self) -> None:
        """A trial gives no autoscaler the time to act, so no work may count as stalled."""
        state, recently = self.snapshot.kubernetes, self.snapshot.at - GRACE
        state.workloads = [
            replace(w, since=w.since and max(w.since, recently)) for w in state.workloads
        ]
        for pool in self.changed_pools:
            pool.waiting = []
        self.snapshot.forget_derived()

    def put(self, pool: Pool, instances: Iterable[Instance]) -> None:
        """Store new versions of some of the pool's instances."""
        by_id = {instance.id: instance for instance in instances}
        self.snapshot.instances |= by_id
        pool.instances = [by_id.get(instance.id, instance) for instance in pool.instances]

    def terminate(self, pool: Pool, instances: list[Instance]) -> None:
        gone = {instance.id for instance in instances}
        serving = {member.instance_id: member.units for member in pool.members if member.in_service}
        if not pool.members:
            serving = {i.id: 1 for i in instances if i.state == "running"}
        if pool.obtained is not None:
            pool.obtained = max(0, pool.obtained - sum(serving.get(key, 0) for key in gone))
        pool.instances = [instance for instance in pool.instances if instance.id not in gone]
        pool.members = [member for member in pool.members if member.instance_id not in gone]
        pool.ready = pool.ready and min(pool.ready, len(pool.instances))
        self.released[pool.name] = [*self.released.get(pool.name, ()), *instances]
        for key in gone:
            self.snapshot.instances.pop(key, None)
        self._occupy(instances, -1)

    def start(self, pool: Pool, instances: list[Instance], units: list[int]) -> None:
        self.snapshot.instances |= {instance.id: instance for instance in instances}
        pool.instances = [*pool.instances, *instances]
        if pool.members or pool.group_name:
            pool.members = pool.members + [
                Member(i.id, i.instance_type, "InService", weight, i.place.zone)
                for i, weight in zip(instances, units, strict=True)
            ]
        pool.obtained = (pool.obtained or 0) + sum(units)
        pool.ready = None if pool.ready is None else pool.ready + len(instances)
        self._occupy(instances, 1)

    def _occupy(self, instances: list[Instance], sign: int) -> None:
        for key, number in Counter(i.reservation_id or "" for i in instances).items():
            if key in self.snapshot.reservations:
                reservation = self.reservation(key)
                reservation.available = min(
                    reservation.total, reservation.available - sign * number
                )
        for key, number in Counter(i.place.subnet_id or "" for i in instances).items():
            subnet = self.snapshot.subnets.get(key)
            if subnet and subnet.free_addresses is not None:
                left = max(0, subnet.free_addresses - sign * number)
                self.snapshot.subnets[key] = replace(subnet, free_addresses=left)
