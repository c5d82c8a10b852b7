"""The fields of a launch event that are kept. Access key ids, IPs and user data are not."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from capacity.storable import storable

Record = dict[str, Any]
Tree = dict[str, "Tree | None"]  # None keeps a field with all that it holds

MOST_CONFIGS, MOST_OVERRIDES, MOST_ERRORS = 10, 40, 20  # of one CreateFleet
_ENCODED = re.compile(r"\s*Encoded authorization failure message:\s*\S*")


def _keep(leaves: str = "", **branches: Tree) -> Tree:
    """Names are compared in lower case, since CloudTrail's case differs from call to call."""
    tree: Tree = dict.fromkeys(leaves.lower().split())
    return tree | {name.lower(): branch for name, branch in branches.items()}


_OMITTED = "omitted originalSize reason"  # what stands in for a part above 100 KB
_TEMPLATE = _keep("launchTemplateId launchTemplateName version")
_PLACE = "instanceType imageId subnetId availabilityZone availabilityZoneId placement"
_RESERVATION = "capacityReservationSpecification capacityReservationId"
_OVERRIDES = _keep(f"{_PLACE} priority weightedCapacity maxPrice instanceRequirements")
_TRIED = _keep(launchTemplateSpecification=_TEMPLATE, overrides=_OVERRIDES)
_FLEET_REQUEST = _keep(
    "type clientToken dryRun targetCapacitySpecification onDemandOptions spotOptions "
    "reservedCapacityOptions omittedOverrides",
    launchTemplateConfigs=_keep(launchTemplateSpecification=_TEMPLATE, overrides=_OVERRIDES),
    tagSpecification=_keep("resourceType", tag=_keep("key value")),
)
_FLEET_RESPONSE = _keep(
    "fleetId requestId omittedErrors",
    fleetInstanceSet=_keep(
        item=_keep("instanceIds instanceType lifecycle", launchTemplateAndOverrides=_TRIED)
    ),
    errorSet=_keep(
        item=_keep("errorCode errorMessage lifecycle", launchTemplateAndOverrides=_TRIED)
    ),
)
_EVENT = _keep(
    "eventID eventTime eventSource eventName awsRegion recipientAccountId requestID userAgent "
    "errorCode errorMessage",
    userIdentity=_keep(
        "type arn accountId invokedBy sourceIdentity",
        sessionContext=_keep("sourceIdentity", sessionIssuer=_keep("type arn userName")),
    ),
    requestParameters=_keep(
        f"{_OMITTED} {_PLACE} {_RESERVATION} tenancy placementGroupName groupName groupId "
        "instanceMarketOptions clientToken dryRun tagSpecificationSet",
        instancesSet=_keep(items=_keep("minCount maxCount imageId instanceId")),
        networkInterfaceSet=_keep(
            items=_keep("subnetId deviceIndex networkCardIndex interfaceType")
        ),
        launchTemplate=_TEMPLATE,
        createFleetRequest=_FLEET_REQUEST,
    ),
    responseElements=_keep(
        _OMITTED,
        instancesSet=_keep(
            items=_keep(f"instanceId instanceLifecycle tagSet {_PLACE} {_RESERVATION}")
        ),
        createFleetResponse=_FLEET_RESPONSE,
    ),
)


def slim(record: Record) -> Record:
    """A copy with the listed fields. A second pass changes nothing."""
    kept: Record = storable(_pruned(record, _EVENT))
    for response in at(kept, "responseElements", "CreateFleetResponse"):
        _bound_errors(response)
    for request in at(kept, "requestParameters", "CreateFleetRequest"):
        _bound_overrides(request, {*map(str, named(kept.get("responseElements"), "instanceType"))})
    for instance in at(kept, "responseElements", "instancesSet", "items")[1:]:
        instance.pop("tagSet", None)  # the instances of one call have the same tags
    return kept


def at(value: Any, *path: str) -> list[Record]:
    """The objects at a path. CloudTrail writes none as "", one as itself and several as a list."""
    items = value if isinstance(value, list) else [value]
    found = [item for item in items if isinstance(item, dict)]
    return [x for item in found for x in at(item.get(path[0]), *path[1:])] if path else found


def named(value: Any, name: str) -> Iterator[Any]:
    """The values of every field of this name, in any case and at any depth."""
    wanted = name.lower()
    for record in at(value):
        for key, item in record.items():
            if key.lower() == wanted:
                yield item
            elif isinstance(item, dict | list):
                yield from named(item, wanted)


def _pruned(value: Any, tree: Tree | None) -> Any:
    if isinstance(value, list):
        return [_pruned(item, tree) for item in value]
    if isinstance(value, dict):
        return {
            str(key): _pruned(item, tree and tree[str(key).lower()])
            for key, item in value.items()
            if tree is None or str(key).lower() in tree
        }
    return _ENCODED.sub("", value) if isinstance(value, str) and "Encoded" in value else value


def _bound_errors(response: Record) -> None:
    errors = at(response, "errorSet", "item")
    if len(errors) > MOST_ERRORS:
        chosen = _varied(errors, lambda error: error.get("errorCode"))[:MOST_ERRORS]
        response["errorSet"] = {"item": [errors[n] for n in sorted(chosen)]}
        response["omittedErrors"] = len(errors) - MOST_ERRORS


def _varied(records: list[Record], trait: Callable[[Record], Any]) -> list[int]:
    """Their positions, with the first of each trait in front."""
    firsts = {str(trait(record)): n for n, record in reversed(list(enumerate(records)))}
    return list(dict.fromkeys([*sorted(firsts.values()), *range(len(records))]))


def _bound_overrides(request: Record, tried: set[str]) -> None:
    """Drops whole types, untried ones first, so that a kept type keeps all its subnets."""
    configs = at(request, "LaunchTemplateConfigs")
    before = len(at(configs, "Overrides"))
    if len(configs) > MOST_CONFIGS:
        configs.sort(key=lambda config: tried.isdisjoint(map(str, named(config, "instanceType"))))
        configs = request["LaunchTemplateConfigs"] = configs[:MOST_CONFIGS]
    if len(at(configs, "Overrides")) > MOST_OVERRIDES:
        for config in configs:
            config["Overrides"] = _some_types(config, tried, MOST_OVERRIDES // len(configs))
    if omitted := before - len(at(configs, "Overrides")):
        request["omittedOverrides"] = omitted


def _some_types(config: Record, tried: set[str], room: int) -> list[Record]:
    overrides = at(config, "Overrides")
    types = [str(override.get("InstanceType")) for override in overrides]
    kept = set[str]()
    for name in sorted(dict.fromkeys(types), key=lambda name: name not in tried):
        room -= types.count(name)
        if kept and room < 0:
            break
        kept.add(name)
    return [o for o, name in zip(overrides, types, strict=True) if name in kept][:MOST_OVERRIDES]
