"""Karpenter, and EKS Auto Mode, which runs it. A pool is a NodePool."""

from __future__ import annotations

from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType
from capacity.core.pools import NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.base import Origin, cluster_in
from capacity.launchers.demand import settle_demand
from capacity.launchers.karpenter import fixes
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.wording import Edit, Wording
from capacity.readers.kubernetes.karpenter import pool_name

_POOL_TAGS = (
    "karpenter.sh/nodepool",
    "eks:kubernetes-node-pool-name",
    "karpenter.sh/provisioner-name",
)


class Karpenter(PerRequestLauncher):
    kind = PoolKind.KARPENTER
    tool = Tool.KARPENTER
    traits = Traits(hides_settings=True, lists_types=False)

    def owner(self, origin: Origin) -> Pool | None:
        node_pool = next(filter(None, map(origin.tags.get, _POOL_TAGS)), None)
        if node_pool is None:
            return None
        cluster = cluster_in(origin.tags)
        return self._pool(pool_name(cluster, node_pool), cluster)

    def is_probe(self, origin: Origin) -> bool:
        """Karpenter validates a node class with dry runs that name no NodePool."""
        unnamed = origin.tags.get(_POOL_TAGS[0]) == "" or "karpenter.sh" in origin.user_agent
        return unnamed and bool(origin.tags) and self.owner(origin) is None

    def finish(self, snapshot: Snapshot) -> None:
        pools = {pool.name: pool for pool in self.pools(snapshot)}
        claims = snapshot.kubernetes.failed_claims
        for claim in sorted(claims, key=lambda c: c.since or snapshot.at, reverse=True):
            if claim.pool not in pools:
                pools[claim.pool] = self._pool(claim.pool, None)
                snapshot.pools.append(pools[claim.pool])
            attempt = LaunchAttempt(
                claim.since,
                AttemptSource.NODE_CLAIM,
                claim.name,
                Outcome.FAILED,
                asked=1,
                got=0,
                message=claim.message,
            )
            pools[claim.pool].attempts.append(classified(attempt))
        super().finish(snapshot)

    def settle(self, snapshot: Snapshot, pool: Pool) -> None:
        claims = sum(attempt.source is AttemptSource.NODE_CLAIM for attempt in pool.attempts)
        settle_demand(snapshot, pool, failing=claims)

    def outlives_instances(self, snapshot: Snapshot, pool: Pool) -> bool:
        """A cluster that was read lists its NodePools, so there a missing one is deleted."""
        state = snapshot.kubernetes
        clusters = {node_pool.cluster for node_pool in state.node_pools}
        return not (snapshot.has(ResourceType.KUBERNETES) and pool.cluster in clusters)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)

    def _pool(self, name: str, cluster: str | None) -> Pool:
        node = NodeSettings(labels_complete=False, kubelet_known=False)
        return Pool(name, self.kind, Tool.KARPENTER, cluster=cluster, node=node)
