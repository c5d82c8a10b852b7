"""Rebuilds the history before the first poll from scaling activities, without alerting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from datetime import datetime

from capacity import launchers
from capacity.core import pools as core
from capacity.core.coverage import ResourceType
from capacity.core.resources import Activity
from capacity.core.snapshot import Snapshot
from capacity.launchers.autoscaling import history
from dashboard.models import Pool, PoolStep, Scope
from dashboard.services.fleet import sums
from dashboard.services.polling.storing import activities, rows
from dashboard.services.polling.storing.pools import UNSEEN


def reconstruct(scope: Scope, snapshot: Snapshot, known: Mapping[str, Pool], new: Set[str]) -> None:
    """For every pool the first time that activities can be read, and later for new pools."""
    if not snapshot.has(ResourceType.GROUPS, ResourceType.ACTIVITIES):
        return
    by_group = snapshot.activities
    if scope.polled_at and not scope.reconstructed:  # the six weeks came once, in an earlier poll
        by_group = activities.stored(scope)
    steps: list[PoolStep] = []
    for pool in snapshot.pools:
        if pool.live and (pool.name in new or not scope.reconstructed):
            row = known[pool.name]
            with_past = replace(pool, activities=by_group.get(pool.group_name or "", []))
            past = launchers.history(snapshot, with_past)
            steps += (_reconstructed(row, step) for step in past if step.at < row.first_seen_at)
    if not scope.reconstructed:
        steps += _deleted_groups(scope, snapshot.at, by_group, known)
    PoolStep.objects.bulk_create(steps, batch_size=rows.BATCH)
    if steps:
        sums.forget_days(scope, min(step.at for step in steps))
    scope.reconstructed = True


def _deleted_groups(
    scope: Scope, at: datetime, by_group: Mapping[str, list[Activity]], known: Mapping[str, Pool]
) -> Iterator[PoolStep]:
    taken = {*known, *(row.group_name for row in known.values())}
    for group in sorted(by_group.keys() - taken):
        steps = history.reconstruct(by_group[group], 0, 0, at, deleted=True)
        if not steps:
            continue
        kind = core.PoolKind.AUTO_SCALING_GROUP
        row = scope.pools.create(
            name=group,
            kind=kind.value,
            group_name=group,
            first_seen_at=steps[0].at,
            gone_at=steps[-1].at,
            detail={"name": group, "kind": kind.value, "group_name": group},
            **UNSEEN,
        )
        yield from (_reconstructed(row, step) for step in steps)
        yield PoolStep(pool=row, at=steps[-1].at)  # ends the reconstructed time


def _reconstructed(row: Pool, step: core.CountStep) -> PoolStep:
    return PoolStep(
        pool=row,
        at=step.at,
        requested=rows.in_range(step.requested),
        obtained=rows.in_range(step.obtained),
        reconstructed=True,
    )
