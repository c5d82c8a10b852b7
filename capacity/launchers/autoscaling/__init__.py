"""EC2 Auto Scaling. A pool is a group."""

from __future__ import annotations

from collections import defaultdict

from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import CountStep, Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.autoscaling import fixes
from capacity.launchers.autoscaling.activities import read_activities
from capacity.launchers.autoscaling.groups import group_pool, scheduled_action
from capacity.launchers.autoscaling.history import history_of
from capacity.launchers.base import Launcher, Origin, cluster_in
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount

GROUP_TAG = "aws:autoscaling:groupName"


class AutoScaling(Launcher):
    kind = PoolKind.AUTO_SCALING_GROUP
    traits = Traits(has_group_strategies=True, may_not_join=True)

    def find_pools(self, account: AwsAccount) -> None:
        snapshot, records = account.snapshot, account.records
        tagged = defaultdict(list)
        for instance in snapshot.instances.values():
            tagged[instance.tags.get(GROUP_TAG, "")].append(instance.id)
        pools = records.convert(
            ResourceType.GROUPS, lambda r: group_pool(r, snapshot, account.launch_specs, tagged)
        )
        snapshot.pools += pools
        by_group = {pool.group_name: pool for pool in pools}
        for group, action in records.convert(ResourceType.SCHEDULED_ACTIONS, scheduled_action):
            if group in by_group:
                by_group[group].scheduled.append(action)

    def owner(self, origin: Origin) -> Pool | None:
        if group := origin.tags.get(GROUP_TAG):
            return Pool(group, self.kind, cluster=cluster_in(origin.tags), group_name=group)
        return None

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        return history_of(snapshot, pool)

    def finish(self, snapshot: Snapshot) -> None:
        """For every pool that a group backs, whichever launcher made the group."""
        for pool in snapshot.pools:
            if pool.group_name:
                read_activities(pool, snapshot.activities.get(pool.group_name, []))

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        return fixes.inspect(snapshot, pool, topic)
