"""Pools from EC2 Fleets and Spot Fleets, which say the same things in different words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from math import ceil, inf

from capacity.core.pools import LaunchSpec, Pool, PoolKind
from capacity.core.resources import Instance, SubnetOrZone
from capacity.launchers.autoscaling.groups import places_of
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.launch_specs import UNKNOWN_LAUNCH
from capacity.readers.aws.records import Record, tags_of, text_of
from capacity.readers.aws.resources import find_placement_group
from capacity.times import optional_time

_ASKING = ("submitted", "active", "modifying", "failed")


@dataclass(frozen=True)
class FleetRequest:
    id: str
    state: str
    record: Record
    config: Record  # the part with its type, dates, templates and fulfilled capacity
    target: int
    on_demand: int  # of the target
    unit: str | None
    on_demand_strategy: str | None
    spot_strategy: str | None
    market: str = "on-demand"  # of what is not Spot

    @property
    def failing(self) -> bool:
        return self.state == "failed" or self.record.get("ActivityStatus") == "error"


def ec2_fleet(record: Record) -> FleetRequest:
    sizes = record["TargetCapacitySpecification"]
    target, default = int(sizes["TotalTargetCapacity"]), sizes.get("DefaultTargetCapacityType")
    on_demand = target - int(sizes.get("SpotTargetCapacity") or 0)
    if default == "spot":
        on_demand = int(sizes.get("OnDemandTargetCapacity") or 0)
    return FleetRequest(
        id=str(record["FleetId"]),
        state=str(record.get("FleetState", "active")),
        record=record,
        config=record,
        target=target,
        on_demand=on_demand,
        unit=sizes.get("TargetCapacityUnitType"),
        on_demand_strategy=(record.get("OnDemandOptions") or {}).get("AllocationStrategy"),
        spot_strategy=(record.get("SpotOptions") or {}).get("AllocationStrategy"),
        market="capacity-block" if default == "capacity-block" else "on-demand",
    )


def spot_fleet(record: Record) -> FleetRequest:
    config = record["SpotFleetRequestConfig"]
    return FleetRequest(
        id=str(record["SpotFleetRequestId"]),
        state=str(record.get("SpotFleetRequestState", "active")),
        record=record,
        config=config,
        target=int(config["TargetCapacity"]),
        on_demand=int(config.get("OnDemandTargetCapacity") or 0),
        unit=config.get("TargetCapacityUnitType"),
        on_demand_strategy=config.get("OnDemandAllocationStrategy"),
        spot_strategy=config.get("AllocationStrategy"),
    )


def fleet_pool(
    account: AwsAccount, request: FleetRequest, kind: PoolKind, instances: list[Instance]
) -> Pool | None:
    """None for an instant fleet, and for one that has ended and has no instance left."""
    config, record = request.config, request.record
    if config.get("Type") == "instant" or not (
        request.state in _ASKING or any(instance.alive for instance in instances)
    ):
        return None
    obtained = int(float(config.get("FulfilledCapacity") or 0))
    asking = _is_asking(request, account.snapshot.at)
    options = sorted(_options(account, request, instances), key=_priority)
    launches = list({x.instance_type: x for _, x in reversed(options)}.values())
    order = [launch.instance_type for _, launch in options]
    launches.sort(key=lambda launch: order.index(launch.instance_type))
    weighted = any(float(option.get("WeightedCapacity") or 1) != 1 for option, _ in options)
    pool = Pool(
        name=request.id,
        kind=kind,
        requested=request.target if asking else min(request.target, obtained),
        obtained=obtained,
        unit="units" if weighted else "instances",
        launches=launches or [*dict.fromkeys(map(LaunchSpec.of_instance, instances))],
        places=list(dict.fromkeys(p for o, x in options for p in _places(account, o, x))),
        tags=tags_of(record),
        status=request.state,
        created_at=optional_time(record.get("CreateTime")),
        modified_at=optional_time(config.get("ValidFrom")),
        instances=instances,
    )
    pool.launches = pool.launches or [UNKNOWN_LAUNCH]
    if request.unit in ("vcpu", "memory-mib"):
        pool.unit = request.unit
    if request.state == "modifying" and not request.failing:
        pool.created_at, pool.provisioning_minutes = None, 10
    _read_markets(pool, request)
    return pool


def _is_asking(request: FleetRequest, now: datetime) -> bool:
    """A fleet of type `request` asks once, and does not replace the instances that end."""
    config = request.config
    starts, ends = optional_time(config.get("ValidFrom")), optional_time(config.get("ValidUntil"))
    done = config.get("Type") == "request" and request.record.get("ActivityStatus") == "fulfilled"
    in_time = (starts is None or starts <= now) and (ends is None or now < ends)
    return request.state in _ASKING and in_time and not done


def _read_markets(pool: Pool, request: FleetRequest) -> None:
    if request.on_demand < request.target:
        pool.on_demand_base, pool.on_demand_percent = request.on_demand, 0
        pool.spot_strategy = _hyphenated(request.spot_strategy)
    if request.on_demand and len(pool.instance_types) > 1:
        pool.on_demand_strategy = _hyphenated(request.on_demand_strategy)


def _hyphenated(strategy: str | None) -> str:
    return re.sub(r"(?=[A-Z])", "-", strategy or "lowest-price").lower()


def _priority(option: tuple[Record, LaunchSpec]) -> float:
    return float(option[0].get("Priority", inf))


def _options(
    account: AwsAccount, request: FleetRequest, instances: list[Instance]
) -> Iterator[tuple[Record, LaunchSpec]]:
    """Each override or launch specification, with the launch that it makes."""
    specs, config = account.launch_specs, request.config
    bases = [
        (override, specs.of_template(entry.get("LaunchTemplateSpecification")))
        for entry in config.get("LaunchTemplateConfigs") or ()
        for override in entry.get("Overrides") or [{}]
    ]
    bases += ((listed, LaunchSpec(None)) for listed in config.get("LaunchSpecifications") or ())
    for option, base in bases:
        placement, weight = option.get("Placement") or {}, option.get("WeightedCapacity")
        group = find_placement_group(account.snapshot, text_of(placement, "GroupName"))
        launch = replace(
            base,
            instance_type=text_of(option, "InstanceType") or base.instance_type,
            weight=ceil(float(weight)) if weight else None,
            image_id=text_of(option, "ImageId") or base.image_id,
            placement_group=group or base.placement_group,
            market=base.market if request.market == "on-demand" else request.market,
        )
        yield option, specs.with_image(launch, instances)


def _places(account: AwsAccount, option: Record, launch: LaunchSpec) -> list[SubnetOrZone]:
    """A Spot Fleet lists several subnets or zones in one text."""
    snapshot, settings = account.snapshot, launch.template.settings if launch.template else {}
    interface: Record = next(iter(option.get("NetworkInterfaces") or ()), {})
    subnets = option.get("SubnetId") or interface.get("SubnetId")
    zones = option.get("AvailabilityZone") or (option.get("Placement") or {}).get(
        "AvailabilityZone"
    )
    if not subnets and zones:
        return [SubnetOrZone(None, z, snapshot.zone_ids.get(z)) for z in _split(zones)]
    return places_of(_split(subnets or settings.get("NetworkInterfaces[0].SubnetId")), snapshot)


def _split(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()
