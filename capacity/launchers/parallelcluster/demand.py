"""What each compute resource asks for: its static nodes, and those that it fails to launch."""

from __future__ import annotations

from datetime import timedelta

from capacity.core.attempts import Outcome
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.parallelcluster import PROTECTED, SlurmCluster
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers import own_reports
from capacity.launchers.demand import STANDS_FOR, settle_demand, unfilled_at
from capacity.launchers.parallelcluster import discovery, failures

SLURM_REPORTS = ResourceType("slurm-reports")
BOOT = timedelta(minutes=40)  # a node has 30 minutes by default, and Slurm waits for 35
HEAD_BOOT = timedelta(minutes=30)


def _pools(snapshot: Snapshot, cluster: SlurmCluster, live: list[Pool]) -> dict[str, Pool]:
    """By "queue/resource", with those that only Slurm, the config or a launch call shows."""
    pools = {pool.name.partition("/")[2]: pool for pool in live}
    unowned = discovery.unowned_templates(snapshot)
    wanted = {resource for report in cluster.reports for resource in report.resources}
    # Where the cluster's templates were read, a resource without one is not deployed yet.
    if cluster.name and not any(x.template for pool in live for x in pool.launches):
        wanted |= {
            resource
            for resource, config in cluster.configs.items()
            if config.pool.min_size or discovery.template_name(config.pool.name) in unowned
        }
    for resource in sorted(wanted - pools.keys()):
        pool = Pool(cluster.pool_name(resource), PoolKind.PARALLELCLUSTER, Tool.PARALLELCLUSTER)
        pool.cluster = cluster.name
        pools[resource] = own_reports.add_pool(snapshot, pool)
    for resource, pool in pools.items():
        if config := cluster.configs.get(resource):
            own_reports.describe_by_config(pool, config.pool)
        if direct := unowned.get(discovery.template_name(pool.name)):
            discovery.take_calls(snapshot, pool, direct)
    return pools


def settle_cluster(snapshot: Snapshot, cluster: SlurmCluster, live: list[Pool]) -> None:
    pools = _pools(snapshot, cluster, live)
    ended = discovery.ended_nodes(snapshot)
    for resource, pool in pools.items():
        failures.add_attempts(pool, cluster, resource, snapshot.at)
        shut_down = own_reports.shut_down_at_boot(snapshot, ended[pool.name], BOOT)
        logged = failures.bootstrap_errors(cluster, resource)
        recent = [end for end in logged if snapshot.at - end.at <= own_reports.RECENT]
        fuller = recent if len(recent) > len(shut_down) else shut_down  # both show the same nodes
        own_reports.set_terminations(snapshot, pool, fuller, BOOT)
        pool.scaled_at = max((i.ended_at for i in ended[pool.name] if i.ended_at), default=None)
    if cluster.fleet_status == PROTECTED:
        cluster.protected_pools = _protected(cluster, pools)
    signs_of_life = any(
        pool.instances or pool.terminations or unfilled_at(pool, snapshot.at)
        for pool in pools.values()
    )
    for resource, pool in pools.items():
        _set_minimum(snapshot, cluster, resource, pool, signs_of_life)
        _settle(snapshot, cluster, resource, pool)


def _protected(cluster: SlurmCluster, pools: dict[str, Pool]) -> list[str]:
    """Protected mode turns off only the queues whose nodes failed."""
    inactive = cluster.inactive_queues
    stopped = {name: pool for name, pool in pools.items() if name.split("/")[0] in inactive}
    failing = [
        pool.name
        for name, pool in (stopped or pools).items()
        if pool.terminations or failures.bootstrap_errors(cluster, name)
    ]
    if failing or stopped:
        return failing or [pool.name for pool in stopped.values()]
    known = {*pools, *cluster.configs}
    return [cluster.pool_name(*known)] if len(known) == 1 else []


def _set_minimum(
    snapshot: Snapshot, cluster: SlurmCluster, resource: str, pool: Pool, signs_of_life: bool
) -> None:
    listed = [n for report in cluster.reports for n in report.nodes if n.resource == resource]
    least = max((max(nodes.numbers) for nodes in listed if nodes.static), default=0)
    # A list of all nodes outranks the file, which may have been edited since.
    config = cluster.configs.get(resource)
    if config and cluster.name and all(nodes.down for nodes in listed):
        least = max(least, config.pool.min_size or 0)
    if not least or not _keeps_static_nodes(snapshot, cluster, resource, pool):
        return
    active = any(resource.split("/")[0] in report.active_queues for report in cluster.reports)
    if signs_of_life or active or cluster.fleet_status or any(nodes.down for nodes in listed):
        pool.min_size = least
    elif pool.obtained is not None:
        cluster.doubtful_minimums[pool.name] = least
        pool.attempts_complete = False


def _keeps_static_nodes(
    snapshot: Snapshot, cluster: SlurmCluster, resource: str, pool: Pool
) -> bool:
    head, status = cluster.head, cluster.fleet_status
    if status not in ("", "RUNNING", PROTECTED) or (head and head.state != "running"):
        return False
    if status != PROTECTED and resource.split("/")[0] in cluster.inactive_queues:
        return False
    if _awaits_block(snapshot, pool):
        return False
    if unfilled_at(pool, snapshot.at):
        return True
    changing = ("_IN_PROGRESS", "DELETE_COMPLETE", "DELETE_FAILED")
    if any(report.cluster_status.endswith(changing) for report in cluster.reports):
        return False
    if head is None:
        return bool(cluster.reports or pool.instances)
    return not head.launched_at or snapshot.at - head.launched_at > HEAD_BOOT


def _awaits_block(snapshot: Snapshot, pool: Pool) -> bool:
    """ParallelCluster holds a Capacity Block's nodes back while the Block is not active."""
    blocks = [launch for launch in pool.launches if launch.market == "capacity-block"]
    named = (snapshot.reservations.get(i) for x in blocks for i in x.policy.reservation_ids)
    return bool(blocks) and not any(block and block.state == "active" for block in named)


def _settle(snapshot: Snapshot, cluster: SlurmCluster, resource: str, pool: Pool) -> None:
    pool.attempts_from = ResourceType.LAUNCH_EVENTS
    within = own_reports.RECENT if pool.name in cluster.protected_pools else STANDS_FOR
    stopped = cluster.fleet_status.startswith("STOP")
    if stopped:  # what it failed to launch before is no longer asked for
        pool.attempts, pool.terminations = [a for a in pool.attempts if not a.failed], []
    settle_demand(snapshot, pool, own_reports.lost_at_boot(snapshot, pool, within))
    config = cluster.configs.get(resource)
    latest = next((a for a in pool.attempts if a.outcome is Outcome.FAILED), None)
    trusted = latest and failures.is_trusted(latest, bool(config and not config.flexible))
    if trusted and pool.gap and cluster.reports and not snapshot.has(pool.attempts_from):
        pool.attempts_from = SLURM_REPORTS
        snapshot.coverage[SLURM_REPORTS] = FetchStatus(Status.OK, snapshot.at)
