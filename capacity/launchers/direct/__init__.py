"""Instances that a script or a person started. Those of one type form a pool."""

from __future__ import annotations

from capacity.core.pools import Pool, PoolKind
from capacity.core.traits import Traits
from capacity.launchers.base import Origin
from capacity.launchers.per_request import PerRequestLauncher


class Direct(PerRequestLauncher):
    kind = PoolKind.INSTANCES
    traits = Traits(is_declared=False)

    def owner(self, origin: Origin) -> Pool:
        return Pool(f"ungrouped/{origin.instance_type or 'unknown'}", self.kind)
