"""AWS Batch. Of a job only its size and state are kept: no command, variable or parameter."""

from __future__ import annotations

from capacity.aws_calls.row import NOT_IN_USE, Call, ForEach, Record, under
from capacity.aws_calls.services import BATCH, ECS
from capacity.core.coverage import ResourceType

_DESCRIBED_JOBS = 20  # for each queue
_SIZE = ("resourceRequirements", "vcpus", "memory", "instanceType")


def launches_instances(environment: Record) -> bool:
    """Not so on Fargate or ECS Managed Instances, nor where the user supplies the hosts."""
    return (environment.get("computeResources") or {}).get("type") in ("EC2", "SPOT")


def _has_ecs_hosts(environment: Record) -> bool:
    on_ecs = "ecsClusterArn" in environment and "eksConfiguration" not in environment
    return on_ecs and launches_instances(environment)


CALLS = (
    ENVIRONMENTS := Call(
        BATCH,
        "DescribeComputeEnvironments",
        "computeEnvironments",
        ResourceType.BATCH_ENVIRONMENTS,
        poll_arguments={"maxResults": 100},
        while_empty=NOT_IN_USE,
        fields=(
            *("computeEnvironmentName", "computeEnvironmentArn", "ecsClusterArn"),
            *("state", "status", "statusReason", "eksConfiguration.eksClusterArn"),
            *under("computeResources", "type", "minvCpus", "maxvCpus", "desiredvCpus", "subnets"),
            *under("computeResources", "instanceTypes", "spotIamFleetRole"),
            *under("computeResources", "placementGroup", "launchTemplate"),
        ),
        identity=("computeEnvironmentName",),
        marks=("computeEnvironmentName", "computeEnvironmentArn"),
        arn="computeEnvironmentArn",
    ),
    QUEUES := Call(
        BATCH,
        "DescribeJobQueues",
        "jobQueues",
        ResourceType.BATCH_JOBS,
        poll_arguments={"maxResults": 100},
        for_each=ForEach(ENVIRONMENTS, {}, when=launches_instances),
        fields=("jobQueueName", "jobQueueArn", "schedulingPolicyArn", "computeEnvironmentOrder"),
        identity=("jobQueueName",),
        marks=("jobQueueName", "computeEnvironmentOrder"),
        arn="jobQueueArn",
    ),
    JOB_SUMMARIES := Call(
        BATCH,
        "ListJobs",
        "jobSummaryList",
        ResourceType.BATCH_JOBS,
        arguments={"jobStatus": "RUNNABLE"},
        poll_arguments={"maxResults": 1000},
        for_each=ForEach(
            QUEUES,
            {"jobQueue": "jobQueueArn"},
            when=lambda queue: bool(queue.get("computeEnvironmentOrder")),
        ),
        most_pages=1,
        fields=("jobId", "status", "statusReason", "createdAt"),
        identity=("jobId",),
        arn="jobArn",
    ),
    JOBS := Call(
        BATCH,
        "DescribeJobs",
        "jobs",
        ResourceType.BATCH_JOBS,
        for_each=ForEach(
            JOB_SUMMARIES,
            {"jobs": "jobId"},
            order=lambda job: (not job.get("statusReason"), job.get("createdAt", 0)),
            first=(_DESCRIBED_JOBS, ("jobQueue",)),
            batch=100,
        ),
        fields=(
            *("jobId", "jobQueue", "status", "statusReason", "createdAt"),
            *("dependsOn.jobId", "attempts.stoppedAt", "nodeProperties.numNodes"),
            "consumableResourceProperties.consumableResourceList.quantity",
            *under("container", *_SIZE),
            "ecsProperties.taskProperties.containers.resourceRequirements",
        ),
        identity=("jobId",),
        marks=("jobId", "jobQueue"),
        common_key=True,
        arn="jobQueue",
    ),
    ECS_CLUSTERS := Call(
        ECS,
        "DescribeClusters",
        "clusters",
        ResourceType.ECS_CLUSTERS,
        for_each=ForEach(
            ENVIRONMENTS, {"clusters": "ecsClusterArn"}, when=_has_ecs_hosts, batch=100
        ),
        fields=("clusterArn", "registeredContainerInstancesCount"),
        identity=("clusterArn",),
        marks=("clusterArn", "registeredContainerInstancesCount"),
        common_key=True,
        arn="clusterArn",
    ),
)
