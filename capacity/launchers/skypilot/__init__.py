"""SkyPilot. A pool is one cluster."""

from __future__ import annotations

from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.traits import Traits
from capacity.launchers.base import Origin
from capacity.launchers.per_request import PerRequestLauncher


class SkyPilot(PerRequestLauncher):
    kind = PoolKind("skypilot")
    tool = Tool("skypilot")
    traits = Traits(hides_settings=True, lists_types=False)

    def owner(self, origin: Origin) -> Pool | None:
        cluster = origin.tags.get("skypilot-cluster-name")
        return Pool(f"skypilot/{cluster}", self.kind, cluster=cluster) if cluster else None
