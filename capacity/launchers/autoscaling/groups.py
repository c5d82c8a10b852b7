"""Pools from Auto Scaling groups."""

from __future__ import annotations

from capacity.core.kubernetes.autoscaler import TAG_PREFIX
from capacity.core.pools import LaunchSpec, Member, NodeSettings, Pool, PoolKind, ScheduledAction
from capacity.core.resources import SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.launchers.base import cluster_in
from capacity.readers.aws.launch_specs import LaunchSpecs
from capacity.readers.aws.records import Record, tags_of, text_of
from capacity.times import optional_time


def group_pool(
    record: Record, snapshot: Snapshot, launches: LaunchSpecs, tagged: dict[str, list[str]]
) -> Pool:
    """`tagged` gives instance ids by the group that their tag names, terminated ones included."""
    name = str(record["AutoScalingGroupName"])
    listed = sorted(record["Instances"], key=lambda member: str(member["InstanceId"]))
    member_ids = {member["InstanceId"] for member in listed}
    # An instance that is alive and no member is in the warm pool, or was detached.
    gone = (i for i in tagged.get(name, ()) if not snapshot.instances[i].alive)
    ids = sorted(i for i in {*member_ids, *gone} if i in snapshot.instances)
    pool = Pool(
        name=name,
        kind=PoolKind.AUTO_SCALING_GROUP,
        requested=int(record["DesiredCapacity"]),
        min_size=_number(record.get("MinSize")),
        max_size=_number(record.get("MaxSize")),
        places=_places(record, snapshot),
        tags=tags_of(record),
        group_name=name,
        created_at=optional_time(record.get("CreatedTime")),
        status=text_of(record, "Status"),
        instances=[snapshot.instances[i] for i in ids],
        suspended={
            process["ProcessName"]: str(process.get("SuspensionReason") or "")
            for process in record.get("SuspendedProcesses") or []
        },
        sets_placement_group=bool(record.get("PlacementGroup")),
    )
    pool.launches = launches.of_group(record, pool.instances)
    pool.unit = _unit(record, pool.launches)
    units = [_units(member, pool, snapshot) for member in listed]
    pool.members = [_member(member, n or 1) for member, n in zip(listed, units, strict=True)]
    if None not in units:
        pool.obtained = sum(member.units for member in pool.members if member.in_service)
    _read_strategies(record, pool)
    if cluster := cluster_in(pool.tags) or _autoscaled_cluster(pool.tags):
        pool.cluster, pool.node = cluster, NodeSettings(labels_complete=False, kubelet_known=False)
    return pool


def scheduled_action(record: Record) -> tuple[str, ScheduledAction]:
    return str(record["AutoScalingGroupName"]), ScheduledAction(
        name=str(record["ScheduledActionName"]),
        starts_at=optional_time(record.get("StartTime") or record.get("Time")),
        desired=_number(record.get("DesiredCapacity")),
        min_size=_number(record.get("MinSize")),
        max_size=_number(record.get("MaxSize")),
        recurrence=text_of(record, "Recurrence"),
    )


def places_of(subnet_ids: list[str], snapshot: Snapshot) -> list[SubnetOrZone]:
    return [
        snapshot.subnets[subnet].place if subnet in snapshot.subnets else SubnetOrZone(subnet)
        for subnet in subnet_ids
    ]


def _autoscaled_cluster(tags: dict[str, str]) -> str | None:
    """The usual cluster tag may be in the launch template alone."""
    names = (key.removeprefix(TAG_PREFIX) for key in tags if key.startswith(TAG_PREFIX))
    return next((n for n in names if n not in ("enabled", "disabled") and "/" not in n), None)


def _number(value: object) -> int | None:
    return None if value is None else int(str(value))


def _places(record: Record, snapshot: Snapshot) -> list[SubnetOrZone]:
    subnet_ids = [s.strip() for s in (record.get("VPCZoneIdentifier") or "").split(",")]
    places = places_of([subnet for subnet in subnet_ids if subnet], snapshot)
    zones = sorted(record.get("AvailabilityZones") or [])
    if places and (all(place.zone for place in places) or not zones):
        return places
    only_subnet = places[0].subnet_id if len(places) == 1 else None
    return [SubnetOrZone(only_subnet, zone, snapshot.zone_ids.get(zone)) for zone in zones]


def _unit(record: Record, launches: list[LaunchSpec]) -> str:
    if record.get("DesiredCapacityType") in ("vcpu", "memory-mib"):
        return str(record["DesiredCapacityType"])
    return "units" if any(launch.weight for launch in launches) else "instances"


def _units(member: Record, pool: Pool, snapshot: Snapshot) -> int | None:
    """What one member counts for; None when that needs a type which nothing describes."""
    if member.get("WeightedCapacity"):
        return int(float(member["WeightedCapacity"]))
    return snapshot.units_of(pool, member.get("InstanceType"))


def _member(record: Record, units: int) -> Member:
    return Member(
        instance_id=record["InstanceId"],
        instance_type=record.get("InstanceType"),
        state=str(record["LifecycleState"]),
        units=units,
        zone=record.get("AvailabilityZone"),
        template_version=text_of(record.get("LaunchTemplate") or {}, "Version"),
    )


def _read_strategies(record: Record, pool: Pool) -> None:
    zones = record.get("AvailabilityZoneDistribution") or {}
    pool.zone_strategy = zones.get("CapacityDistributionStrategy") or pool.zone_strategy
    mixed = record.get("MixedInstancesPolicy")
    if not mixed:
        if all(launch.market == "spot" for launch in pool.launches):
            pool.on_demand_percent = 0
        return
    overrides = (mixed.get("LaunchTemplate") or {}).get("Overrides") or []
    by_attributes = any(override.get("InstanceRequirements") for override in overrides)
    distribution = mixed.get("InstancesDistribution") or {}
    pool.on_demand_strategy = distribution.get("OnDemandAllocationStrategy") or (
        "lowest-price" if by_attributes else "prioritized"
    )
    pool.spot_strategy = distribution.get("SpotAllocationStrategy") or "lowest-price"
    pool.spot_price_cap = text_of(distribution, "SpotMaxPrice")
    pool.on_demand_base = int(distribution.get("OnDemandBaseCapacity") or 0)
    pool.on_demand_percent = int(distribution.get("OnDemandPercentageAboveBaseCapacity", 100))
