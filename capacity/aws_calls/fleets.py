"""EC2 Fleet and Spot Fleet. History is read only for a fleet that is short."""

from __future__ import annotations

from datetime import timedelta

from capacity.aws_calls.row import Call, ForEach, Form, Record, under
from capacity.aws_calls.services import EC2
from capacity.core.coverage import ResourceType

HISTORY = timedelta(hours=24)
_NO_FLEETS = timedelta(minutes=5)  # scripts make fleets, so they appear sooner than clusters do
_RECORDS = under(
    "HistoryRecords",
    *("Timestamp", "EventType", "EventInformation.EventSubType"),
    "EventInformation.EventDescription",
)
_OVERRIDE = (
    *("InstanceType", "SubnetId", "AvailabilityZone", "WeightedCapacity", "Priority"),
    *("Placement", "ImageId"),
)
_TEMPLATES = (
    "LaunchTemplateConfigs.LaunchTemplateSpecification",
    *under("LaunchTemplateConfigs.Overrides", *_OVERRIDE),
)


def _is_short(fleet: Record) -> bool:
    state = fleet.get("FleetState") or fleet.get("SpotFleetRequestState")
    asking = state in ("submitted", "active", "modifying") and fleet.get("Type") != "instant"
    config = fleet.get("SpotFleetRequestConfig") or fleet
    sizes = fleet.get("TargetCapacitySpecification") or {}
    target = sizes.get("TotalTargetCapacity") or config.get("TargetCapacity") or 0
    return state == "failed" or (asking and config.get("FulfilledCapacity", 0) < target)


CALLS = (
    FLEETS := Call(
        EC2,
        "DescribeFleets",  # AWS lists an instant fleet only when asked for it by id
        "Fleets",
        ResourceType.FLEETS,
        poll_arguments={"MaxResults": 1000},
        while_empty=_NO_FLEETS,
        fields=(
            *("FleetId", "FleetState", "ActivityStatus", "Type", "CreateTime", "Tags"),
            *("ValidFrom", "ValidUntil", "FulfilledCapacity", "TargetCapacitySpecification"),
            *("SpotOptions.AllocationStrategy", "OnDemandOptions.AllocationStrategy", *_TEMPLATES),
        ),
        identity=("FleetId",),
        marks=("FleetId", "TargetCapacitySpecification"),
        common_key=True,
    ),
    FLEET_HISTORY := Call(
        EC2,
        "DescribeFleetHistory",
        "HistoryRecords",
        ResourceType.FLEET_HISTORY,
        poll_arguments={"MaxResults": 1000},
        form=Form.WHOLE,
        for_each=ForEach(FLEETS, {"FleetId": "FleetId"}, when=_is_short),
        since=("StartTime", HISTORY),
        fields=_RECORDS,
        identity=("FleetId", "StartTime"),
        marks=("FleetId", "HistoryRecords"),
        common_key=True,
    ),
    SPOT_FLEETS := Call(
        EC2,
        "DescribeSpotFleetRequests",
        "SpotFleetRequestConfigs",
        ResourceType.SPOT_FLEETS,
        poll_arguments={"MaxResults": 1000},
        while_empty=_NO_FLEETS,
        fields=(
            *("SpotFleetRequestId", "SpotFleetRequestState", "ActivityStatus", "CreateTime"),
            "Tags",
            *under(
                "SpotFleetRequestConfig",
                *("Type", "ValidFrom", "ValidUntil", "IamFleetRole", "FulfilledCapacity"),
                *("TargetCapacity", "OnDemandTargetCapacity", "TargetCapacityUnitType"),
                *("AllocationStrategy", "OnDemandAllocationStrategy", *_TEMPLATES),
                *under("LaunchSpecifications", *_OVERRIDE, "NetworkInterfaces.SubnetId"),
                "LaunchSpecifications.TagSpecifications",
            ),
        ),
        identity=("SpotFleetRequestId",),
        marks=("SpotFleetRequestId", "SpotFleetRequestConfig"),
    ),
    SPOT_FLEET_HISTORY := Call(
        EC2,
        "DescribeSpotFleetRequestHistory",
        "HistoryRecords",
        ResourceType.SPOT_FLEET_HISTORY,
        poll_arguments={"MaxResults": 1000},
        form=Form.WHOLE,
        for_each=ForEach(SPOT_FLEETS, {"SpotFleetRequestId": "SpotFleetRequestId"}, when=_is_short),
        since=("StartTime", HISTORY),
        fields=_RECORDS,
        identity=("SpotFleetRequestId", "StartTime"),
        marks=("SpotFleetRequestId", "HistoryRecords"),
        common_key=True,
    ),
)
