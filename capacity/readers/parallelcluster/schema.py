"""The keys that ParallelCluster 3.16.1 accepts on the way to a compute resource."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from capacity.core.documents import Document, KeyPath
from capacity.core.snapshot import UnknownOption
from capacity.readers.literal_values import literal, mapping

SINGLE_ZONE = "EnableSingleAvailabilityZone"
_QUEUE = "/Scheduling/SlurmQueues"
_RESOURCE = f"{_QUEUE}/ComputeResources"
_TARGET = "CapacityReservationId CapacityReservationResourceGroupArn"
KEYS = {
    "": "Region Image HeadNode LoginNodes Scheduling SharedStorage Monitoring AdditionalPackages "
    "Tags Iam DirectoryService Imds CustomS3Bucket AdditionalResources DevSettings "
    "DeploymentSettings",
    "/Scheduling": "Scheduler ScalingStrategy SlurmSettings SlurmQueues",
    _QUEUE: "Name CapacityType AllocationStrategy CapacityReservationTarget ComputeResources "
    "ComputeSettings CustomActions CustomSlurmSettings HealthChecks Iam Image "
    "JobExclusiveAllocation Networking Tags",
    f"{_QUEUE}/CapacityReservationTarget": _TARGET,
    f"{_QUEUE}/Networking": "SubnetIds PlacementGroup AssignPublicIp SecurityGroups "
    "AdditionalSecurityGroups Proxy",
    f"{_QUEUE}/Networking/PlacementGroup": "Enabled Id Name",
    _RESOURCE: "Name InstanceType Instances MinCount MaxCount SpotPrice Efa Networking Tags "
    "CapacityReservationTarget DisableSimultaneousMultithreading SchedulableMemory HealthChecks "
    "CustomSlurmSettings StaticNodePriority DynamicNodePriority LaunchTemplateOverrides",
    f"{_RESOURCE}/Instances": "InstanceType",
    f"{_RESOURCE}/Efa": "Enabled GdrSupport",
    f"{_RESOURCE}/CapacityReservationTarget": _TARGET,
    f"{_RESOURCE}/Networking": "PlacementGroup",
    f"{_RESOURCE}/Networking/PlacementGroup": "Enabled Id Name",
}


def unknown_keys(document: Document, subject: str) -> Iterator[UnknownOption]:
    for path, known in _walk(document.data, (), ""):
        key = str(path[-1])
        consequence = "ParallelCluster 3.16.1 refuses a file with a key that it does not know."
        if key == SINGLE_ZONE:
            consequence += " This key was proposed, but is in no release up to 3.16.1."
        nearest = next(iter(get_close_matches(key, known, n=1)), None)
        where = document.locate(*path)
        yield UnknownOption(subject, "ParallelCluster", key, nearest, consequence, where)


def _walk(value: Any, path: KeyPath, section: str) -> Iterator[tuple[KeyPath, list[str]]]:
    if section not in KEYS:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(mapping(item), (*path, index), section)
    known = KEYS[section].split()
    for key, child in mapping(value).items():
        if key in known:
            yield from _walk(child, (*path, key), f"{section}/{key}")
        elif literal(key):
            yield (*path, key), known
