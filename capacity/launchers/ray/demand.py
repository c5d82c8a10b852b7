"""What each node type asks for: `min_workers`, and what it fails to launch for pending work."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from capacity.analysis.failed_launches import SAME_ATTEMPT
from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.ray.state import LaunchFailure, NodeType, RayCluster, RayStatus
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.launchers import own_reports
from capacity.launchers.demand import STANDS_FOR, unfilled_at
from capacity.launchers.ray.waiting import room_for, waiting_by_type

RAY_STATUS = AttemptSource("Ray status")
VAGUE_CODES = ("LaunchFailed",)  # autoscaler v2 prints this for every error
STILL_TRYING = timedelta(minutes=2)
ANY_TIME_ZONE = timedelta(hours=14)


def add_reports(snapshot: Snapshot) -> None:
    """Give live pools what Ray's configs and reports say of them."""
    heads = {
        instance.tags.get("ray-cluster-name", ""): instance
        for instance in snapshot.instances.values()
        if instance.state == "running" and instance.tags.get("ray-node-type") == "head"
    }
    names = [cluster.name for cluster in snapshot.ray_clusters if cluster.location]
    for cluster in snapshot.ray_clusters:
        if cluster.location is None:
            name = _name_by_tags(snapshot, cluster)
            _Running(snapshot, cluster, name, heads.get(name)).apply()
        elif not cluster.on_kubernetes and names.count(cluster.name) == 1:
            running = _Running(snapshot, cluster, cluster.name, heads.get(cluster.name))
            if running.is_this_config():
                running.apply()


def _name_by_tags(snapshot: Snapshot, cluster: RayCluster) -> str:
    """A status does not name its cluster, but it does name the types of its nodes."""
    status, tagged = cluster.status or RayStatus(), defaultdict(set)
    for pool in snapshot.pools:
        if pool.live and pool.kind is PoolKind.RAY and pool.cluster:
            tagged[pool.cluster].add(pool.name.partition("/")[2])
    shown = {*status.nodes, *(failure.node_type for failure in status.failures)}
    shared = {name: len(types & shown) for name, types in tagged.items() if types <= shown}
    shared = shared or {name: len(types & shown) for name, types in tagged.items()}
    like = [name for name, count in shared.items() if count and count == max(shared.values())]
    return like[0] if len(like) == 1 else cluster.name


