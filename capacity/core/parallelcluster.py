"""A ParallelCluster queue, as far as it decides which types and subnets come first."""

from __future__ import annotations

from dataclasses import dataclass, field

from capacity.core.documents import Location
from capacity.core.pools import Pool
from capacity.core.resources import Instance

# By CapacityType. Both prioritized strategies came with ParallelCluster 3.14.0.
STRATEGIES: dict[str, tuple[str, ...]] = {
    "ONDEMAND": ("lowest-price", "prioritized"),
    "SPOT": (
        "lowest-price",
        "capacity-optimized",
        "price-capacity-optimized",
        "capacity-optimized-prioritized",
    ),
    "CAPACITY_BLOCK": (),
}
PRIORITIZED = {"ONDEMAND": "prioritized", "SPOT": "capacity-optimized-prioritized"}
ALL_STRATEGIES = frozenset(name for names in STRATEGIES.values() for name in names)


@dataclass
class ComputeResource:
    name: str
    pool: Pool
    flexible: bool  # lists `Instances`; the strategy does not touch a single `InstanceType`
    nodes: list[Instance] | None = None  # None: no running cluster is known to be this one


@dataclass
class SlurmQueue:
    name: str
    capacity_type: str | None  # None: a placeholder
    strategy: str | None  # None: not set, or not known
    strategy_known: bool = True
    single_zone: Location | None = None  # where EnableSingleAvailabilityZone is switched on
    resources: list[ComputeResource] = field(default_factory=list)
    rival_clusters: tuple[str, ...] = ()  # running clusters that the file cannot be told from

    @property
    def prioritized(self) -> bool:
        return bool(self.strategy) and self.strategy == PRIORITIZED.get(self.capacity_type or "")
