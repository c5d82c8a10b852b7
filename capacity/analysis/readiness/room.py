"""Whether the pools that target a reservation can, and will, grow into all of it."""

from __future__ import annotations

from datetime import timedelta

from capacity.analysis import matching
from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.analysis.readiness.checks import CheckResult, Verdict
from capacity.analysis.readiness.start import START_GRACE, Start
from capacity.analysis.shortfall import drain_start
from capacity.analysis.what_if import schedule
from capacity.analysis.what_if.limits import addresses_per_node, node_resources
from capacity.core.coverage import ResourceType, Status
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot
from capacity.wording import utc

_AUTOSCALER_TAG = "k8s.io/cluster-autoscaler/enabled"
_WINDING_DOWN = 0.1  # the last share of the usable time, in which scaling in is planned
_WITHOUT_END = timedelta(hours=24)  # stands in for the usable time of an endless reservation
_NO_SIZE = Verdict.UNKNOWN, "Not checked: the size of the pool or the reservation is not known."


def _names(pools: list[Pool]) -> str:
    return ", ".join(pool.name for pool in pools)


def maximum(start: Start) -> CheckResult:
    rooms, total = [_room(start, pool) for pool in start.pools_then], start.reservation.total
    if None in rooms or not total:
        return _NO_SIZE
    if (nodes := sum(filter(None, rooms))) >= total:
        return Verdict.GO, f"{_names(start.pools)} has room for all {total}."
    return Verdict.NO_GO, (
        f"The maximum size of {_names(start.pools)} leaves room for {nodes} of {total}. Raise the "
        "maximum."
    )


def _room(start: Start, pool: Pool) -> int | None:
    if (node_pool := node_pool_of(start.then, pool)) is None:
        return start.slots_at(pool, pool.max_size)
    adds = node_resources(start.then, start.reservation.instance_type)
    before = next(each for each in start.pools if each.name == pool.name)
    staying, left = {i.id for i in pool.instances}, {**node_pool.limits}
    for instance in before.instances:
        if instance.alive and instance.id not in staying:
            for resource, freed in node_resources(start.then, instance.instance_type).items():
                left[resource] = left.get(resource, 0) + freed
    rooms = [
        max(0, left[resource] - node_pool.in_use.get(resource, 0)) // adds[resource]
        for resource in node_pool.limits
        if adds[resource]
    ]
    return start.held_by(pool) + min(rooms, default=start.reservation.total)


def desired(start: Start) -> CheckResult:
    snapshot, pools, total = start.now, start.pools, start.reservation.total
    if by_demand := [pool for pool in pools if pool.requested_is_lower_bound]:
        return Verdict.UNKNOWN, (
            f"{_names(by_demand)} launches only when work asks for nodes. Queue the work before "
            "the reservation starts."
        )
    counts = [start.slots_at(pool, pool.requested) for pool in start.pools_then]
    if None in counts or not total:
        return _NO_SIZE
    nodes = sum(filter(None, counts))
    asked = f"{_names(pools)} asks for {nodes} of {total}"
    unread = lacking(snapshot, "", None, ResourceType.SCHEDULED_ACTIONS)
    if unread and any(pool.group_name for pool in pools):
        if snapshot.reading(ResourceType.SCHEDULED_ACTIONS).status is Status.ABSENT:
            return Verdict.UNKNOWN, f"{asked} now. Its scheduled actions were not read."
        return Verdict.UNKNOWN, f"{asked} now. Not checked: {unread.reason}."
    for pool in pools:
        if action := schedule.recurring_before(pool, snapshot.at, start.at):
            return Verdict.UNKNOWN, (
                f"The scheduled action {action.name} recurs ({action.recurrence}). Check which "
                "desired capacity it will have set by the start."
            )
    if nodes < total:
        return _too_few(start, f"At the start {asked}.")
    return _scaled_in_early(start, nodes - total) or (Verdict.GO, _how_raised(start))


def _steps(start: Start) -> list[str]:
    """For each pool, the last action that changes desired before the start."""
    steps = []
    for pool in start.pools:
        run = schedule.sizes_until(pool, start.now.at, start.then.at)
        steps += [_describe(sizes) for sizes in run if sizes.desired != sizes.before][-1:]
    return steps


