"""The ended instances of pools that have no group, whose scaling activities would report them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from capacity.analysis.failed_launches import STILL_RELEVANT
from capacity.analysis.launch_errors import classified, error_type
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.launchers.attribution import is_through_cloudtrail
from capacity.launchers.base import Origin
from capacity.launchers.ownership import Owners

STATE_REASON = AttemptSource("instance state reason")
SAME_CALL = timedelta(seconds=5)
# EC2 accepts such a launch, and ends the instance before it boots.
_AT_BOOT = {
    ErrorType.KMS_KEY,
    ErrorType.CLIENT_ERROR,
    ErrorType.VOLUME_QUOTA,
    ErrorType.NO_VOLUME_CAPACITY,
    ErrorType.NO_CAPACITY,
    ErrorType.INVALID_TEMPLATE,
}


def assign_ended(owners: Owners, snapshot: Snapshot) -> None:
    """Run after the launch calls are assigned, which show these launches as successes."""
    for instance in snapshot.instances.values():
        if instance.alive or not instance.launched_at:
            continue
        if not timedelta() <= snapshot.at - instance.launched_at <= STILL_RELEVANT:
            continue
        named = owners.named_by(Origin(instance.tags, instance.instance_type))
        if is_through_cloudtrail(named):
            pool = owners.add(named) if _died_at_boot(instance) else owners.known(named)
            if pool:
                pool.ended.append(instance)
    for pool in snapshot.pools:
        if dead := [*filter(_died_at_boot, pool.ended)]:
            pool.attempts += [*_failed_launches(snapshot, pool, dead)]
            pool.launches = pool.launches or [LaunchSpec.of_instance(dead[-1])]


def _died_at_boot(instance: Instance) -> bool:
    return bool(instance.state_reason) and error_type(instance.state_reason) in _AT_BOOT


def _failed_launches(
    snapshot: Snapshot, pool: Pool, dead: list[Instance]
) -> Iterator[LaunchAttempt]:
    """One for the instances of each call, dated after it so that the call does not make it good."""
    calls = {i: attempt for attempt in pool.attempts for i in attempt.instance_ids}
    rounds: dict[datetime, list[Instance]] = defaultdict(list)
    for instance in dead:
        call = calls.get(instance.id)
        rounds[(call and call.at) or instance.launched_at or snapshot.at].append(instance)
    for at, instances in rounds.items():
        first = instances[0]
        yield classified(
            LaunchAttempt(
                min(at + SAME_CALL, snapshot.at),
                STATE_REASON,
                first.id,
                Outcome.FAILED,
                asked=len(instances),
                got=0,
                message=first.state_reason,
                market="spot" if first.market == "spot" else "on-demand",
                instance_type=first.instance_type,
                zone=first.place.zone,
                died_at_boot=True,
                caller=calls[first.id].caller if first.id in calls else "",
            )
        )
