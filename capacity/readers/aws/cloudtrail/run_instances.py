"""Reads RunInstances, which may launch fewer than its maximum with no error, and StartInstances."""

from __future__ import annotations

from typing import Any

from capacity.core.resources import ReservationPolicy
from capacity.readers.aws.cloudtrail.calls import LaunchCall, Launched, Override
from capacity.readers.aws.cloudtrail.create_fleet import template_reference
from capacity.readers.aws.cloudtrail.fields import (
    instance_tags,
    is_omitted,
    items,
    number,
    part,
    text,
)


def read(call: LaunchCall, request: Any, response: Any) -> LaunchCall | None:
    if text(request, "dryRun") == "true":
        return None
    _read_response(call, response)
    if not is_omitted(request):
        counts = next(iter(items(request, "instancesSet", "items")), None)
        most = number(counts, "maxCount")
        call.asked = int(most) if most else None
        call.overrides = [_override(request, text(counts, "imageId"))]
        call.tags = instance_tags(items(request, "tagSpecificationSet", "items"), "tags")
        call.market = text(request, "instanceMarketOptions", "marketType")
    return call


def read_start(call: LaunchCall, request: Any, response: Any) -> LaunchCall | None:
    named = (text(item, "instanceId") for item in items(request, "instancesSet", "items"))
    call.restarts = tuple(filter(None, named))
    call.asked, call.tags = len(call.restarts), {}
    _read_response(call, response)
    return call if call.restarts and text(request, "dryRun") != "true" else None


def _read_response(call: LaunchCall, response: Any) -> None:
    if not is_omitted(response):
        call.launched = [
            Launched(text(item, "instanceId") or "", _override(item, None))
            for item in items(response, "instancesSet", "items")
        ]


def _override(settings: Any, image_id: str | None) -> Override:
    def placement(key: str) -> str | None:
        return text(settings, key) or text(settings, "placement", key)

    interfaces = items(settings, "networkInterfaceSet", "items")
    subnets = (text(holder, "subnetId") for holder in (settings, *interfaces))
    return Override(
        template=template_reference(part(settings, "launchTemplate")),
        instance_type=text(settings, "instanceType"),
        subnet_id=next(filter(None, subnets), None),
        zone=placement("availabilityZone"),
        image_id=image_id,
        placement_group=placement("groupName") or placement("placementGroupName"),
        placement_group_id=placement("groupId"),
        tenancy=placement("tenancy"),
        policy=_policy(part(settings, "capacityReservationSpecification")),
    )


def _policy(specification: Any) -> ReservationPolicy | None:
    target = part(specification, "capacityReservationTarget")
    return specification and ReservationPolicy.of_template(
        text(specification, "capacityReservationPreference"),
        text(target, "capacityReservationId"),
        text(target, "capacityReservationResourceGroupArn"),
    )
