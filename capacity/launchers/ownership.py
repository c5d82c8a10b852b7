"""Gives each instance that no listed pool holds to the pool that its tags name."""

from __future__ import annotations

from collections.abc import Sequence

from capacity.core.coverage import ResourceType
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers.base import Launcher, Origin


class Owners:
    """Finds the pool of an instance or a launch, and adds it to the snapshot if it is new."""

    def __init__(self, launchers: Sequence[Launcher], snapshot: Snapshot) -> None:
        self._launchers, self._snapshot = launchers, snapshot
        self._by_name = {pool.name: pool for pool in snapshot.pools}
        self._by_group = {pool.group_name: pool for pool in snapshot.pools if pool.group_name}

    def of(self, origin: Origin) -> Pool:
        owners = (launcher.owner(origin) for launcher in reversed(self._launchers))
        named = next(pool for pool in owners if pool)
        known = self._by_group.get(named.group_name or "") or self._by_name.get(named.name)
        if known is None:
            known = self._by_name[named.name] = named
            self._snapshot.pools.append(named)
        return known


def assign_instances(launchers: Sequence[Launcher], snapshot: Snapshot) -> None:
    owners, listed = Owners(launchers, snapshot), len(snapshot.pools)
    claimed = {instance.id for pool in snapshot.pools for instance in pool.instances}
    for instance in snapshot.instances.values():
        if instance.alive and instance.id not in claimed:
            pool = owners.of(Origin(instance.tags, instance.instance_type))
            # A counted group lists its members. Others with its tag are warm, or detached.
            if not pool.group_name or pool.obtained is None:
                pool.instances.append(instance)
    for pool in snapshot.pools[listed:]:
        _describe_by_instances(pool, snapshot)


def _describe_by_instances(pool: Pool, snapshot: Snapshot) -> None:
    """What it requested stays unknown, which is not zero."""
    instances = pool.instances
    pool.launches = sorted({LaunchSpec.of_instance(instance) for instance in instances}, key=repr)
    pool.places = sorted({instance.place for instance in instances}, key=repr)
    shared_tags = set.intersection(*({*instance.tags.items()} for instance in instances))
    pool.tags = dict(sorted(shared_tags))
    # An unlisted group may count in weights, which its instances do not show.
    if not pool.group_name and snapshot.has(ResourceType.INSTANCES):
        pool.obtained = sum(instance.state == "running" for instance in instances)
