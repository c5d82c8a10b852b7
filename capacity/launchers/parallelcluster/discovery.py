"""The clusters that AWS shows, and their compute resources that have no running node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from capacity.core.parallelcluster import CLUSTER_TAG, SlurmCluster
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.resources import Instance, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.launchers.demand import settle_demand
from capacity.launchers.own_reports import add_pool, describe_by_ended
from capacity.readers.aws import AwsAccount

_NODE_TYPE_TAG = "parallelcluster:node-type"
_NAME_TAGS = (CLUSTER_TAG, "parallelcluster:queue-name", "parallelcluster:compute-resource-name")


def pool_tagged(tags: Mapping[str, str]) -> Pool | None:
    if tags.get(_NODE_TYPE_TAG) != "Compute":
        return None
    parts = [tags.get(key, "unknown") for key in _NAME_TAGS]
    return Pool("/".join(parts), PoolKind.PARALLELCLUSTER, Tool.PARALLELCLUSTER, cluster=parts[0])


def ended_nodes(snapshot: Snapshot) -> dict[str, list[Instance]]:
    """By pool name."""
    ended = defaultdict(list)
    for instance in snapshot.instances.values():
        if not instance.alive and (pool := pool_tagged(instance.tags)):
            ended[pool.name].append(instance)
    return ended


def add_empty_pools(account: AwsAccount) -> None:
    snapshot = account.snapshot
    pools = {pool.name: pool for pool in snapshot.pools}
    for template_id, versions in snapshot.templates.items():
        tags = account.launch_specs.instance_tags[template_id, versions[-1].version]
        if (pool := pool_tagged(tags)) and pool.name not in pools:
            reference = {"LaunchTemplateId": template_id, "Version": "$Latest"}
            launch = account.launch_specs.with_image(
                account.launch_specs.of_template(reference), []
            )
            # With several types, the template names neither a type nor a subnet.
            pool.launches, pool.tags = [launch] if launch.instance_type else [], dict(tags)
            if subnet_id := versions[-1].settings.get("NetworkInterfaces[0].SubnetId"):
                subnet = snapshot.subnets.get(subnet_id)
                pool.places = [subnet.place if subnet else SubnetOrZone(subnet_id)]
            pools[pool.name] = add_pool(snapshot, pool)
    for name, ended in ended_nodes(snapshot).items():
        if name not in pools and (pool := pool_tagged(ended[0].tags)):
            describe_by_ended(add_pool(snapshot, pool), ended)


def template_name(pool_name: str) -> str:
    return pool_name.replace("/", "-")


def unowned_templates(snapshot: Snapshot) -> dict[str, Pool]:
    """A call shows only its template's name. Where that template was not read, nobody owns it."""
    direct = (pool for pool in snapshot.pools if pool.kind is PoolKind.INSTANCES)
    return {a.template_name: pool for pool in direct for a in pool.attempts if a.template_name}


def take_calls(snapshot: Snapshot, pool: Pool, direct: Pool) -> None:
    name = template_name(pool.name)
    pool.attempts += (attempt for attempt in direct.attempts if attempt.template_name == name)
    direct.attempts = [attempt for attempt in direct.attempts if attempt.template_name != name]
    pool.launches = pool.launches or direct.launches
    if direct.attempts or direct.instances:
        direct.requested = None
        settle_demand(snapshot, direct)
    else:
        snapshot.pools[:] = (other for other in snapshot.pools if other is not direct)


def add_clusters(snapshot: Snapshot) -> None:
    clusters = snapshot.slurm_clusters
    for pool in snapshot.pools:
        if pool.kind is PoolKind.PARALLELCLUSTER:
            clusters.setdefault(pool.cluster, SlurmCluster(pool.cluster))
    for instance in snapshot.instances.values():
        is_head = instance.tags.get(_NODE_TYPE_TAG) == "HeadNode" and instance.state != "terminated"
        if is_head and (name := instance.tags.get(CLUSTER_TAG)):
            clusters.setdefault(name, SlurmCluster(name)).head = instance
