"""Every call that a poll makes. The client takes no others, and the IAM policy is made from it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Service:
    name: str  # botocore's
    per_second: float  # our own cap, since the user's autoscaler shares AWS's limits
    burst: int
    read_seconds: int = 30
    token: str = "NextToken"

    @property
    def iam_prefix(self) -> str:
        return self.name.replace("-", "")


STS = Service("sts", 10, 20, read_seconds=8)
EC2 = Service("ec2", 20, 100, read_seconds=45)  # AWS allows as much for each of its calls
AUTO_SCALING = Service("autoscaling", 8, 40)
EKS = Service("eks", 20, 40, read_seconds=15, token="nextToken")
PRICING = Service("pricing", 4, 8, read_seconds=15)
SERVICE_QUOTAS = Service("service-quotas", 5, 10, read_seconds=15)


class Call(Enum):
    """Service, operation, the answer's key, and the arguments that ask for the largest page."""

    IDENTITY = STS, "GetCallerIdentity", "Account"
    RESERVATIONS = EC2, "DescribeCapacityReservations", "CapacityReservations", {"MaxResults": 1000}
    RESERVATION_GROUPS = (
        EC2,
        "GetGroupsForCapacityReservation",
        "CapacityReservationGroups",
        {"MaxResults": 1000},
    )
    RESERVATION_USAGE = EC2, "GetCapacityReservationUsage", "InstanceUsages", {"MaxResults": 1000}
    INSTANCES = EC2, "DescribeInstances", "Reservations", {"MaxResults": 1000}
    TEMPLATES = EC2, "DescribeLaunchTemplateVersions", "LaunchTemplateVersions", {"MaxResults": 200}
    PLACEMENT_GROUPS = EC2, "DescribePlacementGroups", "PlacementGroups"
    SUBNETS = EC2, "DescribeSubnets", "Subnets", {"MaxResults": 1000}
    ZONES = EC2, "DescribeAvailabilityZones", "AvailabilityZones"
    IMAGES = EC2, "DescribeImages", "Images", {"MaxResults": 1000}
    INSTANCE_TYPES = EC2, "DescribeInstanceTypes", "InstanceTypes", {"MaxResults": 100}
    OFFERINGS = EC2, "DescribeInstanceTypeOfferings", "InstanceTypeOfferings", {"MaxResults": 1000}
    GROUPS = AUTO_SCALING, "DescribeAutoScalingGroups", "AutoScalingGroups", {"MaxRecords": 100}
    ACTIVITIES = AUTO_SCALING, "DescribeScalingActivities", "Activities", {"MaxRecords": 100}
    LAUNCH_CONFIGURATIONS = (
        AUTO_SCALING,
        "DescribeLaunchConfigurations",
        "LaunchConfigurations",
        {"MaxRecords": 100},
    )
    SCHEDULED_ACTIONS = (
        AUTO_SCALING,
        "DescribeScheduledActions",
        "ScheduledUpdateGroupActions",
        {"MaxRecords": 100},
    )
    CLUSTER_NAMES = EKS, "ListClusters", "clusters", {"maxResults": 100}
    CLUSTER = EKS, "DescribeCluster", "cluster"
    NODE_GROUP_NAMES = EKS, "ListNodegroups", "nodegroups", {"maxResults": 100}
    NODE_GROUP = EKS, "DescribeNodegroup", "nodegroup"
    PRICES = PRICING, "GetProducts", "PriceList", {"MaxResults": 100}
    QUOTAS = SERVICE_QUOTAS, "ListServiceQuotas", "Quotas", {"MaxResults": 100}

    def __init__(
        self, service: Service, operation: str, key: str, page_size: Record | None = None
    ) -> None:
        self.service, self.operation, self.key = service, operation, key
        self.page_size = page_size or {}
        self.action = f"{service.iam_prefix}:{operation}"


def iam_policy() -> Record:
    """A poll lists whole regions, so no action can be narrowed to named resources."""
    statement = {
        "Sid": "NodegapRead",
        "Effect": "Allow",
        "Action": sorted(call.action for call in Call),
        "Resource": "*",
    }
    return {"Version": "2012-10-17", "Statement": [statement]}
