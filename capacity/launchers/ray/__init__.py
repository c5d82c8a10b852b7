"""Ray's autoscaler on EC2. A pool is one node type of one cluster."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta

from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers import own_reports
from capacity.launchers.base import Origin
from capacity.launchers.demand import STANDS_FOR, settle_demand
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.ray import fixes
from capacity.launchers.ray.demand import add_reports
from capacity.launchers.wording import Edit, Wording

BOOT = timedelta(minutes=15)


class Ray(PerRequestLauncher):
    kind = PoolKind.RAY
    listed_by = (ResourceType.RAY,)
    tool = Tool.RAY
    traits = Traits(hides_settings=True)

    def owner(self, origin: Origin) -> Pool | None:
        cluster, node_type = map(origin.tags.get, ("ray-cluster-name", "ray-user-node-type"))
        if not cluster or node_type is None:
            return None
        return Pool(f"{cluster}/{node_type}", self.kind, cluster=cluster)

    def finish(self, snapshot: Snapshot) -> None:
        self._add_terminations(snapshot)
        add_reports(snapshot)
        for pool in self.pools(snapshot):
            if pool.attempts_from is not ResourceType.RAY:
                pool.attempts_from = ResourceType.LAUNCH_EVENTS
            settle_demand(snapshot, pool, own_reports.lost_at_boot(snapshot, pool, STANDS_FOR))

    def _add_terminations(self, snapshot: Snapshot) -> None:
        ended, pools = defaultdict(list), {pool.name: pool for pool in self.pools(snapshot)}
        for instance in snapshot.instances.values():
            tags = instance.tags
            is_worker = (
                tags.get("ray-node-type") == "worker" and "skypilot-cluster-name" not in tags
            )
            if is_worker and not instance.alive and (pool := self.owner(Origin(tags, None))):
                ended[pool.name].append(instance)
        for name, instances in ended.items():
            shut_down = own_reports.shut_down_at_boot(snapshot, instances, BOOT)
            if (
                shut_down
                and name not in pools
                and (new := self.owner(Origin(instances[0].tags, None)))
            ):
                new.tool, pools[name] = Tool.RAY, own_reports.add_pool(snapshot, new)
                own_reports.describe_by_ended(new, instances)
            if pool := pools.get(name):
                own_reports.set_terminations(snapshot, pool, shut_down, BOOT)
                pool.scaled_at = max((i.ended_at for i in instances if i.ended_at), default=None)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)
