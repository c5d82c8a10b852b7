"""Gives each instance that no listed pool holds to the pool that its tags name."""

from __future__ import annotations

from collections.abc import Sequence

from capacity.core.coverage import ResourceType
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers.base import Launcher, Origin


class Owners:
    """Finds the pool of an instance or a launch."""

    def __init__(self, launchers: Sequence[Launcher], snapshot: Snapshot) -> None:
        self._launchers, self._snapshot = launchers, snapshot
        self._by_name = {pool.name: pool for pool in snapshot.pools}
        self._by_group = {pool.group_name: pool for pool in snapshot.pools if pool.group_name}

    def named_by(self, origin: Origin) -> Pool:
        """The listed owner, or a new, empty pool with the owner's name."""
        owners = (
            (launcher, launcher.listed_owner(self._snapshot, origin) or launcher.owner(origin))
            for launcher in reversed(self._launchers)
        )
        launcher, pool = next((launcher, pool) for launcher, pool in owners if pool)
        pool.traits = launcher.traits
        return pool

    def pool_of_failed_call(self, origin: Origin) -> Pool | None:
        pools = (x.pool_of_failed_call(self._snapshot, origin) for x in self._launchers)
        return next(filter(None, pools), None)

    def is_probe(self, origin: Origin) -> bool:
        return any(launcher.is_probe(origin) for launcher in self._launchers)

    def of_user_agent(self, origin: Origin) -> list[Pool]:
        """The pools of the launcher that signs this launch."""
        signing = (x for x in self._launchers if x.user_agent and x.user_agent in origin.user_agent)
        return [pool for launcher in signing for pool in launcher.pools(self._snapshot)]

    def known(self, named: Pool) -> Pool | None:
        return self._by_group.get(named.group_name or "") or self._by_name.get(named.name)

    def add(self, named: Pool) -> Pool:
        """The snapshot's pool of that name, which is `named` itself if there was none."""
        known = self.known(named)
        if known is None:
            known = self._by_name[named.name] = named
            self._snapshot.pools.append(named)
            # An unlisted group may count in weights, which its instances do not show.
            if not named.group_name and self._snapshot.has(ResourceType.INSTANCES):
                named.obtained = 0
        return known


def assign_instances(owners: Owners, snapshot: Snapshot) -> None:
    listed = len(snapshot.pools)
    claimed = {instance.id for pool in snapshot.pools for instance in pool.instances}
    for instance in snapshot.instances.values():
        if instance.alive and instance.id not in claimed:
            pool = owners.add(owners.named_by(Origin(instance.tags, instance.instance_type)))
            # A counted group lists its members. Others with its tag are warm, or detached.
            if not pool.group_name or pool.obtained is None:
                pool.instances.append(instance)
    for pool in snapshot.pools[listed:]:
        _describe_by_instances(pool)


def _describe_by_instances(pool: Pool) -> None:
    instances = pool.instances
    pool.launches = sorted({LaunchSpec.of_instance(instance) for instance in instances}, key=repr)
    pool.places = sorted({instance.place for instance in instances}, key=repr)
    shared_tags = set.intersection(*({*instance.tags.items()} for instance in instances))
    pool.tags = dict(sorted(shared_tags))
    if pool.obtained is not None:
        pool.obtained = sum(instance.state == "running" for instance in instances)
