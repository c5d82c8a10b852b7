"""The Slurm queues of a ParallelCluster file, with a pool for each compute resource."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from capacity.core.documents import Document, KeyPath, Location
from capacity.core.parallelcluster import ALL_STRATEGIES, STRATEGIES, ComputeResource, SlurmQueue
from capacity.core.pools import LaunchSpec, Pool, PoolKind, Tool
from capacity.core.resources import LINUX, PlacementGroup, ReservationPolicy
from capacity.core.snapshot import Snapshot
from capacity.readers import literal_values as values
from capacity.readers.literal_values import flag, items, literal, mapping, whole
from capacity.readers.parallelcluster.schema import SINGLE_ZONE

MARKETS = {"ONDEMAND": "on-demand", "SPOT": "spot", "CAPACITY_BLOCK": "capacity-block"}
DEFAULT_MAX_COUNT = 10


def read_queue(document: Document, index: int, snapshot: Snapshot) -> SlurmQueue:
    path = ("Scheduling", "SlurmQueues", index)
    spec = mapping(document.data["Scheduling"]["SlurmQueues"][index])
    written = spec.get("AllocationStrategy")
    strategy = _strategy(written)
    queue = SlurmQueue(
        str(spec.get("Name") or f"queue-{index + 1}"),
        literal(spec.get("CapacityType", "ONDEMAND"), "|".join(STRATEGIES)),
        strategy,
        strategy_known=written is None or strategy is not None,
    )
    if flag(mapping(spec.get("Networking")).get(SINGLE_ZONE)):
        queue.single_zone = document.locate(*path, "Networking", SINGLE_ZONE)
    for number, own in enumerate(items(spec.get("ComputeResources"))):
        own_path = (*path, "ComputeResources", number)
        reader = _ResourceReader(document, own_path, mapping(own), spec, snapshot)
        queue.resources.append(reader.read(queue))
    return queue


def _strategy(written: Any) -> str | None:
    """A misspelt strategy is read as written. STRATEGY_HERE is a placeholder."""
    if isinstance(written, str) and written.lower().replace("_", "-") in ALL_STRATEGIES:
        return written
    return literal(written, r"[a-z][a-zA-Z-]*")


class _ResourceReader:
    def __init__(
        self,
        document: Document,
        path: KeyPath,
        own: dict[str, Any],
        queue_spec: dict[str, Any],
        snapshot: Snapshot,
    ) -> None:
        self.document, self.snapshot = document, snapshot
        self.path, self.own = path, own
        self.queue_path, self.queue_spec = path[:3], queue_spec

    def read(self, queue: SlurmQueue) -> ComputeResource:
        name = str(self.own.get("Name") or f"resource-{int(self.path[-1]) + 1}")
        flexible = "Instances" in self.own
        least = whole(self.own.get("MinCount", 0))
        subnets = mapping(self.queue_spec.get("Networking")).get("SubnetIds")
        pool = Pool(
            f"{queue.name}/{name}",
            PoolKind.PARALLELCLUSTER,
            Tool.PARALLELCLUSTER,
            requested=least,
            min_size=least,
            max_size=whole(self.own.get("MaxCount", DEFAULT_MAX_COUNT)),
            region=literal(self.document.data.get("Region"), values.REGION),
            launches=self._launches(queue, name),
            places=values.subnet_places(subnets, self.snapshot),
            on_demand_percent=0 if queue.capacity_type == "SPOT" else 100,
            location=self.document.locate(*self.path),
            locations=self._locations(flexible),
        )
        strategy = queue.strategy or "lowest-price"
        valid = queue.strategy_known and strategy in STRATEGIES.get(queue.capacity_type or "", ())
        if flexible and valid and queue.capacity_type == "SPOT":
            pool.spot_strategy = strategy
        elif flexible and valid:
            pool.on_demand_strategy = strategy
        return ComputeResource(name, pool, flexible)

    def _inherited(self, *keys: str) -> tuple[Any, Location]:
        """The compute resource's setting, or else its queue's."""
        for value, path in ((self.own, self.path), (self.queue_spec, self.queue_path)):
            found: Any = value
            for key in keys:
                found = found.get(key) if isinstance(found, dict) else found
            if found is not None:
                return found, self.document.locate(*path, *keys)
        return {}, self.document.locate(*self.path)

    def _locations(self, flexible: bool) -> dict[str, Location]:
        locate = self.document.locate
        return {
            "types": locate(*self.path, "Instances" if flexible else "InstanceType"),
            "size": locate(*self.path, "MaxCount"),
            "placement_group": self._inherited("Networking", "PlacementGroup")[1],
            "reservation": self._inherited("CapacityReservationTarget")[1],
            "market": locate(*self.queue_path, "CapacityType"),
            "places": locate(*self.queue_path, "Networking", "SubnetIds"),
            "strategy": locate(*self.queue_path, "AllocationStrategy"),
        }

    def _launches(self, queue: SlurmQueue, name: str) -> list[LaunchSpec]:
        group, group_known = self._placement_group(f"{queue.name}-{name}")
        target = self._inherited("CapacityReservationTarget")[0]
        reservation_id = literal(mapping(target).get("CapacityReservationId"), values.RESERVATION)
        arn = literal(mapping(target).get("CapacityReservationResourceGroupArn"), values.ARN)
        base = LaunchSpec(
            None,
            platform=self._platform(),
            market=MARKETS[queue.capacity_type or "ONDEMAND"],
            placement_group=group,
            policy=ReservationPolicy.of_template(None, reservation_id, arn),
            settings_known=group_known
            and queue.capacity_type is not None
            and bool(reservation_id or arn or not target)
            and "LaunchTemplateOverrides" not in self.own,
        )
        listed: list[tuple[Any, KeyPath]] = [
            (mapping(item).get("InstanceType"), ("Instances", i, "InstanceType"))
            for i, item in enumerate(items(self.own.get("Instances")))
        ] or [(self.own.get("InstanceType"), ("InstanceType",))]
        reservation = self.snapshot.reservations.get(reservation_id or "")
        implied = reservation.instance_type if reservation else None  # the type may be left out
        return [
            replace(
                base,
                instance_type=literal(written or implied, values.INSTANCE_TYPE),
                location=self.document.locate(*self.path, *keys),
            )
            for written, keys in listed
        ]

    def _placement_group(self, label: str) -> tuple[PlacementGroup | None, bool]:
        """The group, and whether that is certain. Unlike eksctl, EFA alone adds none."""
        spec = self._inherited("Networking", "PlacementGroup")[0]
        if not isinstance(spec, dict):
            return None, False
        if written := spec.get("Name") or spec.get("Id"):
            name = literal(written)
            return (values.placement_group(name, self.snapshot), True) if name else (None, False)
        enabled = flag(spec.get("Enabled", False))
        managed = PlacementGroup(f"{label} (made by ParallelCluster)", strategy="cluster")
        return managed if enabled else None, enabled is not None

    def _platform(self) -> str | None:
        image = mapping(self.document.data.get("Image"))
        if custom := mapping(self.queue_spec.get("Image")).get("CustomAmi", image.get("CustomAmi")):
            found = self.snapshot.images.get(str(custom))
            return found.platform if found else None
        if literal(image.get("Os"), r"rhel\d+"):
            return "Red Hat Enterprise Linux"
        return LINUX if literal(image.get("Os"), r"(alinux|ubuntu|centos|rocky)\d+") else None
