"""EKS managed node groups. A pool is a node group together with its Auto Scaling group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import CountStep, NodeSettings, Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.autoscaling import GROUP_TAG
from capacity.launchers.autoscaling.history import history_of
from capacity.launchers.base import Launcher, Origin
from capacity.launchers.eks import fixes
from capacity.launchers.eks.access import read_access
from capacity.launchers.eks.health_issues import failed_launches
from capacity.launchers.eks.node_groups import NODE_GROUP_LABEL, NodeGroups, name_and_group
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount


class ManagedNodeGroups(Launcher):
    kind = PoolKind.EKS_NODE_GROUP
    listed_by = (ResourceType.CLUSTERS, ResourceType.NODE_GROUPS)
    # Only EKS can say that the instances never joined.
    traits = Traits(
        needs=(ResourceType.NODE_GROUPS,), block_drain_minutes=40, refuses_unoffered_type=True
    )

    def find_pools(self, account: AwsAccount) -> None:
        self._name_by_tags(account)
        node_groups = NodeGroups(account.snapshot, account.launch_specs)
        account.records.convert(ResourceType.NODE_GROUPS, node_groups.join)
        read_access(account)

    def owner(self, origin: Origin) -> Pool | None:
        group = origin.tags.get(GROUP_TAG)
        return self._named_by(origin.tags, group) if group else None

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        return history_of(snapshot, pool)

    def finish(self, snapshot: Snapshot) -> None:
        for pool in self.pools(snapshot):
            pool.attempts += failed_launches(snapshot, pool)

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        return fixes.inspect(snapshot, pool, topic)

    def _name_by_tags(self, account: AwsAccount) -> None:
        """Tags show a node group where EKS was not read. A copy of its group has them too."""
        listed = dict(account.records.convert(ResourceType.NODE_GROUPS, name_and_group))
        tagged = [
            (pool, named)
            for pool in account.snapshot.pools
            if pool.group_name and (named := self._named_by(pool.tags, pool.group_name))
        ]
        claims = Counter(named.name for _, named in tagged)
        for pool, named in tagged:
            group = listed.get(named.name)
            if group == pool.group_name or (group is None and claims[named.name] == 1):
                pool.name, pool.kind = named.name, named.kind
                pool.cluster, pool.node = named.cluster, named.node

    def _named_by(self, tags: Mapping[str, str], group: str) -> Pool | None:
        cluster, name = tags.get("eks:cluster-name"), tags.get("eks:nodegroup-name")
        if not cluster or not name:
            return None
        node = NodeSettings({NODE_GROUP_LABEL: name}, labels_complete=False, kubelet_known=False)
        return Pool(f"{cluster}/{name}", self.kind, cluster=cluster, group_name=group, node=node)
