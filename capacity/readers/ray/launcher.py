"""The cluster YAML of `ray up`."""

from __future__ import annotations

import re
from typing import Any

from capacity.core.documents import Document, Location
from capacity.core.findings import NotChecked
from capacity.core.pools import LaunchSpec, Pool, PoolKind, Tool
from capacity.core.ray.state import NodeType, RayCluster
from capacity.core.resources import ReservationPolicy, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.readers import literal_values as values
from capacity.readers.literal_values import literal, mapping, whole
from capacity.readers.ray.resources import declare, detect, leave_open

TYPES = "available_node_types"
AWS_MAX_WORKERS = 2
SECTIONS = ("Placement", "CapacityReservationSpecification", "InstanceMarketOptions")
START_FLAGS = {"--num-cpus": "CPU", "--num-gpus": "GPU", "--memory": "memory"}


def recognises(document: Document) -> bool:
    data = mapping(document.data)
    return isinstance(data.get(TYPES), dict) or (
        "cluster_name" in data and "type" in mapping(data.get("provider"))
    )


def read(document: Document, snapshot: Snapshot) -> RayCluster:
    data = document.data
    on_aws = mapping(data.get("provider")).get("type") == "aws"
    cluster = RayCluster(
        str(data.get("cluster_name") or "default"),
        max_workers=whole(data.get("max_workers", AWS_MAX_WORKERS if on_aws else None)),
        location=document.locate("max_workers" if "max_workers" in data else TYPES),
    )
    for name in mapping(data.get(TYPES)):
        node_type = _node_type(document, name, snapshot)
        cluster.node_types.append(node_type)
        if on_aws:
            snapshot.pools.append(_pool(document, name, node_type, cluster, snapshot))
    if not any(node_type.is_head for node_type in cluster.node_types):
        cluster.node_types = []  # any of them may be the head, which no limit counts
    return cluster


def _node_type(document: Document, name: Any, snapshot: Snapshot) -> NodeType:
    data = document.data
    spec = mapping(data[TYPES][name])
    config = mapping(spec.get("node_config"))
    is_head = name == data.get("head_node_type", "ray.head.default")
    node_type = NodeType(
        str(name),
        min_workers=whole(spec.get("min_workers")) or 0,
        max_workers=whole(spec.get("max_workers", 0 if is_head else None)),
        is_head=is_head,
        instance_type=literal(config.get("InstanceType"), values.INSTANCE_TYPE),
        spot=mapping(config.get("InstanceMarketOptions")).get("MarketType") == "spot",
        location=document.locate(TYPES, name),
    )
    detect(node_type, snapshot.type_info(node_type.instance_type))
    commands = str([data.get(f"{role}_start_ray_commands") for role in ("head", "worker")])
    for start_flag, resource in START_FLAGS.items():
        if start_flag in commands:
            node_type.resources.pop(resource, None)
            leave_open(node_type, resource)
    declare(node_type, spec.get("resources") if spec else data[TYPES][name])
    if re.search("--resources|RAY_OVERRIDE_RESOURCES", commands):
        leave_open(node_type, "*")
    return node_type


def _pool(
    document: Document, key: Any, node_type: NodeType, cluster: RayCluster, snapshot: Snapshot
) -> Pool:
    name = f"{cluster.name}/{node_type.name}"
    provider = document.data["provider"]
    config = mapping(mapping(document.data[TYPES][key]).get("node_config"))
    settings = {
        "types": "InstanceType",
        "placement_group": "Placement",
        "reservation": "CapacityReservationSpecification",
        "market": "InstanceMarketOptions",
        "places": "SubnetIds",
    }
    where = {k: document.locate(TYPES, key, "node_config", v) for k, v in settings.items()}
    launch = _launch(config, node_type, snapshot, where["types"])
    if node_type.instance_type is None:
        reason = "its InstanceType is not a literal value"
        snapshot.unresolved.append(NotChecked("type-not-offered", reason, name, (), where["types"]))
    places = _places(config, provider, snapshot)
    if len(places) > 1 and (launch.policy.has_target or launch.placement_group):
        places = []  # Ray tries one subnet after another, so a wrong zone among them does no harm
    limits = [n for n in (node_type.max_workers, cluster.max_workers) if n is not None]
    return Pool(
        name,
        PoolKind.RAY,
        Tool.RAY,
        requested=node_type.min_workers + node_type.is_head,
        min_size=node_type.min_workers + node_type.is_head,
        max_size=min(limits) + node_type.is_head if limits else None,
        cluster=cluster.name,
        region=literal(provider.get("region"), values.REGION),
        launches=[launch] if node_type.instance_type else [],
        places=places,
        on_demand_percent=0 if node_type.spot else 100,
        location=node_type.location,
        locations=where,
    )


def _launch(
    config: dict[str, Any], node_type: NodeType, snapshot: Snapshot, where: Location
) -> LaunchSpec:
    placement = mapping(config.get("Placement"))
    reservation = mapping(config.get("CapacityReservationSpecification"))
    target = mapping(reservation.get("CapacityReservationTarget"))
    market = mapping(config.get("InstanceMarketOptions")).get("MarketType")
    written = [
        (placement.get("GroupName") or placement.get("GroupId"), values.NAME),
        (placement.get("Tenancy"), "default|dedicated|host"),
        (market, "spot|capacity-block|interruptible-capacity-reservation"),
        (reservation.get("CapacityReservationPreference"), "open|none|capacity-reservations-only"),
        (target.get("CapacityReservationId"), values.RESERVATION),
        (target.get("CapacityReservationResourceGroupArn"), values.ARN),
    ]
    group, tenancy, market, preference, reservation_id, arn = (literal(*pair) for pair in written)
    image = snapshot.images.get(str(config.get("ImageId")))
    return LaunchSpec(
        node_type.instance_type,
        image_id=image.id if image else None,
        architecture=image.architecture if image else None,
        platform=image.platform if image else None,
        tenancy=tenancy or "default",
        market=market or "on-demand",
        placement_group=values.placement_group(group, snapshot) if group else None,
        policy=ReservationPolicy.of_template(preference, reservation_id, arn),
        settings_known="LaunchTemplate" not in config
        and all(isinstance(config.get(key, {}), dict) for key in SECTIONS)
        and all(value is None or literal(value, pattern) for value, pattern in written),
        location=where,
    )


def _places(
    config: dict[str, Any], provider: dict[str, Any], snapshot: Snapshot
) -> list[SubnetOrZone]:
    if config.keys() & {"SubnetIds", "SubnetId", "NetworkInterfaces", "LaunchTemplate"}:
        return values.subnet_places(config.get("SubnetIds"), snapshot)
    zones = [zone.strip() for zone in str(provider.get("availability_zone")).split(",")]
    if not all(literal(zone, values.REGION + "[a-z]") for zone in zones):
        return []
    return [SubnetOrZone(zone=zone, zone_id=snapshot.zone_ids.get(zone)) for zone in zones]
