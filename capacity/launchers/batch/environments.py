"""Joins compute environments to the groups and Spot Fleets that Batch made for them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from capacity.aws_calls import batch as calls
from capacity.aws_calls.fleets import SPOT_FLEETS
from capacity.core.coverage import ResourceType
from capacity.core.launcher_reports import LauncherReport
from capacity.core.pools import LaunchSpec, Pool, PoolKind
from capacity.launchers.autoscaling.groups import places_of
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.records import Record, text_of
from capacity.readers.aws.resources import find_placement_group

KIND = PoolKind("aws-batch")
SERVICE_TAG, GROUP_PREFIX = "AWSBatchServiceTag", "AWSBatch"
_TEMPLATE_PREFIX = "Batch-lt-"
_SCALE_UP_MINUTES = 15


@dataclass(frozen=True)
class Environment:
    name: str
    pool: Pool  # the one that its jobs wait on
    instance_types: tuple[str, ...]  # types, families, or words such as "optimal"
    desired_vcpus: int
    min_vcpus: int
    max_vcpus: int
    usable: bool  # enabled, and not invalid


def is_batchs_own(pool: Pool) -> bool:
    """Whether Batch made this group or Spot Fleet, for when Batch itself was not read."""
    templates = (launch.template.name for launch in pool.launches if launch.template)
    return (
        SERVICE_TAG in pool.tags
        or (pool.group_name or "").startswith(GROUP_PREFIX)
        or any(name.startswith(_TEMPLATE_PREFIX) for name in templates)
        or any(SERVICE_TAG in instance.tags for instance in pool.instances[:1])
    )


class Environments:
    def __init__(self, account: AwsAccount) -> None:
        self._account, self._snapshot, records = account, account.snapshot, account.records
        self._registered = dict(records.convert(calls.ECS_CLUSTERS, _registered))
        self._fleet_roles = dict(records.convert(SPOT_FLEETS, _fleet_role))
        self._all = records.convert(calls.ENVIRONMENTS, _resources)

    def join(self, record: Record) -> Environment | None:
        if not calls.launches_instances(record) or record.get("status") == "DELETED":
            return None
        name, resources = str(record["computeEnvironmentName"]), record["computeResources"]
        groups = self._groups_of(name)
        for group in groups:
            group.kind, group.launcher_ids = KIND, (name,)
        pool = groups[0] if groups else self._without_group(name, record)
        if (registered := self._registered.get(record.get("ecsClusterArn"))) is not None:
            others = sum(i.state == "running" for group in groups[1:] for i in group.instances)
            pool.registered = max(0, registered - others)
        invalid, subject = record.get("status") == "INVALID", f"compute environment {name}"
        if invalid:
            reason = str(record.get("statusReason") or "")
            pool.reports = [LauncherReport("Batch", subject, "INVALID", reason)]
        return Environment(
            name=name,
            pool=pool,
            instance_types=tuple(map(str, resources.get("instanceTypes") or ())),
            desired_vcpus=int(resources.get("desiredvCpus") or 0),
            min_vcpus=int(resources.get("minvCpus") or 0),
            max_vcpus=int(resources["maxvCpus"]),
            usable=not invalid and record.get("state") != "DISABLED",
        )

    def _groups_of(self, name: str) -> list[Pool]:
        """The busiest first."""
        pattern = re.compile(rf"({GROUP_PREFIX}-)?{re.escape(name)}-asg-[0-9a-f-]+")
        found = (p for p in self._snapshot.pools if pattern.fullmatch(p.group_name or ""))
        return sorted(found, key=lambda pool: (-(pool.requested or 0), pool.name))

    def _fleets_of(self, name: str) -> list[Pool]:
        """Nothing in a Spot Fleet names its environment, so only one may fit its settings."""
        fleets = (p for p in self._snapshot.pools if p.name in self._fleet_roles)
        return [
            fleet
            for fleet in fleets
            if [r["name"] for r in self._all if _fits(fleet, self._fleet_roles[fleet.name], r)]
            == [name]
        ]

    def _without_group(self, name: str, record: Record) -> Pool:
        snapshot, resources = self._snapshot, record["computeResources"]
        fleets = self._fleets_of(name)
        pool = Pool(
            name=f"batch/{name}",
            kind=KIND,
            requested=int(resources.get("desiredvCpus") or 0),
            unit="vcpu",
            min_size=resources.get("minvCpus"),
            max_size=int(resources["maxvCpus"]),
            launches=self._launches(resources),
            places=places_of([str(subnet) for subnet in resources.get("subnets") or ()], snapshot),
            on_demand_percent=0 if resources["type"] == "SPOT" else 100,
            status=record.get("status"),
            launcher_ids=(name,),
            instances=[instance for fleet in fleets for instance in fleet.instances],
            attempts=[attempt for fleet in fleets for attempt in fleet.attempts],
            attempts_from=ResourceType.BATCH_ENVIRONMENTS,
            scaled_at=max(
                filter(None, (f.scaled_at or f.created_at for f in fleets)), default=None
            ),
            provisioning_minutes=0 if record.get("status") == "INVALID" else _SCALE_UP_MINUTES,
        )
        pool.attempts.sort(key=lambda attempt: attempt.at or snapshot.at, reverse=True)
        snapshot.pools[:] = [p for p in snapshot.pools if not any(p is f for f in fleets)]
        pool.obtained = self._vcpus(pool, record)
        snapshot.pools.append(pool)
        return pool

    def _vcpus(self, pool: Pool, record: Record) -> int | None:
        """None while it may have hosts that could not be tied to it."""
        snapshot = self._snapshot
        running = [instance for instance in pool.instances if instance.state == "running"]
        registered = self._registered.get(record.get("ecsClusterArn")) or 0
        if not snapshot.has(ResourceType.GROUPS, ResourceType.INSTANCES):
            return 0 if record.get("status") == "INVALID" and not pool.requested else None
        if registered > len(running) or (pool.requested and not running and self._has_strays()):
            return None
        sizes = [snapshot.units_of(pool, instance.instance_type) for instance in running]
        return None if None in sizes else sum(filter(None, sizes))

    def _has_strays(self) -> bool:
        names = "|".join(re.escape(str(r["name"])) for r in self._all)
        of_a_group = re.compile(rf"({GROUP_PREFIX}-)?({names})-asg-")
        joined = {
            i.id for pool in self._snapshot.pools if pool.launcher_ids for i in pool.instances
        }
        return any(
            i.alive
            and SERVICE_TAG in i.tags
            and i.id not in joined
            and not of_a_group.match(i.tags.get("aws:autoscaling:groupName", ""))
            for i in self._snapshot.instances.values()
        )

    def _launches(self, resources: Record) -> list[LaunchSpec]:
        base = LaunchSpec(None)
        if template := resources.get("launchTemplate"):
            key = template.get("launchTemplateId") or template.get("launchTemplateName")
            reference = {"LaunchTemplateId": key, "Version": template.get("version")}
            base = self._account.launch_specs.of_template(reference)
        group = find_placement_group(self._snapshot, text_of(resources, "placementGroup"))
        base = replace(base, placement_group=group or base.placement_group)
        types = (x if "." in x else None for x in map(str, resources.get("instanceTypes") or [""]))
        return [replace(base, instance_type=name) for name in dict.fromkeys(types)]


def _registered(record: Record) -> tuple[str | None, int]:
    return record["clusterArn"], int(record["registeredContainerInstancesCount"])


def _fleet_role(record: Record) -> tuple[str, str]:
    return record["SpotFleetRequestId"], str(record["SpotFleetRequestConfig"].get("IamFleetRole"))


def _resources(record: Record) -> Record:
    return {"name": record["computeEnvironmentName"], **(record.get("computeResources") or {})}


def _fits(fleet: Pool, role: str, resources: Record) -> bool:
    own_role = str(resources.get("spotIamFleetRole")).rpartition("/")[2]
    allowed = {*(resources.get("instanceTypes") or ())}
    any_type = any(name == "optimal" or name.startswith("default_") for name in allowed)
    return (
        is_batchs_own(fleet)
        and role.rpartition("/")[2] == own_role
        and {place.subnet_id for place in fleet.places} <= {*(resources.get("subnets") or ())}
        and all(any_type or {x, x.partition(".")[0]} & allowed for x in fleet.instance_types)
    )
