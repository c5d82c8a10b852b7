"""Reads CreateFleet. It answers HTTP 200 even when nothing launched, and lists errors by pool."""

from __future__ import annotations

from math import ceil
from typing import Any

from capacity.readers.aws.cloudtrail.calls import (
    CallError,
    LaunchCall,
    Launched,
    Override,
    TemplateReference,
)
from capacity.readers.aws.cloudtrail.fields import (
    instance_tags,
    is_omitted,
    items,
    number,
    part,
    text,
)


def read(call: LaunchCall, parameters: Any, elements: Any) -> LaunchCall | None:
    request, response = (
        part(parameters, "CreateFleetRequest"),
        part(elements, "CreateFleetResponse"),
    )
    if text(request, "DryRun") == "true" or (request and text(request, "Type") != "instant"):
        return None  # other types of fleet report their results later, in their own history
    if not is_omitted(response):
        _read_response(call, response)
    if not is_omitted(request):
        _read_request(call, request)
    return call


def template_reference(specification: Any) -> TemplateReference | None:
    found = (text(specification, key) for key in ("launchTemplateId", "launchTemplateName"))
    template_id, name = found
    if not template_id and not name:
        return None
    return TemplateReference(template_id, name, text(specification, "version"))


def _read_response(call: LaunchCall, response: Any) -> None:
    call.launched = [
        Launched(str(instance_id), _used_override(item))
        for item in items(response, "fleetInstanceSet", "item")
        for instance_id in items(item, "instanceIds", "item")
    ]
    call.errors += (
        CallError(
            text(item, "errorCode") or "",
            text(item, "errorMessage") or "",
            _used_override(item),
            text(item, "lifecycle"),
        )
        for item in items(response, "errorSet", "item")
    )


def _read_request(call: LaunchCall, request: Any) -> None:
    listed = [
        (part(config, "LaunchTemplateSpecification"), override)
        for config in items(request, "LaunchTemplateConfigs")
        for override in items(config, "Overrides") or [{}]
    ]
    listed.sort(key=lambda pair: (number(pair[1], "Priority") is None, number(pair[1], "Priority")))
    call.overrides = [_override(template, override) for template, override in listed]
    call.tags = instance_tags(items(request, "TagSpecification"), "Tag")
    target = part(request, "TargetCapacitySpecification")
    call.market = text(target, "DefaultTargetCapacityType")
    options = "SpotOptions" if call.market == "spot" else "OnDemandOptions"
    call.allocation_strategy = text(request, options, "AllocationStrategy")
    total = number(target, "TotalTargetCapacity")
    if total and text(target, "TargetCapacityUnitType") in (None, "units"):
        call.asked = _in_instances(call, total)


def _in_instances(call: LaunchCall, units: float) -> int:
    """What launched, and the fewest further instances that would make up the target's weight."""
    weights = {override.instance_type: override.weight for override in call.overrides}
    launched = call.launched or []
    unfilled = units - sum(weights.get(item.override.instance_type, 1) for item in launched)
    return len(launched) + max(0, ceil(unfilled / max(weights.values(), default=1)))


def _used_override(item: Any) -> Override:
    used = part(item, "launchTemplateAndOverrides")
    override = {"instanceType": text(item, "instanceType")} | (part(used, "overrides") or {})
    return _override(part(used, "launchTemplateSpecification"), override)


def _override(template: Any, override: Any) -> Override:
    return Override(
        template=template_reference(template),
        instance_type=text(override, "InstanceType"),
        subnet_id=text(override, "SubnetId"),
        zone=text(override, "AvailabilityZone"),
        image_id=text(override, "ImageId"),
        placement_group=text(override, "Placement", "GroupName"),
        placement_group_id=text(override, "Placement", "GroupId"),
        weight=number(override, "WeightedCapacity") or 1,
    )
