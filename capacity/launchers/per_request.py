"""A launcher that calls EC2 for each request, and keeps no desired capacity in AWS."""

from __future__ import annotations

from capacity.core.coverage import ResourceType
from capacity.core.pools import CountStep, Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers import demand
from capacity.launchers.base import Launcher


class PerRequestLauncher(Launcher):
    def finish(self, snapshot: Snapshot) -> None:
        for pool in self.pools(snapshot):
            pool.attempts_from = ResourceType.LAUNCH_EVENTS
            self.settle(snapshot, pool)

    def settle(self, snapshot: Snapshot, pool: Pool) -> None:
        """A launcher that reports failures or a minimum of its own adds them before this."""
        demand.settle_demand(snapshot, pool)

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        return demand.history(snapshot, pool)

    def outlives_instances(self, snapshot: Snapshot, pool: Pool) -> bool:
        return True
