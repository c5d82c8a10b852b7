"""What runs out as a pool grows: addresses, vCPU quota, a spread group, a NodePool's limits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from capacity.analysis import matching
from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.analysis.quotas import quota_for, vcpus_in_use
from capacity.analysis.what_if.draft import Draft
from capacity.core.kubernetes.quantities import amount, describe
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.wording import counted

SPREAD_PER_ZONE = 7
_INTERFACE = re.compile(r"NetworkInterfaces\W+(\d+)")


@dataclass(frozen=True)
class Stop:
    rule: str  # the id of the rule that reports it once it has happened
    summary: str


@dataclass(frozen=True)
class _Need:
    stop: Stop  # also names what is used up
    each: float
    left: float


class Limits:
    """Without `whole_account`, only addresses are counted: AWS itself says how many are left."""

    def __init__(self, draft: Draft, pool: Pool, whole_account: bool) -> None:
        self._snapshot, self._pool, self._whole_account = draft.snapshot, pool, whole_account
        self._needs: dict[tuple[int, SubnetOrZone, bool], list[_Need]] = {}
        self._used: Counter[Stop] = Counter()
        self._released = draft.released.get(pool.name, [])

    def stop(self, launch: LaunchSpec, place: SubnetOrZone, reserved: bool) -> Stop | None:
        needs = self._of(launch, place, reserved)
        return next((n.stop for n in needs if self._used[n.stop] + n.each > n.left), None)

    def count(self, launch: LaunchSpec, place: SubnetOrZone, reserved: bool) -> None:
        for need in self._of(launch, place, reserved):
            self._used[need.stop] += int(need.each)

    def _of(self, launch: LaunchSpec, place: SubnetOrZone, reserved: bool) -> list[_Need]:
        if (key := (id(launch), place, reserved)) not in self._needs:
            needs = self._needs[key] = [*self._addresses(place)]
            if self._whole_account:
                needs += [*self._spread(launch, place), *self._node_pool(launch)]
                needs += [] if reserved else self._quota(launch)
        return self._needs[key]

    def _addresses(self, place: SubnetOrZone) -> Iterator[_Need]:
        subnet = self._snapshot.subnets.get(place.subnet_id or "")
        if subnet and subnet.free_addresses is not None:
            each, free = addresses_per_node(self._pool), subnet.free_addresses
            text = f"Free IP addresses in {subnet.id}: {free:,}. Each node takes {each}."
            yield _Need(Stop("subnet-exhausted", text), each, free)

    def _quota(self, launch: LaunchSpec) -> Iterator[_Need]:
        snapshot = self._snapshot
        quota = quota_for(launch.instance_type, launch.market == "spot")
        info = snapshot.type_info(launch.instance_type)
        if quota and quota[0] in snapshot.quotas and info and info.vcpus:
            code, name = quota
            limit, used = snapshot.quotas[code], snapshot.derived(vcpus_in_use)[code]
            text = f"The {name} quota ({code}) is {limit:.0f} vCPUs, with {used} used or reserved."
            yield _Need(Stop("quota-exceeded", text), info.vcpus, limit - used)

    def _spread(self, launch: LaunchSpec, place: SubnetOrZone) -> Iterator[_Need]:
        group = launch.placement_group
        if group and group.strategy == "spread" and place.zone:
            inside = sum(
                instance.alive and instance.place.zone == place.zone
                for instance in self._snapshot.instances.values()
                if instance.placement_group and matching.same_group(instance.placement_group, group)
            )
            most = counted(SPREAD_PER_ZONE, "instance")
            text = f"The spread placement group {group.label} holds {most} in {place.zone}."
            yield _Need(Stop("placement-group-limit", text), 1, SPREAD_PER_ZONE - inside)

    def _node_pool(self, launch: LaunchSpec) -> Iterator[_Need]:
        snapshot, node_pool = self._snapshot, node_pool_of(self._snapshot, self._pool)
        if node_pool is None:
            return
        adds = node_resources(snapshot, launch.instance_type)
        freed = sum((node_resources(snapshot, i.instance_type) for i in self._released), Counter())
        for resource, limit in node_pool.limits.items():
            used = max(0, node_pool.in_use.get(resource, 0) - freed[resource])
            text = f"The NodePool has a limit of {describe(resource, limit)}."
            if adds[resource]:
                yield _Need(Stop("pool-at-max", text), adds[resource], limit - used)


def node_resources(snapshot: Snapshot, instance_type: str | None) -> Counter[str]:
    """What one node counts for against a NodePool's limits."""
    sizes: dict[str, int | str] = {"nodes": 1}
    if info := snapshot.type_info(instance_type):
        sizes |= {"cpu": info.vcpus or 0, "memory": f"{info.memory_mib or 0}Mi"}
        sizes[f"{(info.gpu_maker or 'nvidia').lower()}.com/gpu"] = info.gpus
        sizes["aws.amazon.com/neuron"] = info.neuron_devices
    return Counter({name: amount(name, size) for name, size in sizes.items()})


def addresses_per_node(pool: Pool) -> int:
    """An interface takes an address, unless it is for EFA only."""
    counts = [1]
    for template in (launch.template for launch in pool.launches if launch.template):
        found = [(m[1], v) for k, v in template.settings.items() if (m := _INTERFACE.match(k))]
        counts.append(len({n for n, _ in found} - {n for n, v in found if v == "efa-only"}))
    return max(counts)
