"""Ray's autoscaler on EC2. A pool is one node type of one cluster."""

from __future__ import annotations

from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.traits import Traits
from capacity.launchers.base import Origin
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.ray import fixes
from capacity.launchers.wording import Edit, Wording


class Ray(PerRequestLauncher):
    kind = PoolKind.RAY
    tool = Tool.RAY
    traits = Traits(hides_settings=True)

    def owner(self, origin: Origin) -> Pool | None:
        cluster, node_type = map(origin.tags.get, ("ray-cluster-name", "ray-user-node-type"))
        if not cluster or node_type is None:
            return None
        return Pool(f"{cluster}/{node_type}", self.kind, cluster=cluster)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)
