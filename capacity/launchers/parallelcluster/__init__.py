"""AWS ParallelCluster. A pool is one compute resource of one Slurm queue."""

from __future__ import annotations

from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.traits import Traits
from capacity.launchers.base import Origin
from capacity.launchers.parallelcluster import fixes
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.wording import Edit, Wording

_NAME_TAGS = ("cluster-name", "queue-name", "compute-resource-name")


class ParallelCluster(PerRequestLauncher):
    kind = PoolKind.PARALLELCLUSTER
    tool = Tool.PARALLELCLUSTER
    traits = Traits(hides_settings=True, lists_subnets=True, reserves_maximum=True)

    def owner(self, origin: Origin) -> Pool | None:
        if origin.tags.get("parallelcluster:node-type") != "Compute":
            return None
        parts = [origin.tags.get(f"parallelcluster:{key}", "unknown") for key in _NAME_TAGS]
        return Pool("/".join(parts), self.kind, cluster=parts[0])

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)
