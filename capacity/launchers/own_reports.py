"""For launchers that report failures themselves, and whose config may be all that shows a pool."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from capacity.core.attempts import LOOP_LENGTH, LaunchAttempt, Termination, TerminationReason
from capacity.core.coverage import ResourceType
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot

SAME_FAILURE = timedelta(minutes=2)
CLOUDTRAIL_LAG = timedelta(minutes=15)
RECENT = timedelta(hours=1)
SELF_SHUTDOWN = "Client.InstanceInitiatedShutdown"


def add_unreported(
    pool: Pool, attempts: Iterable[LaunchAttempt], vague: Sequence[str] = ()
) -> None:
    """Add the attempts that no better source has given the pool.

    A `vague` code may hide the real error, so a failure from a while before it stands for it too.
    """
    known = list(pool.attempts)
    request_ids = {attempt.request_id for attempt in known} - {""}
    times = {
        failed: [a.at for a in known if a.at and a.failed == failed] for failed in (True, False)
    }
    for attempt in attempts:
        before = CLOUDTRAIL_LAG if attempt.code in vague else SAME_FAILURE
        at, others = attempt.at, times[attempt.failed]
        repeats = at is not None and any(at - before <= x <= at + SAME_FAILURE for x in others)
        if not repeats and attempt.request_id not in request_ids:
            pool.attempts.append(attempt)


def add_pool(snapshot: Snapshot, pool: Pool) -> Pool:
    """Add a pool that has no instance."""
    pool.obtained = 0 if snapshot.has(ResourceType.INSTANCES) else None
    snapshot.pools.append(pool)
    return pool


def describe_by_config(pool: Pool, config: Pool) -> None:
    """Fill in what neither its instances, its template nor its launch calls show."""
    if not pool.instance_types:
        pool.launches = [replace(launch, location=None) for launch in config.launches]
        pool.on_demand_strategy, pool.spot_strategy = (
            config.on_demand_strategy,
            config.spot_strategy,
        )
        pool.on_demand_percent = config.on_demand_percent
    pool.places = pool.places or list(config.places)


def describe_by_ended(pool: Pool, ended: Sequence[Instance]) -> None:
    """An ended instance still shows its type and zone, but no longer its subnet."""
    types = dict.fromkeys(instance.instance_type for instance in ended)
    pool.launches = pool.launches or [LaunchSpec(name, settings_known=False) for name in types]


def shut_down_at_boot(
    snapshot: Snapshot, instances: Iterable[Instance], boot: timedelta
) -> list[Termination]:
    """Instances that lately shut themselves down within `boot`. Scale-down is a call to EC2."""
    found = []
    for instance in instances:
        if instance.launched_at and not instance.alive and SELF_SHUTDOWN in instance.state_reason:
            at = instance.ended_at or instance.launched_at  # EC2 does not always give the time
            if at - instance.launched_at <= boot and timedelta() <= snapshot.at - at <= RECENT:
                reason = TerminationReason.FAILED_BOOTSTRAP
                found.append(
                    Termination(instance.id, at, reason, instance.state_reason, instance.id)
                )
    return found


def set_terminations(
    snapshot: Snapshot, pool: Pool, ended: Iterable[Termination], boot: timedelta
) -> None:
    """Those from before the launch of a node that has lasted are history."""
    recent = sorted((t for t in ended if snapshot.at - t.at <= RECENT), key=lambda t: t.at)
    lives = [
        instance.ended_at - instance.launched_at
        for end in recent
        if (instance := snapshot.instances.get(end.instance_id))
        and instance.ended_at
        and instance.launched_at
    ]
    enough = min(boot, 2 * max(lives, default=boot) + SAME_FAILURE)
    launches = (instance.launched_at for instance in pool.instances if instance.launched_at)
    lasted = max((at for at in launches if snapshot.at - at > enough), default=None)
    pool.terminations = [t for t in reversed(recent) if not lasted or t.at > lasted + SAME_FAILURE]


def lost_at_boot(snapshot: Snapshot, pool: Pool, within: timedelta) -> int:
    """How many nodes of a launch loop's last round have no successor yet."""
    if (
        len(pool.terminations) < LOOP_LENGTH
        or snapshot.at - (last := pool.terminations[0].at) > within
    ):
        return 0
    lost = sum(last - end.at <= SAME_FAILURE for end in pool.terminations)
    return max(0, lost - sum(bool(i.launched_at and i.launched_at >= last) for i in pool.instances))
