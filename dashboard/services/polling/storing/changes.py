"""Records what has changed in pools and reservations since they were last read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from capacity.analysis import setting_changes
from capacity.analysis.setting_changes import Settings
from capacity.analysis.untried_changes import Trial, trial_since
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.resources import UPCOMING_STATES
from capacity.core.setting_changes import NOT_LISTED, Setting
from capacity.core.snapshot import Snapshot
from dashboard.models import LastSettings, Scope, SettingChange
from dashboard.services.polling import snapshots
from dashboard.services.polling.storing import rows

SAME_RUN = timedelta(hours=1)  # changes of desired that lie closer together share a row


@dataclass
class _Known:
    pools: dict[str, Settings] = field(default_factory=dict)  # by group, or else by name
    reservations: dict[str, Settings] | None = None  # None until they have been read whole


def record(scope: Scope, snapshot: Snapshot) -> None:
    packed = LastSettings.objects.filter(scope=scope).values_list("packed", flat=True).first()
    before = _Known(*snapshots.unpack(packed))
    after = _Known(_pools(scope, snapshot, before), _reservations(snapshot, before))
    if after == before:
        return
    LastSettings(scope=scope, packed=snapshots.pack([after.pools, after.reservations])).save()
    found = [*_of_pools(scope, snapshot, before, after)]
    found += _of_reservations(scope, snapshot, before, after)
    runs = _continue_runs(scope, snapshot.at, found)
    new = [change for change in found if change.pk is None]
    SettingChange.objects.bulk_create(new, batch_size=rows.BATCH)
    columns = ["before", "after", "at", "not_before", "times", "author", "author_due_at"]
    SettingChange.objects.bulk_create(
        runs, rows.BATCH, update_conflicts=True, unique_fields=["id"], update_fields=columns
    )


def _key(pool: Pool) -> str:
    return pool.group_name or pool.name


def _pools(scope: Scope, snapshot: Snapshot, before: _Known) -> dict[str, Settings]:
    known = {
        _key(pool): before.pools.get(_key(pool), {})
        | setting_changes.settings_of_pool(snapshot, pool)
        for pool in snapshot.pools
        if pool.live
    }
    if absent := before.pools.keys() - known.keys():
        current = scope.pools.filter(gone_at=None).values_list("group_name", "name")
        known |= {key: before.pools[key] for key in absent & {g or name for g, name in current}}
    return known


def _reservations(snapshot: Snapshot, before: _Known) -> dict[str, Settings] | None:
    if not snapshot.has(ResourceType.RESERVATIONS):
        return before.reservations
    listed = (r for r in snapshot.reservations.values() if r.location is None)
    return {r.id: setting_changes.settings_of_reservation(r) for r in listed}


def _row(
    scope: Scope, at: datetime, subject: str, difference: tuple[Setting, str, str]
) -> SettingChange:
    setting, old, new = difference
    last_read = scope.whole_at or scope.observed_at or at
    return SettingChange(
        scope=scope,
        subject=subject,
        setting=setting.value,
        before=old,
        after=new,
        at=at,
        not_before=last_read,
        aws_names=[subject],
        # An autoscaler would cost a query in every poll. An incident asks for the ones it shows.
        author_due_at=None if setting is Setting.DESIRED else at,
    )


def _of_pools(
    scope: Scope, snapshot: Snapshot, before: _Known, after: _Known
) -> Iterator[SettingChange]:
    for pool in snapshot.pools:
        old, new = before.pools.get(_key(pool)), after.pools.get(_key(pool))
        if not (pool.live and old and new and old != new):
            continue
        for difference in setting_changes.differences(old, new):
            setting, *values = difference
            by_launcher = pool.requested_is_lower_bound and setting is Setting.TEMPLATE
            if by_launcher and setting_changes.is_other_template(*values):
                continue  # Karpenter makes and deletes templates as it goes
            change = _row(scope, snapshot.at, pool.name, difference)
            change.aws_names = _aws_names(pool)
            if not setting.is_pool_size and old.get(Setting.TEMPLATE) != new.get(Setting.TEMPLATE):
                _date_by_template(change, pool)
            yield change


def _aws_names(pool: Pool) -> list[str]:
    templates = (launch.template for launch in pool.launches if launch.template)
    names = [pool.group_name, pool.name.rpartition("/")[2], pool.source_template]
    names += (name for template in templates for name in (template.id, template.name))
    return list(dict.fromkeys(filter(None, names)))


def _date_by_template(change: SettingChange, pool: Pool) -> None:
    """A new version has a time and an author of its own."""
    for template in (launch.template for launch in pool.launches if launch.template):
        made = template.created_at
        if made and change.not_before <= made <= change.at:
            change.author = (template.created_by or "")[:254]
            # A group may have failed on the old version before it was pointed at the new one.
            if pool.requested_is_lower_bound or trial_since(pool, made) is not Trial.FAILED:
                change.at = change.not_before = made
            if not pool.source_template:  # EKS is the author of its copy of the user's template
                change.author_due_at = None if change.author else change.author_due_at
            return


def _of_reservations(
    scope: Scope, snapshot: Snapshot, before: _Known, after: _Known
) -> Iterator[SettingChange]:
    if before.reservations is None or after.reservations is None:
        return
    unlisted = {Setting.RESERVATION_STATE.value: NOT_LISTED}
    for aws_id in sorted({*before.reservations, *after.reservations}):
        old, new = (x.get(aws_id, unlisted) for x in (before.reservations, after.reservations))
        states = {old[Setting.RESERVATION_STATE], new[Setting.RESERVATION_STATE]}
        if states & {"active", *UPCOMING_STATES}:
            for difference in setting_changes.differences(old, new):
                yield _row(scope, snapshot.at, aws_id, difference)


def _continue_runs(scope: Scope, at: datetime, found: list[SettingChange]) -> list[SettingChange]:
    """Gives each change of desired that closely follows another the row of that one."""
    desired = {change.subject: change for change in found if change.setting == Setting.DESIRED}
    if not desired:
        return []
    recent = scope.changes.filter(setting=Setting.DESIRED, at__gt=at - SAME_RUN).order_by("at")
    for subject, pk, times in recent.values_list("subject", "pk", "times"):
        if subject in desired:
            desired[subject].pk, desired[subject].times = pk, times + 1
    return [change for change in desired.values() if change.pk]
