"""Answers the calls of SageMaker, Batch, ECS, PCS and fleets from saved AWS CLI output."""

from tests.support.aws_snapshot import AwsError
from tests.support.aws_wire import to_datetime


def _listed(documents, key, having=None):
    found = (d[key] for d in documents if key in d)
    records = [r for value in found for r in (value if isinstance(value, list) else [value])]
    return [r for r in records if having is None or having in r]


def _one(records, **fields):
    for record in records:
        if fields.items() <= record.items():
            return record
    raise AwsError("ResourceNotFound", "No such resource.")


def _clusters(documents):
    return [d for d in documents if "InstanceGroups" in d]


def _events(documents, args):
    events = _listed(documents, "EventDetails") + _listed(documents, "Events", "ClusterArn")
    own = {e["EventId"]: e for e in reversed(events) if e["ClusterName"] == args["ClusterName"]}
    return sorted(own.values(), key=lambda e: to_datetime(e["EventTime"]), reverse=True)


def _history(argument):
    def answer(documents, args):
        own = [d for d in documents if d.get(argument) == args[argument]]
        start = to_datetime(args["StartTime"])
        records = [
            r for r in _listed(own, "HistoryRecords") if to_datetime(r["Timestamp"]) >= start
        ]
        return {argument: args[argument], "StartTime": args["StartTime"], "HistoryRecords": records}

    return answer


def _all(key, having=None):
    return lambda documents, _: {key: _listed(documents, key, having)}


def _node_groups(documents, args):
    groups = _listed(documents, "computeNodeGroup")
    return [group for group in groups if group["clusterId"] == args["clusterIdentifier"]]


def _jobs(documents, args):
    jobs = _listed(documents, "jobs")
    if len(args.get("jobs", ())) > 100:
        raise AwsError("ClientException", "At most 100 jobs.")
    if "jobs" in args:
        return {"jobs": [job for job in jobs if job["jobId"] in args["jobs"]]}
    wanted = args["jobQueue"], args["jobStatus"]
    return {"jobSummaryList": [job for job in jobs if (job["jobQueue"], job["status"]) == wanted]}


CALLS = {
    "sagemaker:ListClusters": lambda d, _: {"ClusterSummaries": _clusters(d)},
    "sagemaker:DescribeCluster": lambda d, args: _one(_clusters(d), **args),
    "sagemaker:ListClusterNodes": _all("ClusterNodeSummaries"),
    "sagemaker:ListClusterEvents": lambda d, args: {"Events": _events(d, args)},
    "sagemaker:DescribeClusterEvent": lambda d, a: {"EventDetails": _one(_events(d, a), **a)},
    "sagemaker:ListTrainingPlans": _all("TrainingPlanSummaries"),
    "batch:DescribeComputeEnvironments": _all("computeEnvironments"),
    "batch:DescribeJobQueues": _all("jobQueues"),
    "batch:ListJobs": _jobs,
    "batch:DescribeJobs": _jobs,
    "ecs:DescribeClusters": _all("clusters", "clusterArn"),
    "pcs:ListClusters": _all("clusters", "id"),
    "pcs:ListComputeNodeGroups": lambda d, args: {"computeNodeGroups": _node_groups(d, args)},
    "pcs:GetComputeNodeGroup": lambda d, args: {
        "computeNodeGroup": _one(_node_groups(d, args), id=args["computeNodeGroupIdentifier"])
    },
    "ec2:DescribeFleets": _all("Fleets"),
    "ec2:DescribeFleetHistory": _history("FleetId"),
    "ec2:DescribeSpotFleetRequests": _all("SpotFleetRequestConfigs"),
    "ec2:DescribeSpotFleetRequestHistory": _history("SpotFleetRequestId"),
}


def knows(operation):
    return _action(operation) in CALLS


def _action(operation):
    return f"{operation.service_model.service_name}:{operation.name}"


def answer(operation, documents, args, page_size):
    members = operation.input_shape.members
    token = next((name for name in ("NextToken", "nextToken") if name in members), None)
    whole = CALLS[_action(operation)](documents, args)
    if token is None:
        return whole
    key = next(key for key, value in whole.items() if isinstance(value, list))
    start = int(args.get(token, 0))
    end = start + (page_size or args.get("MaxResults") or args.get("maxResults") or 10)
    return whole | {key: whole[key][start:end], token: str(end) if end < len(whole[key]) else None}
