"""One row for each AWS call. The poll makes no others.

From a row follow its polling, the IAM policy and role template, its column of coverage, how its
saved output is recognised, and the `aws` command that saves it. `row.py` explains the fields. A
new row may name a new kind of data, as in `ResourceType("fleets")`, which is then optional data.
"""

from __future__ import annotations

from capacity.aws_calls.row import Call, Form, Reach, Record, Service
from capacity.core.coverage import ResourceType

STS = Service("sts", 10, 20, read_seconds=8)
EC2 = Service("ec2", 20, 100, read_seconds=45)  # AWS allows as much for each of its calls
AUTO_SCALING = Service("autoscaling", 8, 40)
EKS = Service("eks", 20, 40, read_seconds=15, token="nextToken")
PRICING = Service("pricing", 4, 8, read_seconds=15)
SERVICE_QUOTAS = Service("service-quotas", 5, 10, read_seconds=15)
CLOUDTRAIL = Service("cloudtrail", 2, 2, read_seconds=15, strict=True)  # AWS's own limit
ORGANIZATIONS = Service("organizations", 4, 8, read_seconds=15)

# A row needs a name only if code refers to it.
CALLS = (
    IDENTITY := Call(
        STS,
        "GetCallerIdentity",
        "Account",
        ResourceType.IDENTITY,
        form=Form.ONE,
        custom=True,
        usual=True,
    ),
    GROUPS := Call(
        AUTO_SCALING,
        "DescribeAutoScalingGroups",
        "AutoScalingGroups",
        ResourceType.GROUPS,
        poll_arguments={"MaxRecords": 100},
        identity=("AutoScalingGroupName",),
        marks=("AutoScalingGroupName", "DesiredCapacity", "Instances"),
        arn="AutoScalingGroupARN",
        usual=True,
    ),
    ACTIVITIES := Call(
        AUTO_SCALING,
        "DescribeScalingActivities",
        "Activities",
        ResourceType.ACTIVITIES,
        arguments={"IncludeDeletedGroups": True},
        poll_arguments={"MaxRecords": 100},
        custom=True,
        identity=("ActivityId",),
        marks=("ActivityId", "AutoScalingGroupName"),
        arn="AutoScalingGroupARN",
        usual=True,
    ),
    RESERVATIONS := Call(
        EC2,
        "DescribeCapacityReservations",
        "CapacityReservations",
        ResourceType.RESERVATIONS,
        poll_arguments={"MaxResults": 1000},
        identity=("CapacityReservationId",),
        marks=("CapacityReservationId", "TotalInstanceCount"),
        arn="CapacityReservationArn",
        reach=Reach.SHAREABLE,
        usual=True,
    ),
    INSTANCES := Call(
        EC2,
        "DescribeInstances",
        "Reservations",
        ResourceType.INSTANCES,
        poll_arguments={"MaxResults": 1000, "IncludeManagedResources": True},
        identity=("InstanceId",),
        marks=("ReservationId", "Instances"),
        usual=True,
    ),
    TEMPLATES := Call(
        EC2,
        "DescribeLaunchTemplateVersions",
        "LaunchTemplateVersions",
        ResourceType.LAUNCH_TEMPLATES,
        arguments={"Versions": ["$Latest", "$Default"]},
        poll_arguments={"MaxResults": 200, "IncludeManagedResources": True},
        custom=True,
        by_name=True,
        stop_early=0.2,
        identity=("LaunchTemplateId", "VersionNumber"),
        marks=("LaunchTemplateId", "LaunchTemplateData"),
        arn="CreatedBy",
        reach=Reach.SHAREABLE,
        usual=True,
    ),
    LAUNCH_CONFIGURATIONS := Call(
        AUTO_SCALING,
        "DescribeLaunchConfigurations",
        "LaunchConfigurations",
        ResourceType.LAUNCH_CONFIGURATIONS,
        poll_arguments={"MaxRecords": 100},
        custom=True,
        identity=("LaunchConfigurationName",),
        marks=("LaunchConfigurationName", "ImageId"),
        arn="LaunchConfigurationARN",
    ),
    SCHEDULED_ACTIONS := Call(
        AUTO_SCALING,
        "DescribeScheduledActions",
        "ScheduledUpdateGroupActions",
        ResourceType.SCHEDULED_ACTIONS,
        poll_arguments={"MaxRecords": 100},
        custom=True,
        identity=("AutoScalingGroupName", "ScheduledActionName"),
    ),
    PLACEMENT_GROUPS := Call(
        EC2,
        "DescribePlacementGroups",
        "PlacementGroups",
        ResourceType.PLACEMENT_GROUPS,
        identity=("GroupName", "GroupId"),
        marks=("GroupName", "Strategy"),
        arn="GroupArn",
        reach=Reach.SHAREABLE,
        usual=True,
    ),
    SUBNETS := Call(
        EC2,
        "DescribeSubnets",
        "Subnets",
        ResourceType.SUBNETS,
        poll_arguments={"MaxResults": 1000},
        identity=("SubnetId",),
        marks=("SubnetId", "AvailableIpAddressCount"),
        arn="SubnetArn",
        reach=Reach.SHAREABLE,
        usual=True,
    ),
    ZONES := Call(
        EC2,
        "DescribeAvailabilityZones",
        "AvailabilityZones",
        ResourceType.ZONES,
        custom=True,
        identity=("ZoneName",),
        marks=("ZoneName", "ZoneId"),
        usual=True,
    ),
    IMAGES := Call(
        EC2,
        "DescribeImages",
        "Images",
        ResourceType.IMAGES,
        arguments={"IncludeDeprecated": True},
        poll_arguments={"MaxResults": 1000, "IncludeDisabled": True},
        custom=True,
        identity=("ImageId",),
        marks=("ImageId", "Architecture", "State"),
        reach=Reach.EVERYWHERE,
    ),
    INSTANCE_TYPES := Call(
        EC2,
        "DescribeInstanceTypes",
        "InstanceTypes",
        ResourceType.INSTANCE_TYPES,
        poll_arguments={"MaxResults": 100},
        custom=True,
        identity=("InstanceType",),
        marks=("InstanceType", "VCpuInfo"),
        reach=Reach.EVERYWHERE,
    ),
    OFFERINGS := Call(
        EC2,
        "DescribeInstanceTypeOfferings",
        "InstanceTypeOfferings",
        ResourceType.OFFERINGS,
        arguments={"LocationType": "availability-zone"},
        poll_arguments={"MaxResults": 1000},
        custom=True,
        identity=("InstanceType", "Location"),
        marks=("InstanceType", "Location"),
        usual=True,
    ),
    CLUSTER_NAMES := Call(
        EKS,
        "ListClusters",
        "clusters",
        ResourceType.CLUSTERS,
        poll_arguments={"maxResults": 100},
        custom=True,
    ),
    CLUSTER := Call(
        EKS,
        "DescribeCluster",
        "cluster",
        ResourceType.CLUSTERS,
        form=Form.ONE,
        custom=True,
        by_name=True,
        identity=("name",),
        marks=("name", "arn", "resourcesVpcConfig"),
        arn="arn",
    ),
    NODE_GROUP_NAMES := Call(
        EKS,
        "ListNodegroups",
        "nodegroups",
        ResourceType.NODE_GROUPS,
        poll_arguments={"maxResults": 100},
        custom=True,
        by_name=True,
        stop_early=0.4,
    ),
    NODE_GROUP := Call(
        EKS,
        "DescribeNodegroup",
        "nodegroup",
        ResourceType.NODE_GROUPS,
        form=Form.ONE,
        custom=True,
        by_name=True,
        stop_early=0.4,
        identity=("clusterName", "nodegroupName"),
        marks=("nodegroupName", "clusterName", "status"),
        arn="nodegroupArn",
    ),
    PRICES := Call(
        PRICING,
        "GetProducts",
        "PriceList",
        ResourceType.PRICES,
        arguments={"ServiceCode": "AmazonEC2"},
        poll_arguments={"MaxResults": 100},
        custom=True,
        identity=("product",),
        marks=("product", "terms"),
        reach=Reach.EVERYWHERE,
    ),
    QUOTAS := Call(
        SERVICE_QUOTAS,
        "ListServiceQuotas",
        "Quotas",
        ResourceType.QUOTAS,
        arguments={"ServiceCode": "ec2"},
        poll_arguments={"MaxResults": 100},
        custom=True,
        identity=("QuotaCode",),
        marks=("QuotaCode", "Value"),
        arn="QuotaArn",
    ),
    RESERVATION_GROUPS := Call(
        EC2,
        "GetGroupsForCapacityReservation",
        "CapacityReservationGroups",
        ResourceType.RESERVATION_GROUPS,
        poll_arguments={"MaxResults": 1000},
        form=Form.WHOLE,
        custom=True,
        by_name=True,
        stop_early=0.05,
        identity=("CapacityReservationId", "Groups"),
        arn="GroupArn",
        reach=Reach.SHAREABLE,
    ),
    RESERVATION_USAGE := Call(
        EC2,
        "GetCapacityReservationUsage",
        "InstanceUsages",
        ResourceType.RESERVATION_USAGE,
        poll_arguments={"MaxResults": 1000},
        form=Form.WHOLE,
        custom=True,
        by_name=True,
        identity=("CapacityReservationId",),
    ),
    LAUNCH_EVENTS := Call(
        CLOUDTRAIL,
        "LookupEvents",
        "Events",
        ResourceType.LAUNCH_EVENTS,
        poll_arguments={"MaxResults": 50},
        custom=True,
        identity=("EventId",),
        marks=("EventId", "CloudTrailEvent"),
        common_key=True,
    ),
)

