"""SageMaker HyperPod. A pool is an instance group. Its instances run in AWS's own account."""

from __future__ import annotations

from capacity.analysis.aws_cli import aws
from capacity.aws_calls import hyperpod as calls
from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.base import Launcher
from capacity.launchers.hyperpod.events import Events
from capacity.launchers.hyperpod.instance_groups import KIND, cluster_pools
from capacity.launchers.hyperpod.training_plans import training_plan
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount


class HyperPod(Launcher):
    kind = KIND
    listed_by = (ResourceType.HYPERPOD_CLUSTERS,)
    traits = Traits(needs=listed_by, lists_types=False)

    def find_pools(self, account: AwsAccount) -> None:
        snapshot, records = account.snapshot, account.records
        for plan in records.convert(calls.TRAINING_PLANS, lambda r: training_plan(r, snapshot)):
            snapshot.reservations[plan.id] = plan
        clusters = records.convert(calls.CLUSTER, lambda record: cluster_pools(record, snapshot))
        pools = [pool for found in clusters for pool in found]
        Events(records).give_to(pools)
        snapshot.pools += pools

    def word(self, edit: Edit) -> Wording:
        """UpdateCluster takes a whole instance group, with lifecycle settings that are not kept."""
        note = "Make the change with `aws sagemaker update-cluster`"
        if edit.only("desired", "max_size"):
            return Wording(note=f"{note}.")
        return Wording(
            note=f"{note}. If this instance group cannot be changed that way, add a new one.",
            replaces_nodes=edit.pool.has_nodes,
        )

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        cluster, group = pool.launcher_ids
        words = calls.CLUSTER.command(ClusterName=cluster)
        if topic is Topic.LAUNCH_HISTORY and pool.attempts_from is calls.EVENTS.kind:
            words = calls.EVENTS.command(ClusterName=cluster, InstanceGroupName=group)
        return Wording(aws(snapshot, *words), tool=Tool.AWS_CLI)
