"""Reserved slots that no other finding accounts for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta

from capacity.analysis import matching
from capacity.analysis.aws_cli import aws
from capacity.analysis.costs import charged
from capacity.analysis.reservation_matches import (
    ReservationMatches,
    matches_of,
    on_demand_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import HYPERPOD, Reservation
from capacity.core.rule import concluding_rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import about
from capacity.wording import counted, listed, utc

SETTLING_IN = timedelta(minutes=10)  # a reservation this new has hardly had time to be used


@concluding_rule(
    "reservation-idle",
    priority=240,
    needs=(ResourceType.RESERVATIONS,),
    title="Reserved slots idle",
    meaning="Slots that this account pays for are free, and no pool is taking them. Warning. The "
    "confidence is only `possible` if CloudTrail, or the demand of a pool of that type, was not "
    "read.",
    evidence="The slots, their cost, and pools that buy the same type On-Demand.",
    fix="Use the slots, or mark the reservation as standby. nodegap advises giving slots back "
    "only when it has seen all demand, and no pool names the reservation or is failing to launch "
    "its type.",
)
def reservation_idle(snapshot: Snapshot, results: list[RuleResult]) -> Iterator[RuleResult]:
    if not any(reservation.free for reservation in snapshot.reservations.values()):
        return
    if unread := lacking(snapshot, reservation_idle.id, None, ResourceType.GROUPS):
        yield unread  # a group that we cannot see may be asking for the slots
        return
    accounted, unread_types = _slots_accounted_for(snapshot, results), _unread_types(snapshot)
    for reservation in snapshot.reservations.values():
        spare = snapshot.derived(ReservationMatches).spare(reservation)
        slots = min(spare, reservation.free - accounted[reservation.id])
        if slots <= 0 or not _should_be_in_use(snapshot, reservation):
            continue
        if {None, reservation.instance_type} & unread_types:
            reason = "the launch template of a pool that is short of nodes was not read"
            yield NotChecked(reservation_idle.id, reason, reservation.id)
        else:
            yield charged(snapshot, _finding(snapshot, reservation, slots), reservation, slots)


def _should_be_in_use(snapshot: Snapshot, reservation: Reservation) -> bool:
    is_new = reservation.starts_at and snapshot.at - reservation.starts_at < SETTLING_IN
    return reservation.billed_to_us and not reservation.standby and not is_new


def _slots_accounted_for(snapshot: Snapshot, results: list[RuleResult]) -> Counter[str]:
    """By reservation: slots that another finding prices, or that a config file is about to use."""
    accounted: Counter[str] = Counter()
    for result in results:
        if isinstance(result, Finding) and result.idle_slots and result.reservation_id:
            # Its evidence gives the cost of all the idle slots, so a second finding adds nothing.
            accounted[result.reservation_id] += snapshot.reservations[result.reservation_id].free
    for pool in snapshot.pools:
        if not pool.live:
            ids = {match.reservation.id for match in matches_of(snapshot, pool) if match.serves}
            accounted.update(dict.fromkeys(ids, max(pool.requested or 0, pool.max_size or 0)))
    return accounted


def _unread_types(snapshot: Snapshot) -> set[str | None]:
    """The types of short pools whose launch settings were not read."""
    return {
        launch.instance_type
        for pool in snapshot.pools
        if pool.gap and not all(launch.settings_known for launch in pool.launches)
        for launch in pool.launches
    }


def _finding(snapshot: Snapshot, reservation: Reservation, slots: int) -> Finding:
    not_seen = _demand_not_seen(snapshot, reservation)
    wanted_by = listed(pool.name for pool in _wanting(snapshot, reservation))
    advice = "Make a pool use the reservation."
    if wanted_by:
        state = f"though the reservation is wanted by {wanted_by}"
        advice = f"Keep the reservation, and check why {wanted_by} leaves these slots free."
    elif not_seen:
        state = "and no pool that nodegap can see asks for that capacity"
        advice = (
            "Keep the reservation for now: something that nodegap could not see may need it. "
            "Supply the missing data, or make a pool use the reservation."
        )
    else:
        state = "and no pool asks for that capacity"
        if (until := reservation.committed_until) and until > snapshot.at:
            advice += f" You are committed to paying for it until {utc(until)}."
        elif reservation.fleet_id:
            advice += f" Or lower the target capacity of its fleet {reservation.fleet_id}."
        elif not (reservation.is_block or reservation.shared or reservation.interruptible):
            advice = "Make a pool use the reservation, or shrink or cancel it."
    # Giving scarce slots back may not be undoable, so the command only sets the tag.
    tag = ("--resources", reservation.id, "--tags", "Key=nodegap:standby,Value=true")
    total = counted(reservation.total, f"reserved {reservation.instance_type} slot")
    return Finding(
        rule=reservation_idle.id,
        subject=reservation.id,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"{slots} of {total} in {reservation.place.zone_label} "
        f"{'is' if slots == 1 else 'are'} idle, {state}.",
        evidence=(about(reservation), *_could_use(snapshot, reservation)),
        fix=Fix(
            f"{advice} If the reservation is idle on purpose, mark it as standby.",
            "" if reservation.is_training_plan else aws(snapshot, "ec2", "create-tags", *tag),
        ),
        not_seen=() if wanted_by else not_seen,
    )


def _wanting(snapshot: Snapshot, reservation: Reservation) -> list[Pool]:
    """Pools that name or select the reservation, or that are short of its type."""
    naming = snapshot.derived(ReservationMatches).naming.get(reservation.id, [])
    of_type = snapshot.derived(_live_by_type)[reservation.instance_type]
    return [*naming, *(pool for pool in of_type if shortfall_of(snapshot, pool).short)]


def _demand_not_seen(snapshot: Snapshot, reservation: Reservation) -> tuple[str, ...]:
    if reservation.is_training_plan:
        if reservation.platform != HYPERPOD:
            return ("SageMaker's training jobs and endpoints, which nodegap does not read",)
        unread = lacking(snapshot, reservation_idle.id, None, ResourceType.HYPERPOD_CLUSTERS)
        return (f"what HyperPod asks for ({unread.reason})",) if unread else ()
    if unread := lacking(snapshot, reservation_idle.id, None, ResourceType.LAUNCH_EVENTS):
        return (f"launches by tools other than Auto Scaling ({unread.reason})",)
    of_type = snapshot.derived(_live_by_type)[reservation.instance_type]
    if names := [pool.name for pool in of_type if pool.requested is None]:
        return (f"how many nodes are wanted by {listed(names)} (its launcher's status shows that)",)
    return ()


def _could_use(snapshot: Snapshot, reservation: Reservation) -> Iterator[Evidence]:
    for pool in snapshot.derived(_paying_by_type)[reservation.instance_type][:3]:
        rows = matching.explain(pool, reservation, snapshot.subnets.values()).attributes
        if changes := " ".join(row.change for row in rows if row.change):
            yield Evidence(f"{pool.name} buys this type On-Demand. To use these slots: {changes}")


def _live_by_type(snapshot: Snapshot) -> dict[str | None, list[Pool]]:
    pools: dict[str | None, list[Pool]] = defaultdict(list)
    for pool in snapshot.pools:
        failing = (failed.instance_type for failed in shortfall_of(snapshot, pool).latest)
        for name in {*pool.instance_types, *failing} if pool.live else ():
            pools[name].append(pool)
    return pools


def _paying_by_type(snapshot: Snapshot) -> dict[str | None, list[Pool]]:
    pools: dict[str | None, list[Pool]] = defaultdict(list)
    for pool in snapshot.pools:
        for name in {instance.instance_type for instance in on_demand_instances(pool)}:
            pools[name].append(pool)
    return pools
