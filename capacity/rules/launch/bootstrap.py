"""The launch loop of a pool without health checks: its nodes give up while they bootstrap."""

from __future__ import annotations

import shlex

from capacity.analysis.aws_cli import aws
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import LOOP_LENGTH, TerminationReason
from capacity.core.findings import CausePriority, Confidence, Evidence, Finding, Fix, Severity
from capacity.core.parallelcluster import PROTECTED, SlurmCluster
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import counts
from capacity.wording import counted, listed

RESTART = (
    "Once the cause is gone, run `pcluster update-compute-fleet --status START_REQUESTED`: "
    "protected mode does not end by itself."
)


def is_looping(pool: Pool) -> bool:
    reasons = [end.reason for end in pool.terminations]
    return reasons.count(TerminationReason.FAILED_BOOTSTRAP) >= LOOP_LENGTH


def protection(cluster: SlurmCluster) -> list[Evidence]:
    origin = cluster.fleet_report.file_name if cluster.fleet_report else ""
    evidence = [Evidence(f"The compute fleet's status is {PROTECTED}.", ref=origin)]
    if cluster.inactive_queues:
        evidence.append(
            Evidence(f"Inactive Slurm queues: {listed(sorted(cluster.inactive_queues))}.")
        )
    return evidence


def pcluster(snapshot: Snapshot, cluster: str | None, command: str) -> str:
    region = ["--region", snapshot.region] if snapshot.region else []
    return shlex.join(["pcluster", command, "--cluster-name", cluster or "CLUSTER", *region])


def bootstrap_loop(snapshot: Snapshot, pool: Pool, rule: str) -> Finding:
    ended, last = pool.terminations, pool.terminations[0]
    from_ec2 = last.instance_id in snapshot.instances  # or else from the launcher's log
    types = f" of {listed(pool.instance_types)}" if pool.instance_types else ""
    what = "shut themselves down soon after launch" if from_ec2 else "failed to bootstrap"
    summary = f"Within an hour, {counted(len(ended), 'node')}{types} {what}."
    advice = (
        "Read a failed node's console output and cloud-init log. Look at the image, the custom "
        "scripts, the shared storage, and the route to the head node and to AWS's APIs."
    )
    evidence = [
        counts(pool),
        Evidence(last.message, quoted=True, at=last.at, ref=last.ref),
        Evidence(f"Failed instances: {listed((end.instance_id for end in ended), 4)}."),
    ]
    cluster = snapshot.slurm_clusters.get(pool.cluster)
    protected = cluster is not None and pool.name in cluster.protected_pools
    if cluster and protected:
        summary += " ParallelCluster is in protected mode, and launches no more nodes."
        advice += f" {RESTART}"
        evidence += protection(cluster)
    command = aws(snapshot, "ec2", "get-console-output", "--instance-id", last.instance_id)
    explains = CausePriority.STOPPED if protected else CausePriority.CIRCUMSTANCE
    return Finding(
        rule,
        pool.name,
        Severity.ERROR,
        Confidence.CONFIRMED,
        summary,
        tuple(evidence),
        Fix(
            advice,
            command if from_ec2 else pcluster(snapshot, pool.cluster, "list-cluster-log-streams"),
        ),
        since=ended[-1].at,
        explains=CausePriority.NOTHING
        if shortfall_of(snapshot, pool).latest and not protected
        else explains,
    )
