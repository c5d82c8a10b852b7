"""Why a rule cannot answer for a pool. Most of these give None when it can."""

from __future__ import annotations

from capacity.analysis.reservation_matches import ReservationMatch, any_idle, in_account
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import NotChecked
from capacity.core.pools import Pool
from capacity.core.resources import HYPERPOD
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot


def settings_unread(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked | None:
    """Why a rule that reads the pool's launch settings cannot answer, if it cannot."""
    if pool.launches and all(launch.settings_known for launch in pool.launches):
        return None
    if pool.location:
        return NotChecked(rule, "the pool's launch settings could not be resolved", pool.name)
    if pool.launch_of(None).platform == HYPERPOD:
        unlisted = NotChecked(rule, "the pool's training plan is not listed", pool.name)
        return lacking(snapshot, rule, pool.name, ResourceType.TRAINING_PLANS) or unlisted
    source = ResourceType.GROUPS if pool.group_name else pool.attempts_from
    reason = "the launch template version or launch configuration that the pool uses was not read"
    unread = lacking(snapshot, rule, pool.name, source, ResourceType.LAUNCH_TEMPLATES)
    return unread or NotChecked(rule, reason, pool.name)


def target_unread(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked | None:
    """As `settings_unread`, and also for a config file whose reservation was not read."""
    ids = {i for launch in pool.launches for i in launch.policy.reservation_ids}
    if pool.location and ids - snapshot.reservations.keys():
        if not in_account(snapshot, pool):
            return NotChecked(rule, f"the account was not read in {pool.region}", pool.name)
        if unread := lacking(snapshot, rule, pool.name, ResourceType.RESERVATIONS):
            return unread
    return settings_unread(snapshot, rule, pool)


def failures_unread(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked | None:
    """Whether idle slots explain a gap depends on why launches fail."""
    return errors_unknown(snapshot, rule, pool) if any_idle(snapshot, pool) else None


def errors_unknown(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked | None:
    """The errors of a pool that lacks nodes were not read, or one was not understood."""
    if pool.gap and (unread := lacking(snapshot, rule, pool.name, pool.attempts_from)):
        return unread
    shortfall = shortfall_of(snapshot, pool)
    if shortfall.short and shortfall.errors_of(ErrorType.UNKNOWN):
        reason = "a launch failed with a message that nodegap does not recognise"
        return NotChecked(rule, reason, pool.name)
    return None


def not_comparable(rule: str, match: ReservationMatch) -> NotChecked:
    names = [row.name.lower() for row in match.comparison.attributes if row.verdict == "unknown"]
    return NotChecked(
        rule,
        f"{' and '.join(names)} could not be compared with {match.reservation.id}: the comparison "
        "needs the AMIs, subnets, Availability Zones and the reservation's resource groups",
        match.pool.name,
    )