# These find what to poll, for a source that names an Organization or all regions.
LISTING_CALLS = (
    ACCOUNTS := Call(
        ORGANIZATIONS,
        "ListAccounts",
        "Accounts",
        ResourceType.IDENTITY,
        poll_arguments={"MaxResults": 20},
        marks=("Id",),
    ),
    REGIONS := Call(  # without AllRegions, only those that the account has enabled
        EC2, "DescribeRegions", "Regions", ResourceType("regions"), marks=("RegionName",)
    ),
)

# Made only when someone asks in a preflight check, and never in a poll.
ON_REQUEST_CALLS = (
    BLOCK_OFFERINGS := Call(
        EC2,
        "DescribeCapacityBlockOfferings",
        "CapacityBlockOfferings",
        ResourceType("capacity-block-offerings"),
    ),
    SPOT_SCORES := Call(
        EC2,
        "GetSpotPlacementScores",
        "SpotPlacementScores",
        ResourceType("spot-placement-scores"),
        arguments={"SingleAvailabilityZone": True},
    ),
)

# Iterating over ResourceType leaves out the kinds that rows bring.
RESOURCE_TYPES = tuple(dict.fromkeys([*ResourceType, *(call.kind for call in CALLS)]))


def iam_policy() -> Record:
    """A poll lists whole regions, so no action can be narrowed to named resources."""
    statement = {
        "Sid": "NodegapRead",
        "Effect": "Allow",
        "Action": sorted({call.action for call in (*CALLS, *LISTING_CALLS, *ON_REQUEST_CALLS)}),
        "Resource": "*",
    }
    return {"Version": "2012-10-17", "Statement": [statement]}