@dataclass
class _Running:
    snapshot: Snapshot
    cluster: RayCluster
    name: str
    head: Instance | None

    def __post_init__(self) -> None:
        own = [p for p in self.snapshot.pools if p.kind is PoolKind.RAY and p.cluster == self.name]
        self.pools = {p.name.removeprefix(f"{self.name}/"): p for p in own if p.live}
        self.configs = {p.name.removeprefix(f"{self.name}/"): p for p in own if not p.live}
        self.types = {kind.name: kind for kind in self.cluster.node_types}
        identified = bool(self.cluster.location or self.pools)
        self.counted = identified and self.snapshot.has(ResourceType.INSTANCES)
        status = self.cluster.status
        age = self.snapshot.at - status.clock if status and status.clock else timedelta()
        self.outdated = self.snapshot.has(ResourceType.INSTANCES) and age > ANY_TIME_ZONE
        self.status = RayStatus() if status is None or self.outdated else status
        # A larger difference is the head node's time zone.
        self.now: datetime = self.snapshot.at - (age if timedelta() < age < STANDS_FOR else 0 * age)

    def is_this_config(self) -> bool:
        regions = {config.region for config in self.configs.values()} - {None}
        if not self.configs or (self.snapshot.region and regions - {self.snapshot.region}):
            return False
        if self.head:
            return self.head.tags.get("ray-user-node-type") in self.configs
        return bool(self.status.nodes) and (not self.counted or bool(self.pools))

    def apply(self) -> None:
        failures: dict[str, list[LaunchFailure]] = defaultdict(list)
        for failure in self.status.failures:
            if failure.age < STANDS_FOR:
                failures[failure.node_type].append(failure)
        failing = {*failures, *(n for n, p in self.pools.items() if unfilled_at(p, self.now))}
        names = {*self.types, *(failure.node_type for failure in self.status.failures)}
        have = {name: self._have(name) for name in names}
        waiting = {} if self.outdated else waiting_by_type(self.cluster, have, failing, self.now)
        for name in sorted(have):
            kind, work = self.types.get(name), waiting.get(name, [])
            least = self._minimum(kind, name in failing)
            missing = max(least - have[name], sum(item.nodes or 0 for item in work))
            missing = missing or self._missing_unseen(kind, failures[name])
            missing = min(missing, room_for(self.cluster, kind, have)) if kind else missing
            overdue = failures[name] or any(item.since for item in work)
            if self.head or name in self.pools or least or (missing and overdue):
                pool = self._pool(name)
                pool.min_size, pool.waiting = least or None, work
                self._add_failures(pool, failures[name], missing)

    def _have(self, name: str) -> int:
        if self.counted:
            return len(self.pools[name].instances) if name in self.pools else 0
        return self.status.nodes.get(name, 0) - self.status.starting.get(name, 0)

    def _minimum(self, kind: NodeType | None, failing: bool) -> int:
        if kind is None or not kind.min_workers:
            return 0
        head_status = self.head.tags.get("ray-node-status") if self.head else None
        least = kind.min_workers + kind.is_head
        if head_status not in (None, "up-to-date") and not failing:
            return 0  # the autoscaler starts once the head node is set up
        on_their_way = self._have(kind.name) < least <= self.status.nodes.get(kind.name, 0)
        return 0 if on_their_way and self.status.starting.get(kind.name) and not failing else least

    def _missing_unseen(self, kind: NodeType | None, failures: list[LaunchFailure]) -> int:
        """1 if Ray tries for a reason that cannot be counted in nodes of this type."""
        status = self.status
        unmet = any(value > status.totals.get(name, 0) for name, value in status.asked_for.items())
        trying = any(failure.age <= STILL_TRYING for failure in failures)
        if kind and kind.instance_type and kind.resources.get("CPU") is not None:
            return int(unmet and trying)
        return int(trying or bool(failures and status.gangs and not status.starting))

    def _pool(self, name: str) -> Pool:
        if name not in self.pools:
            new = Pool(f"{self.name}/{name}", PoolKind.RAY, Tool.RAY, cluster=self.name)
            self.pools[name] = own_reports.add_pool(self.snapshot, new)
        pool = self.pools[name]
        if config := self.configs.get(name):
            own_reports.describe_by_config(pool, config)
        if self.status.nodes and not self.counted:
            pool.obtained = self._have(name)
        pool.created_at = self.head.launched_at if self.head else None
        return pool

    def _add_failures(self, pool: Pool, failures: list[LaunchFailure], missing: int) -> None:
        """Ray lists a failure long after the demand was met, or withdrawn."""
        attempts = [self._attempt(pool, failure, missing) for failure in failures if missing]
        own_reports.add_unreported(pool, attempts, VAGUE_CODES)
        if failures and not missing and not self.status.gangs:
            self._close_failures(pool, min(failure.age for failure in failures))
        understood = all(attempt.error_type is not ErrorType.UNKNOWN for attempt in attempts)
        # The status does not show a launch that got fewer nodes than it asked for.
        tells_all = self.status.nodes and understood and (attempts or not missing)
        if tells_all and not self.snapshot.has(ResourceType.LAUNCH_EVENTS):
            pool.attempts_from = ResourceType.RAY

    def _close_failures(self, pool: Pool, age: timedelta) -> None:
        """Nothing waits and Ray has stopped trying, as when another node type took the work."""
        failed = [a for a in pool.attempts if a.failed]
        last_listed = self.now - age + SAME_ATTEMPT
        if age > STILL_TRYING and all(a.at and a.at <= last_listed for a in failed):
            pool.attempts = [
                replace(a, outcome=Outcome.OVERCOME) if a.failed else a for a in pool.attempts
            ]

    def _attempt(self, pool: Pool, failure: LaunchFailure, missing: int) -> LaunchAttempt:
        at = self.now - failure.age
        # Nodes that came since were asked for too, and are taken off again when demand is settled.
        came = sum(bool(i.launched_at and i.launched_at >= at) for i in pool.instances)
        failed = LaunchAttempt(at, RAY_STATUS, failure.ref, Outcome.FAILED, missing + came, 0)
        return classified(replace(failed, code=failure.code, message=failure.quote))
