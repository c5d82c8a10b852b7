"""Records of EC2, Auto Scaling and the price list that stand on their own."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from capacity.analysis.launch_errors import without_encoded_message
from capacity.core.coverage import ResourceType
from capacity.core.platforms import priced_platform, reservation_platform
from capacity.core.resources import (
    Activity,
    Image,
    Instance,
    PlacementGroup,
    Reservation,
    ReservationPolicy,
    Subnet,
    SubnetOrZone,
)
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.instance_types import reduce_instance_type
from capacity.readers.aws.records import Record, Records, tags_of, text_of
from capacity.readers.aws.subnet_purpose import purpose_of
from capacity.storable import LARGEST_COUNT, LONGEST_ID, shortened
from capacity.times import optional_time

BLOCK_SIZE_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"
STANDBY_TAG = "nodegap:standby"

# A fleet's instances repeat a few of these, which are slow to make since they are frozen.
_place = lru_cache(1024)(SubnetOrZone)
_policy = lru_cache(1024)(ReservationPolicy.of_template)


def read_resources(records: Records, snapshot: Snapshot) -> None:
    _read_geography(records, snapshot)
    snapshot.placement_groups = records.convert(ResourceType.PLACEMENT_GROUPS, _placement_group)
    snapshot.images = {image.id: image for image in records.convert(ResourceType.IMAGES, _image)}
    for described in records.convert(ResourceType.INSTANCE_TYPES, reduce_instance_type):
        snapshot.instance_types[described.name] = described
    for instance in records.convert(ResourceType.INSTANCES, lambda r: _instance(r, snapshot)):
        snapshot.instances[instance.id] = instance
    for reservation in records.convert(
        ResourceType.RESERVATIONS, lambda r: _reservation(r, snapshot)
    ):
        snapshot.reservations[reservation.id] = reservation
    records.convert(ResourceType.RESERVATION_GROUPS, lambda r: _join_resource_groups(r, snapshot))
    records.convert(ResourceType.RESERVATION_USAGE, lambda r: _join_usage(r, snapshot))
    records.convert(ResourceType.PRICES, lambda r: _add_price(r, snapshot))
    snapshot.quotas = dict(records.convert(ResourceType.QUOTAS, _quota))
    activities = records.convert(ResourceType.ACTIVITIES, _activity)
    for activity in sorted(activities, key=lambda a: (a.started_at, a.id), reverse=True):
        snapshot.activities.setdefault(activity.group, []).append(activity)


def _read_geography(records: Records, snapshot: Snapshot) -> None:
    zones = records.convert(
        ResourceType.ZONES, lambda r: SubnetOrZone(None, r["ZoneName"], r.get("ZoneId"))
    )
    snapshot.subnets = {
        subnet.id: subnet for subnet in records.convert(ResourceType.SUBNETS, _subnet)
    }
    for place in [*zones, *(subnet.place for subnet in snapshot.subnets.values())]:
        if place.zone and place.zone_id:
            snapshot.zone_ids.setdefault(place.zone, place.zone_id)
    names = {zone_id: name for name, zone_id in snapshot.zone_ids.items()}
    for name, where in records.convert(
        ResourceType.OFFERINGS, lambda r: (r["InstanceType"], r["Location"])
    ):
        snapshot.offerings.setdefault(name, set()).add(names.get(where) or where)


def _subnet(record: Record) -> Subnet:
    place = SubnetOrZone(
        record["SubnetId"], record.get("AvailabilityZone"), record.get("AvailabilityZoneId")
    )
    free = None if record.get("Ipv6Native") else record.get("AvailableIpAddressCount")
    vpc_id = record.get("VpcId")
    return Subnet(record["SubnetId"], place, vpc_id, free and int(free), purpose_of(record))


def _placement_group(record: Record) -> PlacementGroup:
    strategy = record.get("Strategy")
    if record.get("SpreadLevel") == "host":  # Outposts only, and free of the limit of seven
        strategy = "host-spread"
    name = str(record["GroupName"])
    return PlacementGroup(name, record.get("GroupId"), record.get("GroupArn"), strategy)


def find_placement_group(
    snapshot: Snapshot, name: str | None, group_id: str | None = None, arn: str | None = None
) -> PlacementGroup | None:
    """Groups give a name, templates a name or an id, and reservations an ARN."""
    if arn:
        name = arn.partition("placement-group/")[2] or arn
    if not name and not group_id:
        return None
    for group in snapshot.placement_groups:
        if arn and group.arn and group.arn != arn and group.id != name:
            continue
        if group.id == group_id if group_id else name in (group.name, group.id):
            return group
    return PlacementGroup(name, group_id, arn)


def template_policy(record: Record) -> ReservationPolicy:
    """Instances and launch templates spell their reservation settings alike."""
    specification = record.get("CapacityReservationSpecification") or {}
    target = specification.get("CapacityReservationTarget") or {}
    return _policy(
        specification.get("CapacityReservationPreference"),
        target.get("CapacityReservationId"),
        target.get("CapacityReservationResourceGroupArn"),
    )


def _image(record: Record) -> Image:
    platform = reservation_platform(record.get("PlatformDetails"))
    state = record.get("State", "available")
    return Image(record["ImageId"], record.get("Architecture"), platform, state)


def _instance(record: Record, snapshot: Snapshot) -> Instance:
    placement = record.get("Placement") or {}
    zone, zone_id = placement.get("AvailabilityZone"), placement.get("AvailabilityZoneId")
    if zone and zone_id:
        snapshot.zone_ids.setdefault(zone, zone_id)
    return Instance(
        id=record["InstanceId"],
        instance_type=shortened(str(record["InstanceType"]), LONGEST_ID),
        state=record["State"]["Name"],
        place=_place(record.get("SubnetId"), zone, zone_id or snapshot.zone_ids.get(zone or "")),
        launched_at=optional_time(record.get("LaunchTime")),
        market=record.get("InstanceLifecycle") or "on-demand",
        platform=reservation_platform(record.get("PlatformDetails")),
        tenancy=placement.get("Tenancy") or "default",
        image_id=record.get("ImageId"),
        placement_group=find_placement_group(
            snapshot, text_of(placement, "GroupName"), text_of(placement, "GroupId")
        ),
        reservation_id=text_of(record, "CapacityReservationId"),
        policy=template_policy(record),
        state_reason=(record.get("StateReason") or {}).get("Message") or "",
        tags=tags_of(record),
        ended_at=_ended_at(record),
    )


def _ended_at(record: Record) -> datetime | None:
    """As in "User initiated (2026-03-02 11:05:00 GMT)". A time before its launch is not its end."""
    if not (reason := text_of(record, "StateTransitionReason")):
        return None
    with suppress(ValueError):
        ended = optional_time(reason.partition("(")[2].removesuffix(" GMT)"))
        launched = optional_time(record.get("LaunchTime"))
        return None if ended and launched and ended < launched else ended
    return None


def _reservation(record: Record, snapshot: Snapshot) -> Reservation:
    tags, owner = tags_of(record), text_of(record, "OwnerId")
    shared = bool(owner and snapshot.account and owner != snapshot.account)
    zone, zone_id = record.get("AvailabilityZone"), record.get("AvailabilityZoneId")
    if zone_id:  # A shared reservation may carry its owner's name for the zone, so use ours.
        ours = (name for name, known in snapshot.zone_ids.items() if known == zone_id)
        zone = next(ours, None if shared else zone)
    elif shared:
        zone = None
    total, state = min(int(record["TotalInstanceCount"]), LARGEST_COUNT), str(record["State"])
    if state != "active" and tags.get(BLOCK_SIZE_TAG, "").isdecimal():
        total = min(max(total, int(tags[BLOCK_SIZE_TAG])), LARGEST_COUNT)
    is_block = record.get("ReservationType") == "capacity-block"
    ends_at = optional_time(record.get("EndDate"))
    if is_block and state == "active" and ends_at and ends_at <= snapshot.at:
        state = "expired"  # the state may lag, and a Block's end is exact
    payer = text_of(record, "UnusedReservationBillingOwnerId") or owner
    return Reservation(
        id=shortened(record["CapacityReservationId"], LONGEST_ID),
        instance_type=shortened(str(record["InstanceType"]), LONGEST_ID),
        place=SubnetOrZone(None, zone, zone_id or snapshot.zone_ids.get(zone or "")),
        total=total,
        available=min(int(record["AvailableInstanceCount"]), LARGEST_COUNT),
        state=state,
        platform=record.get("InstancePlatform"),
        tenancy=record.get("Tenancy") or "default",
        targeted=record.get("InstanceMatchCriteria") == "targeted",
        is_block=is_block,
        interruptible=bool(record.get("Interruptible")),
        placement_group=find_placement_group(snapshot, None, arn=record.get("PlacementGroupArn")),
        owner=owner,
        shared=shared,
        billed_to_us=payer is None or snapshot.account in (None, payer),
        arn=record.get("CapacityReservationArn"),
        starts_at=optional_time(record.get("StartDate")),
        ends_at=ends_at,
        standby=tags.get(STANDBY_TAG, "false").strip().lower() not in ("false", "no", "0"),
        tags=tags,
        fleet_id=text_of(record, "CapacityReservationFleetId"),
        committed_until=optional_time(
            (record.get("CommitmentInfo") or {}).get("CommitmentEndDate")
        ),
    )


def _join_resource_groups(record: Record, snapshot: Snapshot) -> None:
    # AWS's answer does not say which reservation it is about. A poll adds that; a person cannot.
    only = next(iter(snapshot.reservations)) if len(snapshot.reservations) == 1 else ""
    if reservation := snapshot.reservations.get(record["CapacityReservationId"] or only):
        arns = {group["GroupArn"] for group in record["Groups"]} | {*(reservation.group_arns or ())}
        snapshot.reservations[reservation.id] = replace(reservation, group_arns=tuple(sorted(arns)))


def _join_usage(record: Record, snapshot: Snapshot) -> None:
    if reservation := snapshot.reservations.get(record["CapacityReservationId"]):
        for usage in record["InstanceUsages"]:
            reservation.used_by[str(usage["AccountId"])] = int(usage["UsedInstanceCount"])


def infer_resource_groups(snapshot: Snapshot) -> None:
    """An instance that asked for a resource group and got a slot shows a member of that group."""
    for pool in snapshot.pools:
        of_pool = {arn for launch in pool.launches for arn in launch.policy.group_arns}
        for instance in pool.instances:
            reservation = snapshot.reservations.get(instance.reservation_id or "")
            if reservation and not instance.policy.reservation_ids:
                asked = instance.policy.group_arns or (of_pool if reservation.targeted else ())
                reservation.reached_through = tuple(sorted({*reservation.reached_through, *asked}))


def _add_price(record: Record, snapshot: Snapshot) -> None:
    about = record["product"].get("attributes") or {}
    usual = {
        "regionCode": snapshot.region or about.get("regionCode"),
        "tenancy": "Shared",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
        "licenseModel": "No License required",
    }
    platform = priced_platform(about.get("operatingSystem", ""), about.get("preInstalledSw", "NA"))
    if not platform or any(about.get(key, value) != value for key, value in usual.items()):
        return
    for term in (record.get("terms") or {}).get("OnDemand", {}).values():
        for dimension in term["priceDimensions"].values():
            if price := float(dimension["pricePerUnit"].get("USD", 0)):
                snapshot.prices[about["instanceType"], platform] = price


def _quota(record: Record) -> tuple[str, float]:
    return record["QuotaCode"], float(record["Value"])


def _activity(record: Record) -> Activity:
    description = without_encoded_message(str(record.get("Description") or ""))
    details = _details(record.get("Details"))
    started_at = optional_time(record["StartTime"])
    if started_at is None:
        raise KeyError("StartTime")
    return Activity(
        id=shortened(str(record["ActivityId"]), LONGEST_ID),
        group=shortened(str(record["AutoScalingGroupName"])),
        started_at=started_at,
        status=str(record["StatusCode"]),
        description=description,
        cause=str(record.get("Cause") or ""),
        # StatusMessage may be cut at 255 characters where the description has all of it.
        message=max(
            without_encoded_message(str(record.get("StatusMessage") or "")),
            description.partition("Status Reason:")[2].strip(),
            key=len,
        ),
        ended_at=optional_time(record.get("EndTime")),
        zone=text_of(details, "Availability Zone"),
        subnet_id=text_of(details, "Subnet ID"),
    )


def _details(text: object) -> Record:
    try:
        details = json.loads(text) if isinstance(text, str) else text
    except ValueError:
        return {}
    return details if isinstance(details, dict) else {}
