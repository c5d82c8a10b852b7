"""The settings that are compared between polls, and which change belongs to which trouble."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from capacity.analysis.reservation_matches import matches_of
from capacity.analysis.template_changes import JUST_BEFORE
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.resources import Reservation, ReservationPolicy
from capacity.core.setting_changes import NOT_LISTED, Setting, SettingChange
from capacity.core.snapshot import Snapshot
from capacity.wording import utc

Settings = dict[str, str]  # by Setting. One that could not be read is left out.


def settings_of_pool(snapshot: Snapshot, pool: Pool) -> Settings:
    if pool.uncounted:
        return {}
    values: dict[Setting, object] = {
        Setting.MIN_SIZE: pool.min_size,
        Setting.MAX_SIZE: pool.max_size,
    }
    if pool.launches and all(launch.settings_known for launch in pool.launches):
        templates = (launch.template for launch in pool.launches)
        values[Setting.TEMPLATE] = _joined(template.label for template in templates if template)
    # The others show only what the pool last launched, which varies with no change by anybody.
    if not pool.requested_is_lower_bound:
        values |= _declared(snapshot, pool)
    return {setting.value: str(v) for setting, v in values.items() if v not in (None, "")}


def _declared(snapshot: Snapshot, pool: Pool) -> dict[Setting, object]:
    launches = pool.launches
    values: dict[Setting, object] = {Setting.DESIRED: pool.requested}
    if pool.group_name:
        values[Setting.LAUNCH_PROCESS] = "suspended" if "Launch" in pool.suspended else "active"
    if all(place.subnet_id for place in pool.places):
        values[Setting.SUBNETS] = _joined(sorted(str(place.subnet_id) for place in pool.places))
    if not all(launch.settings_known for launch in launches):
        return values
    if all(launch.instance_type for launch in launches):
        values[Setting.INSTANCE_TYPES] = _joined(pool.instance_types)
    if snapshot.has(ResourceType.PLACEMENT_GROUPS):
        groups = (launch.placement_group for launch in launches)
        values[Setting.PLACEMENT_GROUP] = _joined(x.label if x else "none" for x in groups)
    values[Setting.TARGET] = _joined(_target(launch.policy) for launch in launches)
    values[Setting.MARKET] = _joined(launch.market for launch in launches)
    return values


def _target(policy: ReservationPolicy) -> str:
    if policy.opted_out:
        return "none"
    unnamed = "capacity-reservations-only" if policy.required else "open"
    return _joined((*policy.reservation_ids, *policy.group_arns)) or unnamed


def _joined(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(values))


def settings_of_reservation(reservation: Reservation) -> Settings:
    values = {Setting.RESERVATION_STATE.value: reservation.state}
    if reservation.current:  # AWS sets the count of one that has ended to 0
        values |= {
            Setting.RESERVATION_SIZE.value: str(reservation.total),
            Setting.RESERVATION_END.value: utc(end) if (end := reservation.ends_at) else "none",
            Setting.MATCH_CRITERIA.value: "targeted" if reservation.targeted else "open",
        }
    return values


def differences(
    before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[tuple[Setting, str, str]]:
    for setting in Setting:
        old, new = before.get(setting), after.get(setting)
        if old is not None and new is not None and old != new:
            yield setting, old, new


def is_other_template(before: str, after: str) -> bool:
    """As opposed to another version of the same one."""
    return before.split()[0] != after.split()[0]


def reservations_of(snapshot: Snapshot, pool: Pool) -> set[str]:
    """The ids of those whose changes concern the pool."""
    return {
        *(i for launch in pool.launches for i in launch.policy.reservation_ids),
        *(i.reservation_id for i in pool.instances if i.reservation_id),
        *(match.reservation.id for match in matches_of(snapshot, pool) if match.serves),
    }


def just_before(
    changes: Sequence[SettingChange], since: datetime, *, sizes: bool
) -> SettingChange | None:
    """A poll may first see a change together with the trouble that it caused."""
    return _latest(
        change
        for change in changes
        if change.not_before <= since <= change.at + JUST_BEFORE
        and (sizes or not change.setting.is_pool_size)
    )


def latest_remedy(changes: Sequence[SettingChange], since: datetime) -> SettingChange | None:
    """The last change during the trouble that could make a launch succeed."""
    return _latest(
        change
        for change in changes
        if change.not_before > since
        and not change.setting.is_pool_size
        and change.after not in ("suspended", "expired", "cancelled", "failed", NOT_LISTED)
        and not _is_cut(change)
    )


def _is_cut(change: SettingChange) -> bool:
    return change.setting is Setting.RESERVATION_SIZE and int(change.after) < int(change.before)


def _latest(changes: Iterable[SettingChange]) -> SettingChange | None:
    order = list(Setting)
    return max(changes, key=lambda x: (x.at, -order.index(x.setting)), default=None)
