"""AWS ParallelCluster. A pool is one compute resource of one Slurm queue."""

from __future__ import annotations

from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.base import Origin
from capacity.launchers.parallelcluster import discovery, fixes
from capacity.launchers.parallelcluster.demand import settle_cluster
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount


class ParallelCluster(PerRequestLauncher):
    kind = PoolKind.PARALLELCLUSTER
    tool = Tool.PARALLELCLUSTER
    traits = Traits(hides_settings=True, lists_subnets=True, reserves_maximum=True)

    def owner(self, origin: Origin) -> Pool | None:
        return discovery.pool_tagged(origin.tags)

    def add_empty_pools(self, account: AwsAccount) -> None:
        discovery.add_empty_pools(account)
        discovery.add_clusters(account.snapshot)

    def finish(self, snapshot: Snapshot) -> None:
        for name, cluster in snapshot.slurm_clusters.items():
            live = [pool for pool in self.pools(snapshot) if pool.cluster == name]
            settle_cluster(snapshot, cluster, live)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)
