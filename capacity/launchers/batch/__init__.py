"""AWS Batch. A pool is one of its Auto Scaling groups, or a compute environment that has none."""

from __future__ import annotations

from capacity.aws_calls import batch as calls
from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import CountStep, Pool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.autoscaling import GROUP_TAG
from capacity.launchers.autoscaling.history import history_of
from capacity.launchers.base import Launcher, Origin
from capacity.launchers.batch import fixes
from capacity.launchers.batch.environments import (
    GROUP_PREFIX,
    KIND,
    SERVICE_TAG,
    Environments,
    is_batchs_own,
)
from capacity.launchers.batch.jobs import add_waiting_jobs, blocked_launches
from capacity.launchers.fleets import SPOT_FLEET_TAG
from capacity.launchers.managed import reported_failures
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount


class Batch(Launcher):
    kind = KIND
    listed_by = (ResourceType.BATCH_ENVIRONMENTS,)
    traits = Traits(
        needs_once_allowed=(*listed_by, ResourceType.BATCH_JOBS, ResourceType.ECS_CLUSTERS),
        lists_types=False,
        managed_by="Batch",
    )

    def find_pools(self, account: AwsAccount) -> None:
        joiner = Environments(account)
        environments = list(filter(None, account.records.convert(calls.ENVIRONMENTS, joiner.join)))
        add_waiting_jobs(account, environments)
        for pool in filter(is_batchs_own, account.snapshot.pools):
            pool.kind = self.kind

    def owner(self, origin: Origin) -> Pool | None:
        group, fleet = origin.tags.get(GROUP_TAG), origin.tags.get(SPOT_FLEET_TAG)
        if group and (SERVICE_TAG in origin.tags or group.startswith(GROUP_PREFIX)):
            return Pool(group, self.kind, group_name=group)
        if fleet and SERVICE_TAG in origin.tags:
            source = ResourceType.SPOT_FLEETS
            return Pool(fleet, self.kind, attempts_from=source, attempts_complete=False)
        return None

    def pool_of_failed_call(self, snapshot: Snapshot, origin: Origin) -> Pool | None:
        """The call names no environment, so only one that lacks hosts may allow its type."""
        if SERVICE_TAG not in origin.tags:
            return None
        lacking = [
            pool
            for pool in self.pools(snapshot)
            if (pool.gap or pool.waiting)
            and (origin.instance_type in pool.instance_types or not pool.instance_types)
        ]
        return lacking[0] if len(lacking) == 1 else None

    def finish(self, snapshot: Snapshot) -> None:
        for pool in self.pools(snapshot):
            pool.attempts.sort(key=lambda attempt: attempt.at or snapshot.at, reverse=True)
            pool.attempts += [*reported_failures(pool), *blocked_launches(pool)]

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        return history_of(snapshot, pool) if pool.group_name else []

    def word(self, edit: Edit) -> Wording:
        return fixes.word(edit)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        return fixes.inspect(snapshot, pool, topic)
