"""SageMaker HyperPod and training plans. Nodes and events are read only for a short cluster."""

from __future__ import annotations

from datetime import timedelta

from capacity.aws_calls.row import NOT_IN_USE, Call, ForEach, Form, Record, under
from capacity.aws_calls.services import SAGEMAKER
from capacity.core.coverage import ResourceType

GROUP_LISTS = ("InstanceGroups", "RestrictedInstanceGroups")
_GROUP_FIELDS = (
    *("InstanceGroupName", "InstanceType", "InstanceRequirements", "CurrentCount", "TargetCount"),
    *("Status", "TrainingPlanArn", "TrainingPlanStatus", "CapacityRequirements"),
    "OverrideVpcConfig.Subnets",
)
_DESCRIBED_EVENTS = 3  # for each instance group


def reports_failure(event: Record) -> bool:
    return event.get("EventLevel") == "Error" or "fail" in str(event.get("Description")).lower()


def _is_short(cluster: Record) -> bool:
    groups = (group for key in GROUP_LISTS for group in cluster.get(key) or ())
    return any(group.get("CurrentCount", 0) < group.get("TargetCount", 0) for group in groups)


def _has_events(cluster: Record) -> bool:
    return _is_short(cluster) and cluster.get("NodeProvisioningMode") == "Continuous"


CALLS = (
    CLUSTER_NAMES := Call(
        SAGEMAKER,
        "ListClusters",
        "ClusterSummaries",
        ResourceType.HYPERPOD_CLUSTERS,
        poll_arguments={"MaxResults": 100},
        while_empty=NOT_IN_USE,
        fields=("ClusterName",),
    ),
    CLUSTER := Call(
        SAGEMAKER,
        "DescribeCluster",
        "InstanceGroups",
        ResourceType.HYPERPOD_CLUSTERS,
        form=Form.WHOLE,
        for_each=ForEach(CLUSTER_NAMES, {"ClusterName": "ClusterName"}),
        fields=(
            *("ClusterArn", "ClusterName", "ClusterStatus", "CreationTime", "FailureMessage"),
            *("NodeProvisioningMode", "VpcConfig.Subnets"),
            *(path for key in GROUP_LISTS for path in under(key, *_GROUP_FIELDS)),
        ),
        identity=("ClusterArn",),
        marks=("ClusterArn", "InstanceGroups"),
        common_key=True,
        arn="ClusterArn",
    ),
    NODES := Call(
        SAGEMAKER,
        "ListClusterNodes",
        "ClusterNodeSummaries",
        ResourceType.HYPERPOD_EVENTS,
        poll_arguments={"MaxResults": 100},
        for_each=ForEach(CLUSTER, {"ClusterName": "ClusterName"}, when=_is_short),
        fields=("InstanceGroupName", "InstanceId", "LaunchTime", "InstanceStatus"),
        identity=("InstanceGroupName", "InstanceId", "NodeLogicalId"),
        marks=("InstanceGroupName", "InstanceStatus"),
    ),
    EVENTS := Call(
        SAGEMAKER,
        "ListClusterEvents",
        "Events",
        ResourceType.HYPERPOD_EVENTS,
        poll_arguments={"MaxResults": 100},  # newest first
        for_each=ForEach(CLUSTER, {"ClusterName": "ClusterName"}, when=_has_events),
        most_pages=2,
        fields=(
            *("EventId", "ClusterArn", "InstanceGroupName", "EventTime", "EventLevel"),
            "Description",
        ),
        identity=("EventId",),
        marks=("EventId", "ClusterArn"),
        common_key=True,
        arn="ClusterArn",
    ),
    EVENT := Call(
        SAGEMAKER,
        "DescribeClusterEvent",
        "EventDetails",
        ResourceType.HYPERPOD_EVENTS,
        form=Form.ONE,
        for_each=ForEach(
            EVENTS,
            {"ClusterName": "ClusterName", "EventId": "EventId"},
            when=reports_failure,
            first=(_DESCRIBED_EVENTS, ("ClusterName", "InstanceGroupName")),
        ),
        every=timedelta(hours=6),  # an event never changes
        fields=(
            *EVENTS.fields,
            *(
                f"EventDetails.EventMetadata.{about}.FailureMessage"
                for about in ("Cluster", "InstanceGroup", "InstanceGroupScaling", "Instance")
            ),
        ),
        identity=("EventId",),
        marks=("EventId", "ClusterArn"),
        common_key=True,
        arn="ClusterArn",
    ),
    TRAINING_PLANS := Call(
        SAGEMAKER,
        "ListTrainingPlans",
        "TrainingPlanSummaries",
        ResourceType.TRAINING_PLANS,
        poll_arguments={"MaxResults": 100},
        while_empty=NOT_IN_USE,
        identity=("TrainingPlanArn",),
        marks=("TrainingPlanArn", "TrainingPlanName"),  # so describe-training-plan is read too
        arn="TrainingPlanArn",
    ),
)
