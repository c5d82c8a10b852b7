"""Whether the pools that target a reservation can, and will, grow into all of it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from capacity.analysis import matching
from capacity.analysis.readiness.checks import CheckResult, Verdict
from capacity.core.coverage import ResourceType, Status
from capacity.core.pools import Pool, ScheduledAction
from capacity.core.resources import Instance, Reservation
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot
from capacity.wording import utc

START_GRACE = timedelta(minutes=15)
_LAST_RUN = timedelta(hours=1)  # a recurring action this close to the start is taken as its last
_AUTOSCALER_TAG = "k8s.io/cluster-autoscaler/enabled"
_INTERFACE = re.compile(r"NetworkInterfaces\W+(\d+)")


@dataclass(frozen=True)
class _Plan:
    """A group's sizes just after the start, once its scheduled actions have run."""

    pool: Pool
    desired: int
    maximum: int
    by: ScheduledAction | None = None  # the last action to change desired

    def after(self, action: ScheduledAction) -> _Plan:
        maximum = self.maximum if action.max_size is None else action.max_size
        asked = self.desired if action.desired is None else action.desired
        wanted = max(asked, action.min_size or 0)
        by = self.by if wanted == self.desired else action
        return replace(self, desired=wanted, maximum=maximum, by=by)


def _plans(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> list[_Plan] | None:
    plans = []
    for pool in pools:
        if pool.requested is None or pool.max_size is None:
            return None
        plan = _Plan(pool, pool.requested, pool.max_size)
        for at, action in _actions(snapshot, pool):
            if at <= _start(snapshot, reservation) + START_GRACE:
                plan = plan.after(action)
        plans.append(plan)
    return plans


def _start(snapshot: Snapshot, reservation: Reservation) -> datetime:
    return reservation.starts_at or snapshot.at


def _actions(snapshot: Snapshot, pool: Pool) -> list[tuple[datetime, ScheduledAction]]:
    """Those still to run, in order. AWS may run one a little late."""
    if "ScheduledActions" in pool.suspended:
        return []
    oldest = snapshot.at - START_GRACE
    timed = [(a.starts_at, a) for a in pool.scheduled if a.starts_at and a.starts_at >= oldest]
    return sorted(timed, key=lambda entry: entry[0])


def _nodes(
    snapshot: Snapshot, reservation: Reservation, plans: list[_Plan], size: Callable[[_Plan], int]
) -> int | None:
    """How many instances that size leaves room for, beside those that run elsewhere."""
    nodes = 0
    for plan in plans:
        units = snapshot.units_of(plan.pool, reservation.instance_type)
        if not units:
            return None
        staying = sum(
            member.units
            for member in plan.pool.members
            if not member.state.startswith("Terminat")
            and _stays(snapshot, reservation, snapshot.instances.get(member.instance_id))
        )
        nodes += max(0, size(plan) - staying) // units
    return nodes


def _stays(snapshot: Snapshot, reservation: Reservation, instance: Instance | None) -> bool:
    """An open reservation absorbs what matches it, and an earlier Block takes its nodes along."""
    if instance is None:
        return True
    if not reservation.targeted and instance.instance_type == reservation.instance_type:
        return not matching.same_zone(instance.place, reservation.place)
    held = snapshot.reservations.get(instance.reservation_id or "")
    start = _start(snapshot, reservation)
    return not (held and held.is_block and held.ends_at and held.ends_at <= start)


def _names(pools: list[Pool]) -> str:
    return ", ".join(pool.name for pool in pools)


def maximum(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    plans = _plans(snapshot, reservation, pools)
    nodes = _nodes(snapshot, reservation, plans, lambda plan: plan.maximum) if plans else None
    if nodes is None or not reservation.total:
        return Verdict.UNKNOWN, "Not checked: the size of the pool or the reservation is not known."
    if nodes >= reservation.total:
        return Verdict.GO, f"{_names(pools)} has room for all {reservation.total}."
    return Verdict.NO_GO, (
        f"The maximum size of {_names(pools)} leaves room for {nodes} of {reservation.total}. "
        "Raise it."
    )


def desired(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    plans = _plans(snapshot, reservation, pools)
    nodes = _nodes(snapshot, reservation, plans, lambda plan: plan.desired) if plans else None
    if plans is None or nodes is None or not reservation.total:
        return Verdict.UNKNOWN, "Not checked: the size of the pool or the reservation is not known."
    asked = f"{_names(pools)} asks for {nodes} of {reservation.total}"
    if unread := lacking(snapshot, "", None, ResourceType.SCHEDULED_ACTIONS):
        if snapshot.reading(ResourceType.SCHEDULED_ACTIONS).status is Status.ABSENT:
            return Verdict.UNKNOWN, f"{asked} now. Its scheduled actions were not read."
        return Verdict.UNKNOWN, f"{asked} now. Not checked: {unread.reason}."
    start = _start(snapshot, reservation)
    if recurring := _recurring_before(snapshot, pools, start):
        return Verdict.UNKNOWN, (
            f"The scheduled action {recurring.name} recurs ({recurring.recurrence}). "
            "Check what it leaves desired at."
        )
    if nodes < reservation.total:
        return _too_few(snapshot, plans, start, f"At the start {asked}.")
    if steps := [_describe(plan.by) for plan in plans if plan.by]:
        return Verdict.GO, " ".join(steps)
    return Verdict.GO, (
        "Desired is already high enough. Launches fail until the start, and AWS suspends a group "
        "whose launches have failed for a day."
    )


def _recurring_before(
    snapshot: Snapshot, pools: list[Pool], start: datetime
) -> ScheduledAction | None:
    horizon = max(snapshot.at, start - _LAST_RUN)
    actions = (action for pool in pools for action in pool.scheduled if action.recurrence)
    return next((a for a in actions if a.starts_at is None or a.starts_at < horizon), None)


def _describe(action: ScheduledAction) -> str:
    size = max(action.desired or 0, action.min_size or 0)
    when = f" at {utc(action.starts_at)}" if action.starts_at else ""
    return f"The scheduled action {action.name} sets desired to {size}{when}."


def _too_few(snapshot: Snapshot, plans: list[_Plan], start: datetime, asked: str) -> CheckResult:
    for plan in plans:
        if plan.pool.scheduled and "ScheduledActions" in plan.pool.suspended:
            return Verdict.NO_GO, f"{asked} ScheduledActions is suspended on {plan.pool.name}."
        for at, action in _actions(snapshot, plan.pool):
            if at > start + START_GRACE and plan.after(action).desired > plan.desired:
                return Verdict.NO_GO, f"{asked} {_describe(action)} That is late."
    if any(_AUTOSCALER_TAG in plan.pool.tags for plan in plans):
        return Verdict.UNKNOWN, f"{asked} An autoscaler raises that only if pods wait for nodes."
    steps = [_describe(plan.by) for plan in plans if plan.by]
    return Verdict.NO_GO, " ".join([asked, *steps, f"Schedule an action for {utc(start)}."])


def addresses(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    places = {p for pool in pools for p in pool.places if matching.same_zone(p, reservation.place)}
    subnets = [snapshot.subnets.get(place.subnet_id or "") for place in places]
    counts = [s.free_addresses for s in subnets if s and s.free_addresses is not None]
    if not counts or len(counts) < len(subnets) or not reservation.total:
        return Verdict.UNKNOWN, "Not checked: no count of free IPv4 addresses in its zone is known."
    free, names = sum(counts), ", ".join(sorted(s.id for s in subnets if s))
    needed = reservation.total * max(_interfaces(pool) for pool in pools)
    text = f"{free:,} free in {names}, and the nodes need {needed:,}."
    if free < needed:
        return Verdict.NO_GO, text
    if not any(pool.node for pool in pools):
        return Verdict.GO, text
    info = snapshot.type_info(reservation.instance_type)
    if info is None or info.addresses_per_interface is None:
        return Verdict.UNKNOWN, f"{text} How many more their pods take is not known."
    with_pods = needed + reservation.total * (info.addresses_per_interface - 1)
    verdict = Verdict.GO if free >= with_pods else Verdict.UNKNOWN
    return verdict, f"{text} With the VPC CNI's defaults they take {with_pods:,} at boot."


def _interfaces(pool: Pool) -> int:
    """An interface takes an address, unless it is for EFA only."""
    counts = [1]
    for template in (launch.template for launch in pool.launches if launch.template):
        found = [(m[1], v) for k, v in template.settings.items() if (m := _INTERFACE.match(k))]
        counts.append(len({n for n, _ in found} - {n for n, v in found if v == "efa-only"}))
    return max(counts)
