"""Karpenter, and EKS Auto Mode, which runs it. A pool is a NodePool."""

from __future__ import annotations

from typing import ClassVar

from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.core.attempts import AttemptSource
from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.kubernetes.state import same_cluster
from capacity.core.pools import CountStep, NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.base import Origin, cluster_in
from capacity.launchers.karpenter import demand, failures, fixes, launch_specs
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.wording import Edit, Wording
from capacity.readers.kubernetes.karpenter import pool_name

_POOL_TAGS = (
    "karpenter.sh/nodepool",
    fixes.AUTO_MODE_POOL_TAG,
    "karpenter.sh/provisioner-name",
)


class Karpenter(PerRequestLauncher):
    kind = PoolKind.KARPENTER
    listed_by = (ResourceType.KUBERNETES,)
    tool = Tool.KARPENTER
    user_agent: ClassVar[str] = "karpenter.sh"
    # Karpenter drains a Capacity Block ten minutes before EC2 does.
    traits = Traits(
        block_drain_minutes=40, shares_work=True, hides_settings=True, lists_types=False
    )

    def owner(self, origin: Origin) -> Pool | None:
        node_pool = next(filter(None, map(origin.tags.get, _POOL_TAGS)), None)
        if node_pool is None:
            return None
        cluster = cluster_in(origin.tags)
        return self._pool(pool_name(cluster, node_pool), cluster)

    def is_probe(self, origin: Origin) -> bool:
        """Karpenter validates a node class with dry runs that name no NodePool."""
        unnamed = "" in map(origin.tags.get, _POOL_TAGS) or self.user_agent in origin.user_agent
        return unnamed and self.owner(origin) is None

    def finish(self, snapshot: Snapshot) -> None:
        pools = {pool.name: pool for pool in self.pools(snapshot)}
        for name, failed in failures.failures_by_pool(snapshot).items():
            if name not in pools and self._may_exist(snapshot, failed[0]):
                pools[name] = self._pool(name, failed[0].cluster)
                pools[name].obtained = 0 if snapshot.has(ResourceType.INSTANCES) else None
                snapshot.pools.append(pools[name])
            if name in pools:
                pools[name].attempts += [*failures.as_attempts(failed, pools[name].attempts)]
        super().finish(snapshot)
        for pool in snapshot.pools:
            if node_pool := node_pool_of(snapshot, pool):
                launch_specs.describe(snapshot, pool, node_pool)

    def _may_exist(self, snapshot: Snapshot, failure: failures.Failure) -> bool:
        """Events and logs outlast a NodePool that was deleted."""
        return failure.source is AttemptSource.NODE_CLAIM or not any(
            node_pool.live and same_cluster(node_pool.cluster, failure.cluster)
            for node_pool in snapshot.kubernetes.node_pools
        )

    def settle(self, snapshot: Snapshot, pool: Pool) -> None:
        demand.settle(snapshot, pool)

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        """Nothing records what `spec.replicas` was earlier."""
        return super().history(snapshot, pool) if pool.requested_is_lower_bound else []

    def outlives_instances(self, snapshot: Snapshot, pool: Pool) -> bool:
        """A cluster that was read lists its NodePools, so there a missing one is deleted."""
        state = snapshot.kubernetes
        clusters = {node_pool.cluster for node_pool in state.node_pools}
        return not (snapshot.has(ResourceType.KUBERNETES) and pool.cluster in clusters)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        return fixes.inspect(snapshot, pool, topic)

    def _pool(self, name: str, cluster: str | None) -> Pool:
        node = NodeSettings(labels_complete=False, kubelet_known=False)
        return Pool(name, self.kind, Tool.KARPENTER, cluster=cluster, node=node)
