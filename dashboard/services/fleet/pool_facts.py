"""The funnel, the instance type table and the activities of the pool and incident pages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from capacity.core import pools
from dashboard.models import Activity, Incident, Pool
from dashboard.wording import unit_name

IN_RESERVATION = "In reservation"
LEAVING = ("Terminat", "Detach", "Warmed")


@dataclass(frozen=True)
class Stage:
    name: str
    count: int | None  # None: not observed
    unit: str
    whole: int | None  # what it is a share of, where their units agree
    lost: int = 0  # against the stage before
    at_least: bool = False


@dataclass(frozen=True)
class TypeUse:
    position: int | None  # None: it runs, and the pool no longer lists it
    instance_type: str | None
    weight: int | None
    running: int | None  # None: not known
    markets: str


def funnel(counts: Pool | Incident, core: pools.Pool | None) -> list[Stage]:
    """Requested, launched, in service, in reservation, Ready. Stages that do not apply are cut."""
    unit, wanted = unit_name(counts.unit), counts.requested
    nodes_wanted = wanted if counts.unit == "instances" else None
    stages = [Stage("Requested", wanted, unit, wanted, at_least=counts.requested_is_lower_bound)]
    if core and counts.obtained is not None and (launched := _launched(core)) is not None:
        stages.append(Stage("Launched", launched, unit, wanted))
    stages.append(Stage("In service", counts.obtained, unit, wanted))
    if counts.reserved or counts.in_reservation:
        stages.append(Stage(IN_RESERVATION, counts.in_reservation, "nodes", nodes_wanted))
    if counts.ready is not None or (core and core.node):
        stages.append(Stage("Ready", counts.ready, "nodes", nodes_wanted))
    return _with_losses(stages)


def _with_losses(stages: list[Stage]) -> list[Stage]:
    """Ready is compared with In service, since a node outside a reservation can be Ready."""
    marked, before = [], None
    for stage in stages:
        comparable = stage.count is not None and stage.whole is not None
        lost = (before or 0) - (stage.count or 0) if comparable else 0
        marked.append(replace(stage, lost=max(0, lost)))
        if comparable and stage.name != IN_RESERVATION:
            before = stage.count
    return marked


def _launched(pool: pools.Pool) -> int | None:
    """None where instances cannot give it: HyperPod hides its own, and Batch counts in vCPUs."""
    if pool.group_name:
        return sum(m.units for m in pool.members if not m.state.startswith(LEAVING))
    alive = sum(instance.alive for instance in pool.instances)
    return alive if pool.unit == "instances" and alive >= (pool.obtained or 0) else None


def type_use(pool: pools.Pool) -> list[TypeUse]:
    """Each listed or running instance type, with its number of running instances."""
    alive = [instance for instance in pool.instances if instance.alive]
    running = Counter[str | None](instance.instance_type for instance in alive) or Counter(
        member.instance_type for member in pool.members
    )
    weights = {launch.instance_type: launch.weight for launch in pool.launches}
    unseen = not running and pool.obtained != 0
    from_count = pool.obtained if len(weights) == 1 and pool.unit == "instances" else None
    rows = []
    for position, name in enumerate({**weights, **running}, 1):
        markets = Counter(
            "reserved" if instance.reservation_id else instance.market
            for instance in alive
            if instance.instance_type == name
        )
        bought = ", ".join(f"{count} {market}" for market, count in markets.most_common())
        listed = position if name in weights else None
        count = from_count if unseen else running[name]
        rows.append(TypeUse(listed, name, weights.get(name), count, bought))
    return rows


def in_runs(activities: Iterable[Activity]) -> list[list[Activity]]:
    """Retries that failed alike make one entry, and so do the instances of one scaling."""

    def likeness(activity: Activity) -> tuple[str, ...]:
        if activity.is_failed_launch:
            return activity.message, activity.zone
        return activity.description.partition(":")[0], activity.status, activity.cause

    return [list(run) for _, run in groupby(activities, likeness)]


def why_unknown(pools: Iterable[Pool]) -> dict[int, str]:
    """By primary key: the data without which nobody can tell whether a pool is short."""
    unknown = Pool.objects.filter(pk__in=[pool.pk for pool in pools if pool.health == "unknown"])
    return {
        pk: entry["reason"]
        for pk, entries in unknown.values_list("pk", "not_checked_json")
        for entry in entries
        if entry["rule"] == "unexplained-shortfall"
    }
