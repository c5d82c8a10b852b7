"""Pools from the instance groups of a HyperPod cluster."""

from __future__ import annotations

import re
from dataclasses import replace

from capacity.aws_calls.hyperpod import GROUP_LISTS
from capacity.core.coverage import ResourceType
from capacity.core.launcher_reports import LauncherReport
from capacity.core.pools import LaunchSpec, Pool, PoolKind
from capacity.core.resources import HYPERPOD, ReservationPolicy
from capacity.core.snapshot import Snapshot
from capacity.launchers.autoscaling.groups import places_of
from capacity.launchers.hyperpod.training_plans import plan_id
from capacity.readers.aws.records import Record, text_of
from capacity.times import optional_time

KIND = PoolKind("hyperpod")
PROVISIONING_MINUTES = 180  # lifecycle scripts and deep health checks can take two hours
_CHANGING = ("Creating", "Updating", "SystemUpdating")
_PLAN_UNUSABLE = ("Expired", "Failed")


def cluster_pools(cluster: Record, snapshot: Snapshot) -> list[Pool]:
    groups = [group for key in GROUP_LISTS for group in cluster.get(key) or ()]
    pools = [_pool(cluster, group, snapshot) for group in groups]
    _add_cluster_failure(cluster, pools)
    return pools


def _pool(cluster: Record, group: Record, snapshot: Snapshot) -> Pool:
    cluster_name = text_of(cluster, "ClusterName") or str(cluster["ClusterArn"]).split("/")[-1]
    name, whole = str(group["InstanceGroupName"]), cluster.get("ClusterStatus")
    status = whole if whole == "Deleting" else group.get("Status") or whole
    network = group.get("OverrideVpcConfig") or cluster.get("VpcConfig") or {}
    pool = Pool(
        name=f"hyperpod/{cluster_name}/{name}",
        kind=KIND,
        requested=int(group["TargetCount"]),
        obtained=int(group.get("CurrentCount") or 0),
        launches=_launches(group, snapshot),
        places=places_of([str(subnet) for subnet in network.get("Subnets") or ()], snapshot),
        status=status,
        launcher_ids=(cluster_name, name),
        attempts_from=ResourceType.HYPERPOD_CLUSTERS,
    )
    if all(launch.market == "spot" for launch in pool.launches):
        pool.on_demand_percent = 0
    if pool.gap and cluster.get("NodeProvisioningMode") == "Continuous":
        pool.attempts_from = ResourceType.HYPERPOD_EVENTS
    if whole == "Creating":
        pool.created_at = optional_time(cluster.get("CreationTime"))
    if status in _CHANGING or (whole in _CHANGING and status == "InService"):
        pool.provisioning_minutes = PROVISIONING_MINUTES
    if status == "Failed" or (status == "Degraded" and not pool.gap):
        pool.reports.append(LauncherReport("SageMaker", f"instance group {name}", status))
    plan_status = group.get("TrainingPlanStatus")
    if not pool.launches[0].settings_known and plan_status in _PLAN_UNUSABLE:
        plan = f"training plan {plan_id(group['TrainingPlanArn'])}"
        words = f"Instance group {name} must use {plan}, which is {plan_status}."
        pool.reports.append(LauncherReport("SageMaker", plan, plan_status, words, quoted=False))
    elif not pool.launches[0].settings_known and plan_status in ("Scheduled", "Pending"):
        pool.provisioning_minutes = PROVISIONING_MINUTES
    return pool


def _launches(group: Record, snapshot: Snapshot) -> list[LaunchSpec]:
    launch = LaunchSpec(None, platform=HYPERPOD)
    if "Spot" in (group.get("CapacityRequirements") or {}):
        launch = replace(launch, market="spot")
    if arn := group.get("TrainingPlanArn"):
        plan = plan_id(arn)
        launch = replace(
            launch,
            policy=ReservationPolicy(reservation_ids=(plan,), required=True),
            # Otherwise a plan that was not read would pass for one that is gone.
            settings_known=plan in snapshot.reservations,
        )
    wanted = (group.get("InstanceRequirements") or {}).get("DesiredInstanceTypes")
    return [replace(launch, instance_type=x) for x in wanted or [text_of(group, "InstanceType")]]


def _add_cluster_failure(cluster: Record, pools: list[Pool]) -> None:
    """The message stays after a failed update was rolled back, and while the next one runs."""
    status, message = str(cluster.get("ClusterStatus")), str(cluster.get("FailureMessage") or "")
    if status in (*_CHANGING, "Deleting") or not (message or status == "Failed"):
        return
    words = set(re.findall(r"[\w.-]*\w", message))
    named = [pool for pool in pools if pool.launcher_ids[1] in words]
    named = named or [pool for pool in pools if words & {*pool.instance_types}]
    for pool in named or [pool for pool in pools if pool.gap] or pools:
        subject = f"cluster {pool.launcher_ids[0]}"
        is_over = status == "InService" and not pool.gap
        report = LauncherReport("SageMaker", subject, status, message, is_over=is_over)
        pool.reports.insert(0, report)
