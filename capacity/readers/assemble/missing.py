"""The `aws` commands that save what a partial dump lacks."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, timedelta
from typing import Any

from capacity import aws_calls as calls
from capacity.aws_calls import batch, fleets, hyperpod
from capacity.core.coverage import ResourceType
from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import Document
from capacity.core.pools import PoolKind
from capacity.core.resources import SAGEMAKER_PREFIX
from capacity.core.snapshot import Snapshot
from capacity.launch_events import EVENT_NAMES
from capacity.readers.aws.records import listings_in

_STATE = (
    ResourceType.GROUPS,
    ResourceType.ACTIVITIES,
    ResourceType.INSTANCES,
    ResourceType.RESERVATIONS,
    ResourceType.NODE_GROUPS,
    ResourceType.HYPERPOD_CLUSTERS,
    ResourceType.BATCH_ENVIRONMENTS,
    ResourceType.PCS_NODE_GROUPS,
    ResourceType.FLEETS,
    ResourceType.SPOT_FLEETS,
)
_OWN_HISTORY = {call.kind for call in (*batch.CALLS, *fleets.CALLS, *hyperpod.CALLS)}
_EVENTS_BACK = timedelta(hours=2)
Command = tuple[str, list[str]]  # the name of the file to write, and the words after `aws`


def missing_commands(diagnosis: Diagnosis, documents: Sequence[Document]) -> list[str]:
    """Nothing for config files alone, which are no partial dump."""
    snapshot = diagnosis.snapshot
    if not any(kind in snapshot.coverage for kind in _STATE) and _checks_configs(snapshot):
        return []
    own = {pool.group_name for pool in snapshot.pools}
    groups = [
        group
        for document in documents
        if "AutoScalingGroups" in listings_in(document)
        for group in document.data["AutoScalingGroups"]
        if str(group.get("AutoScalingGroupName")) in own
    ]
    needed = {kind for entry in diagnosis.not_checked for kind in entry.needs}
    lacking = [call for call in calls.CALLS if not snapshot.has(call.kind)]
    commands: list[Command] = [(call.kind, call.command()) for call in lacking if call.usual]
    commands += [*_launch_settings(snapshot, groups), *_details(snapshot, needed)]
    commands += _launch_events(snapshot, needed)
    commands += [
        ("-".join(call.command()[:2]), call.command())
        for call in lacking
        if call.kind in needed
        and call.identity
        and not (call.usual or call.custom or call.for_each)
    ]
    return list(dict.fromkeys(_command(snapshot, name, words) for name, words in commands))


def _checks_configs(snapshot: Snapshot) -> bool:
    """AWS output such as subnets may be there only to check a config with."""
    cluster = snapshot.kubernetes
    declared = (snapshot.pools, snapshot.ray_clusters, cluster.workloads, cluster.nodes)
    return any(declared) or not (snapshot.coverage or snapshot.account)


def _command(snapshot: Snapshot, name: str, words: list[str]) -> str:
    # The price list is served from a few regions only, whichever region it is asked about.
    region = "us-east-1" if words[0] == "pricing" else snapshot.region
    where = ["--region", region] if region else []
    stem = "-".join(filter(None, (name, snapshot.account, snapshot.region))).replace("/", "-")
    return f"{shlex.join(['aws', *words, *where, '--output', 'json'])} > {shlex.quote(stem)}.json"


def _launch_settings(snapshot: Snapshot, groups: list[Any]) -> Iterator[Command]:
    """The versions that groups are pinned to, which the call for all templates leaves out."""
    wanted = {
        (str(found["LaunchTemplateId"]), str(found.get("Version") or "$Default"))
        for group in groups
        for found in _specifications({k: v for k, v in group.items() if k != "Instances"})
    }
    for template, version in sorted(wanted):
        versions = snapshot.templates.get(template, [])
        if version.isdecimal():
            lacking = all(str(known.version) != version for known in versions)
        else:
            lacking = not versions and snapshot.has(ResourceType.LAUNCH_TEMPLATES)
        if lacking:
            words = ["--launch-template-id", template, "--versions", version]
            name = f"{template}-{version.lstrip('$')}"
            yield name, ["ec2", "describe-launch-template-versions", *words]
    configured = any(group.get("LaunchConfigurationName") for group in groups)
    if configured and not snapshot.has(ResourceType.LAUNCH_CONFIGURATIONS):
        yield ResourceType.LAUNCH_CONFIGURATIONS, calls.LAUNCH_CONFIGURATIONS.command()


def _specifications(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "LaunchTemplateId" in value:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _specifications(child)


def _details(snapshot: Snapshot, needed: set[ResourceType]) -> Iterator[Command]:
    launches = [launch for pool in snapshot.pools for launch in pool.launches]
    images = _names(x.image_id for x in launches if (x.image_id or "").startswith("ami-"))
    reserved = [reservation.instance_type for reservation in snapshot.reservations.values()]
    types = _names([*reserved, *(launch.instance_type for launch in launches)])
    types = [name for name in types if not name.startswith(SAGEMAKER_PREFIX)]  # not EC2's
    if images and not snapshot.has(ResourceType.IMAGES):
        by_id = f"Name=image-id,Values={','.join(images)}"
        yield ResourceType.IMAGES, calls.IMAGES.command(Filters=by_id)
    if types and not snapshot.has(ResourceType.INSTANCE_TYPES):
        by_name = f"Name=instance-type,Values={','.join(types)}"
        yield ResourceType.INSTANCE_TYPES, calls.INSTANCE_TYPES.command(Filters=by_name)
    if snapshot.region and not snapshot.has(ResourceType.PRICES):
        yield from (_price(name, snapshot.region) for name in types)
    if ResourceType.QUOTAS in needed:
        yield ResourceType.QUOTAS, calls.QUOTAS.command()
    if not snapshot.has(ResourceType.NODE_GROUPS):
        for pool in snapshot.pools:
            if pool.live and pool.kind is PoolKind.EKS_NODE_GROUP:
                cluster, _, group = pool.name.partition("/")
                words = calls.NODE_GROUP.command(clusterName=cluster, nodegroupName=group)
                yield f"nodegroup-{pool.name}", words


def _launch_events(snapshot: Snapshot, needed: set[ResourceType]) -> Iterator[Command]:
    """CloudTrail takes one event name a query. Groups have their scaling activities instead."""
    kind = ResourceType.LAUNCH_EVENTS
    others = (pool for pool in snapshot.pools if pool.attempts_from not in _OWN_HISTORY)
    ungrouped = any(pool.live and not pool.group_name for pool in others)
    if not snapshot.has(kind) and (kind in needed or ungrouped):
        start = f"{snapshot.at.astimezone(UTC) - _EVENTS_BACK:%Y-%m-%dT%H:%M:%SZ}"
        for name in EVENT_NAMES:
            attribute = f"AttributeKey=EventName,AttributeValue={name}"
            words = calls.LAUNCH_EVENTS.command(LookupAttributes=attribute, StartTime=start)
            yield f"cloudtrail-{name}", words


def _names(values: Iterable[str | None]) -> list[str]:
    return sorted({str(value) for value in values if value})


def _price(instance_type: str, region: str) -> Command:
    fields = {"instanceType": instance_type, "regionCode": region, "capacitystatus": "Used"}
    filters = [f"Type=TERM_MATCH,Field={name},Value={value}" for name, value in fields.items()]
    words = calls.PRICES.command(Filters=filters)
    return f"price-{instance_type}", words
