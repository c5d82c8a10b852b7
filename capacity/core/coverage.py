"""Which kinds of data were read, and what happened to the others."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from capacity.core.open_enum import OpenEnum


class ResourceType(OpenEnum):
    """A row in `capacity.aws_calls` may bring another, so iterate over its RESOURCE_TYPES."""

    IDENTITY = "identity"
    RESERVATIONS = "reservations"
    INSTANCES = "instances"
    GROUPS = "groups"
    ACTIVITIES = "activities"
    LAUNCH_TEMPLATES = "launch-templates"
    LAUNCH_CONFIGURATIONS = "launch-configurations"
    PLACEMENT_GROUPS = "placement-groups"
    SUBNETS = "subnets"
    ZONES = "zones"
    IMAGES = "images"
    INSTANCE_TYPES = "instance-types"
    OFFERINGS = "offerings"
    CLUSTERS = "clusters"
    NODE_GROUPS = "node-groups"
    PRICES = "prices"
    QUOTAS = "quotas"
    RESERVATION_GROUPS = "reservation-groups"
    RESERVATION_USAGE = "reservation-usage"
    SCHEDULED_ACTIONS = "scheduled-actions"
    LAUNCH_EVENTS = "launch-events"  # CloudTrail's RunInstances, CreateFleet and StartInstances
    HYPERPOD_CLUSTERS = "hyperpod-clusters"
    HYPERPOD_EVENTS = "hyperpod-events"  # and the status of its nodes
    TRAINING_PLANS = "training-plans"
    BATCH_ENVIRONMENTS = "batch-environments"
    BATCH_JOBS = "batch-jobs"  # and their queues
    ECS_CLUSTERS = "ecs-clusters"  # Batch's
    PCS_NODE_GROUPS = "pcs-node-groups"
    FLEETS = "fleets"
    FLEET_HISTORY = "fleet-events"
    SPOT_FLEETS = "spot-fleets"
    SPOT_FLEET_HISTORY = "spot-fleet-events"
    KUBERNETES = "kubernetes"
    KUBERNETES_EVENTS = "kubernetes-events"
    KUBERNETES_CONFIG_MAPS = "kubernetes-config-maps"
    AUTO_MODE_NODE_CLASSES = "auto-mode-node-classes"
    RAY = "ray"

    @property
    def optional(self) -> bool:
        """A poll that lacks only optional data has read its source whole."""
        return self not in _REQUIRED

    @property
    def noun(self) -> str:
        """What users call this data, in the middle of a sentence."""
        return _NOUNS.get(self) or self.replace("-", " ")


_NOUNS = {
    ResourceType.GROUPS: "Auto Scaling groups",
    ResourceType.ACTIVITIES: "scaling activities",
    ResourceType.ZONES: "Availability Zones",
    ResourceType.IMAGES: "AMIs",
    ResourceType.OFFERINGS: "instance type offerings",
    ResourceType.CLUSTERS: "EKS clusters",
    ResourceType.LAUNCH_EVENTS: "CloudTrail events",
    ResourceType.HYPERPOD_CLUSTERS: "HyperPod clusters",
    ResourceType.HYPERPOD_EVENTS: "HyperPod events",
    ResourceType.BATCH_ENVIRONMENTS: "Batch compute environments",
    ResourceType.BATCH_JOBS: "Batch jobs",
    ResourceType.ECS_CLUSTERS: "ECS clusters",
    ResourceType.PCS_NODE_GROUPS: "PCS node groups",
    ResourceType.FLEETS: "EC2 Fleets",
    ResourceType.SPOT_FLEETS: "Spot Fleets",
    ResourceType.SPOT_FLEET_HISTORY: "Spot Fleet events",
    ResourceType.KUBERNETES: "Kubernetes objects",
    ResourceType.KUBERNETES_EVENTS: "Kubernetes Events",
    ResourceType.KUBERNETES_CONFIG_MAPS: "Kubernetes ConfigMaps",
    ResourceType.AUTO_MODE_NODE_CLASSES: "Auto Mode NodeClasses",
    ResourceType.RAY: "Ray status reports",
}

# This never grows, so that an IAM role made for an earlier release keeps working.
_REQUIRED = frozenset(
    {
        ResourceType.IDENTITY,
        ResourceType.RESERVATIONS,
        ResourceType.INSTANCES,
        ResourceType.GROUPS,
        ResourceType.ACTIVITIES,
        ResourceType.LAUNCH_TEMPLATES,
        ResourceType.LAUNCH_CONFIGURATIONS,
        ResourceType.PLACEMENT_GROUPS,
        ResourceType.SUBNETS,
        ResourceType.ZONES,
        ResourceType.IMAGES,
        ResourceType.INSTANCE_TYPES,
        ResourceType.OFFERINGS,
        ResourceType.CLUSTERS,
        ResourceType.NODE_GROUPS,
    }
)
IN_CLUSTERS = (
    ResourceType.KUBERNETES,
    ResourceType.KUBERNETES_EVENTS,
    ResourceType.KUBERNETES_CONFIG_MAPS,
    ResourceType.AUTO_MODE_NODE_CLASSES,
)
BEYOND_AWS = (*IN_CLUSTERS, ResourceType.RAY)  # no IAM policy opens these


class Status(StrEnum):
    OK = "ok"
    PARTIAL = "partial"  # some records are here, and others may be missing
    DENIED = "denied"
    EXPIRED = "expired"  # the login
    THROTTLED = "throttled"
    FAILED = "failed"
    ABSENT = "absent"  # not asked for, or not among the files


@dataclass(frozen=True)
class FetchStatus:
    status: Status
    read_at: datetime | None = (
        None  # when AWS gave the data in use; earlier than the poll if cached
    )
    action: str = ""  # the IAM action, such as "ec2:DescribeInstances"
    detail: str = ""  # the error, or for an expired login the command that renews it

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @property
    def failed(self) -> bool:
        return self.status not in (Status.OK, Status.ABSENT)

    @property
    def lost(self) -> bool:
        """Earlier polls read it, and this one could not. A role that never could loses nothing."""
        return self.failed and self.read_at is not None


Coverage = dict[ResourceType, FetchStatus]
NOT_READ = FetchStatus(Status.ABSENT)

# The names under which 0.1.0 released these classes.
Data, Reading = ResourceType, FetchStatus
