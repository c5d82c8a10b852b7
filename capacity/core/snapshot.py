"""Everything known about one account and region at one moment, config files included."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import Any, TypeVar

from capacity.core import catalogue
from capacity.core.coverage import NOT_READ, Coverage, FetchStatus, ResourceType
from capacity.core.derived_names import DerivedName
from capacity.core.documents import Location
from capacity.core.findings import NotChecked
from capacity.core.kubernetes.state import KubernetesState
from capacity.core.parallelcluster import SlurmCluster, SlurmQueue
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.ray.state import RayCluster
from capacity.core.resources import (
    LINUX,
    SAGEMAKER_PREFIX,
    Activity,
    Image,
    Instance,
    InstanceType,
    PlacementGroup,
    Rate,
    Reservation,
    Subnet,
    TemplateVersion,
)

T = TypeVar("T")


@dataclass(frozen=True)
class UnknownOption:
    """A flag or key that its tool does not know."""

    subject: str
    tool: str
    option: str
    nearest: str | None
    consequence: str  # a sentence: what the tool does on meeting it
    location: Location | None = None


@dataclass
class Snapshot:
    at: datetime
    account: str | None = None
    region: str | None = None
    coverage: Coverage = field(default_factory=dict)
    pools: list[Pool] = field(default_factory=list)  # a name may stand twice: live, and in a file
    reservations: dict[str, Reservation] = field(default_factory=dict)
    instances: dict[str, Instance] = field(default_factory=dict)
    activities: dict[str, list[Activity]] = field(default_factory=dict)  # by group, deleted too
    templates: dict[str, list[TemplateVersion]] = field(default_factory=dict)  # by id, oldest first
    # What each version launches, by template id and version number.
    template_launches: dict[tuple[str, int], LaunchSpec] = field(default_factory=dict)
    placement_groups: list[PlacementGroup] = field(default_factory=list)
    subnets: dict[str, Subnet] = field(default_factory=dict)
    zone_ids: dict[str, str] = field(default_factory=dict)  # by this account's zone name
    images: dict[str, Image] = field(default_factory=dict)
    instance_types: dict[str, InstanceType] = field(default_factory=dict)
    offerings: dict[str, set[str]] = field(default_factory=dict)  # type -> zone names, or region
    prices: dict[tuple[str, str], float] = field(default_factory=dict)  # by type and platform
    own_rates: dict[str, Rate] = field(
        default_factory=dict
    )  # the team's, by reservation id or type
    quotas: dict[str, float] = field(default_factory=dict)  # by quota code

    kubernetes: KubernetesState = field(default_factory=KubernetesState)
    ray_clusters: list[RayCluster] = field(default_factory=list)
    slurm_queues: list[SlurmQueue] = field(default_factory=list)
    slurm_clusters: dict[str | None, SlurmCluster] = field(default_factory=dict)  # by name
    derived_names: list[DerivedName] = field(default_factory=list)
    unknown_options: list[UnknownOption] = field(default_factory=list)
    unresolved: list[NotChecked] = field(default_factory=list)  # what a reader could not work out
    notes: list[str] = field(default_factory=list)  # about the input: skipped or incomplete files

    _derived: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    def reading(self, data: ResourceType) -> FetchStatus:
        return self.coverage.get(data, NOT_READ)

    def has(self, *kinds: ResourceType) -> bool:
        """Whether these were read whole, so that a record's absence means something."""
        return all(self.reading(kind).ok for kind in kinds)

    def derived(self, build: Callable[[Snapshot], T]) -> T:
        """An index that rules share. It is built once for each diagnosis."""
        if build not in self._derived:
            self._derived[build] = build(self)
        index: T = self._derived[build]
        return index

    def forget_derived(self) -> None:
        self._derived.clear()

    def type_info(self, name: str | None) -> InstanceType | None:
        """AWS's own description of a type, or else the bundled catalogue's."""
        if name is None:
            return None
        name = name.removeprefix(SAGEMAKER_PREFIX)
        return self.instance_types.get(name) or catalogue.instance_type(name)

    def units_of(self, pool: Pool, instance_type: str | None) -> int | None:
        """What one instance counts for in the pool's own unit."""
        if pool.unit in ("vcpu", "memory-mib"):
            info = self.type_info(instance_type)
            if info is None:
                return None
            return info.vcpus if pool.unit == "vcpu" else info.memory_mib
        weights = (x.weight for x in pool.launches if x.instance_type == instance_type)
        return next(weights, None) or 1

    def instances_for(self, pool: Pool, instance_type: str | None, units: int) -> int:
        """How many instances of a type it takes to make up so many of the pool's units."""
        return ceil(units / (self.units_of(pool, instance_type) or 1))

    def type_rate(self, instance_type: str | None, platform: str | None = None) -> Rate | None:
        if instance_type is None:
            return None
        if own := self.own_rates.get(instance_type):
            return own
        for priced in (platform or LINUX, LINUX):
            if price := self.prices.get((instance_type, priced)):
                where = f" in {self.region}" if self.region else ""
                return Rate(price, f"On-Demand list price of {instance_type} ({priced}){where}")
        return None

    def reservation_rate(self, reservation: Reservation) -> Rate | None:
        """The price of one slot. A Capacity Block has its own fee, which no list price gives."""
        if own := self.own_rates.get(reservation.id):
            return own
        if reservation.is_block:
            return reservation.prepaid_rate
        return self.type_rate(reservation.instance_type, reservation.platform)
