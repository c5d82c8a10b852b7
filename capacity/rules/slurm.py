"""A ParallelCluster compute fleet that launches nothing, because it is protected or stopped."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.analysis.shortfall import shortfall_of
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuleResult,
    Severity,
)
from capacity.core.parallelcluster import PROTECTED, SlurmCluster
from capacity.core.pools import Pool, Tool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.launch.bootstrap import (
    RESTART,
    is_looping,
    pcluster,
    protection,
)
from capacity.wording import counted, listed


@snapshot_rule(
    "protected-mode",
    priority=112,
    about_demand=True,
    title="ParallelCluster is in protected mode",
    meaning="Too many nodes failed to bootstrap, so ParallelCluster turned their queue off. "
    "Error. While EC2 still lists the failed nodes, `launch-loop` reports the fault instead.",
    evidence="The fleet's status, and the queues that are inactive.",
    fix="Fix the bootstrap, then start the compute fleet again.",
)
def protected_mode(snapshot: Snapshot) -> Iterator[RuleResult]:
    live = {pool.name: pool for pool in snapshot.pools if pool.live}
    for cluster in snapshot.slurm_clusters.values():
        if cluster.fleet_status == PROTECTED:
            for subject in cluster.protected_pools or [cluster.name or "ParallelCluster"]:
                pool = live.get(subject)
                if not (pool and is_looping(pool)):
                    yield _protected(snapshot, cluster, subject, pool)


def _protected(
    snapshot: Snapshot, cluster: SlurmCluster, subject: str, pool: Pool | None
) -> Finding:
    evidence = protection(cluster)
    if pool and pool.instance_types:
        evidence.append(Evidence(f"{pool.name} launches {listed(pool.instance_types)}."))
    for end in pool.terminations[:1] if pool else ():
        evidence.append(Evidence(end.message, quoted=True, at=end.at, ref=end.ref))
    short = pool is not None and shortfall_of(snapshot, pool).short
    return Finding(
        protected_mode.id,
        subject,
        Severity.ERROR,
        Confidence.CONFIRMED,
        "ParallelCluster is in protected mode: too many nodes failed to bootstrap, and their "
        "queue launches no more nodes.",
        tuple(evidence),
        Fix(
            "Look for 'Node bootstrap error' in /var/log/parallelcluster/clustermgtd on the head "
            f"node, and read those nodes' cloud-init-output logs. {RESTART}",
            pcluster(snapshot, cluster.name, "list-cluster-log-streams"),
            tool=Tool.PARALLELCLUSTER,
        ),
        explains=CausePriority.STOPPED if short else CausePriority.NOTHING,
    )


@snapshot_rule(
    "static-nodes-absent",
    priority=111,
    title="No static node runs",
    meaning="A running cluster's config has a `MinCount`, no compute node runs, and no launch is "
    "seen to fail. A fleet that was stopped on purpose looks the same. Warning.",
    evidence="The count, with the file and line.",
    fix="Add the output of `pcluster describe-cluster`, and start the fleet if it should run.",
)
def static_nodes_absent(snapshot: Snapshot) -> Iterator[RuleResult]:
    for cluster in snapshot.slurm_clusters.values():
        for name, count in cluster.doubtful_minimums.items():
            config = cluster.configs.get(name.partition("/")[2])
            where = config.pool.location if config else None
            yield Finding(
                static_nodes_absent.id,
                name,
                Severity.WARNING,
                Confidence.POSSIBLE,
                f"MinCount asks for {counted(count, 'static node')}, and the cluster runs no "
                "compute node. Either the compute fleet is stopped, or launches fail and the "
                "input does not show them.",
                (Evidence(f"{name} has MinCount {count}.", location=where),),
                Fix(
                    "Save the cluster's status and `sinfo -R` beside the config, and run again.",
                    pcluster(snapshot, cluster.name, "describe-cluster"),
                    tool=Tool.PARALLELCLUSTER,
                ),
            )


def reported_by_slurm(snapshot: Snapshot, pool: Pool) -> list[Evidence]:
    """The cluster's failures, and the reasons for which the pool's nodes are down."""
    cluster = snapshot.slurm_clusters.get(pool.cluster)
    found = {}
    for report in cluster.reports if cluster else ():
        down = (n for n in report.nodes if n.down and pool.name.endswith(f"/{n.resource}"))
        for words in (*report.cluster_failures, *(nodes.reason for nodes in down)):
            if words and not words.startswith("(Code:"):  # those are quoted as failed launches
                found[words] = Evidence(words, quoted=True, ref=report.file_name)
    return [*found.values()][:3]