def _how_raised(start: Start) -> str:
    if steps := _steps(start):
        return " ".join(steps)
    if not any(pool.group_name for pool in start.pools):
        return "The pool asks for enough nodes already."
    return (
        "The desired capacity is already high enough. Launches fail until the start, and AWS "
        "suspends a group whose launches have failed for a day."
    )


def _describe(sizes: schedule.Sizes) -> str:
    return (
        f"The scheduled action {sizes.action.name} sets the desired capacity to {sizes.desired} at "
        f"{utc(sizes.at)}."
    )


def _later(start: Start, pool: Pool) -> list[schedule.Sizes]:
    return [sizes for sizes in schedule.sizes_ahead(pool, start.now.at) if sizes.at > start.then.at]


def _scaled_in_early(start: Start, spare: int) -> CheckResult | None:
    """`spare` is how many more nodes the pools ask for than there are slots."""
    end = drain_start(start.reservation, start.pools) or start.at + _WITHOUT_END
    last_chance = end - max((end - start.at) * _WINDING_DOWN, START_GRACE)
    for pool in start.pools_then:
        at_first = start.slots_at(pool, pool.requested) or 0
        later = _later(start, next(each for each in start.pools if each.name == pool.name))
        for turn, sizes in enumerate(later):
            lost = at_first - (start.slots_at(pool, sizes.desired) or 0)
            if sizes.at < last_chance and lost > spare:
                comes_back = any(after.desired > sizes.desired for after in later[turn:])
                return Verdict.UNKNOWN if comes_back else Verdict.NO_GO, (
                    f"{_describe(sizes)} Reserved slots are then idle, and still billed."
                )
    return None


def _too_few(start: Start, asked: str) -> CheckResult:
    for pool in start.pools:
        if pool.scheduled and "ScheduledActions" in pool.suspended:
            return Verdict.NO_GO, f"{asked} ScheduledActions is suspended on {pool.name}."
        for sizes in _later(start, pool):
            if sizes.desired > sizes.before:
                return (
                    Verdict.NO_GO,
                    f"{asked} {_describe(sizes)} That is after the reservation starts.",
                )
    if any(_AUTOSCALER_TAG in pool.tags for pool in start.pools):
        return (
            Verdict.UNKNOWN,
            f"{asked} An autoscaler raises the desired capacity only if pods wait for nodes.",
        )
    if not any(pool.group_name for pool in start.pools):
        return Verdict.NO_GO, f"{asked} Raise the desired capacity before {utc(start.at)}."
    advice = f"Schedule an action for {utc(start.at)}."
    return Verdict.NO_GO, " ".join([asked, *_steps(start), advice])


def addresses(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    places = {p for pool in pools for p in pool.places if matching.same_zone(p, reservation.place)}
    subnets = [snapshot.subnets.get(place.subnet_id or "") for place in places]
    counts = [s.free_addresses for s in subnets if s and s.free_addresses is not None]
    if not counts or len(counts) < len(subnets) or not reservation.total:
        return (
            Verdict.UNKNOWN,
            "Not checked: the number of free IPv4 addresses in the reservation's zone is not "
            "known.",
        )
    free, names = sum(counts), ", ".join(sorted(s.id for s in subnets if s))
    needed = reservation.total * max(addresses_per_node(pool) for pool in pools)
    text = f"Free IP addresses: {free:,} in {names}, and the nodes need {needed:,}."
    if free < needed:
        return Verdict.NO_GO, text
    if not any(pool.node for pool in pools):
        return Verdict.GO, text
    info = snapshot.type_info(reservation.instance_type)
    if info is None or info.addresses_per_interface is None:
        return Verdict.UNKNOWN, f"{text} How many more their pods need is not known."
    with_pods = needed + reservation.total * (info.addresses_per_interface - 1)
    verdict = Verdict.GO if free >= with_pods else Verdict.UNKNOWN
    return verdict, f"{text} With the VPC CNI's defaults they need {with_pods:,} at boot."
