"""Other subnets and instance types that a pool could use."""

from __future__ import annotations

from operator import attrgetter

from capacity.analysis.kubernetes.node_pools import allows_zone, node_pool_of
from capacity.analysis.matching import subnets_like
from capacity.core import catalogue
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Subnet
from capacity.core.snapshot import Snapshot


def other_subnets(snapshot: Snapshot, pool: Pool) -> list[Subnet]:
    """Subnets like the pool's own that it does not use, the roomiest first."""
    own = {place.subnet_id for place in pool.places}
    others = [s for s in subnets_like(pool.places, snapshot.subnets.values()) if s.id not in own]
    if node_pool := node_pool_of(snapshot, pool):
        others = [s for s in others if allows_zone(node_pool.requirements, s.place)]
    if _stays_in_its_zone(pool):
        others = [s for s in others if s.place.zone in {place.zone for place in pool.places}]
    return sorted((s for s in others if s.free_addresses), key=lambda s: -(s.free_addresses or 0))


def _stays_in_its_zone(pool: Pool) -> bool:
    """Neither a reservation, nor a cluster placement group in use, nor EFA crosses zones."""

    def is_bound(launch: LaunchSpec) -> bool:
        group = launch.placement_group
        is_clustered = group is not None and group.strategy in ("cluster", None)
        return launch.policy.required or launch.uses_efa or (is_clustered and pool.has_nodes)

    return bool(pool.launches) and all(map(is_bound, pool.launches))


def subnets_elsewhere(snapshot: Snapshot, pool: Pool, types: list[str]) -> list[Subnet]:
    offered = {zone for name in types for zone in snapshot.offerings.get(name, ())}
    offered -= {place.zone for place in pool.places}
    by_zone = {s.place.zone: s for s in reversed(other_subnets(snapshot, pool))}
    return [by_zone[zone] for zone in sorted(offered) if zone in by_zone]


_shape = attrgetter("vcpus", "memory_mib", "gpus", "gpu_maker", "neuron_devices", "architectures")


def similar_types(snapshot: Snapshot, pool: Pool, types: list[str]) -> list[str]:
    """Types with the same processors, memory and GPUs, which the same image can boot."""
    wanted = snapshot.type_info(next(iter(types), None))
    if wanted is None or wanted.name != types[0]:  # the catalogue has none of SageMaker's types
        return []
    similar = [
        name
        for name in catalogue.type_names()
        if name[0] == wanted.name[0]
        and name not in (*pool.instance_types, *types)
        and _shape(catalogue.instance_type(name)) == _shape(wanted)
        and catalogue.offered(name, snapshot.region or "") is not False
    ]
    return sorted(similar, key=lambda name: (name[:2] != wanted.name[:2], name))[:4]
