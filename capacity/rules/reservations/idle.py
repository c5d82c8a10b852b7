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
from capacity.core.resources import Reservation
from capacity.core.rule import concluding_rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import about
from capacity.wording import counted

SETTLING_IN = timedelta(minutes=10)  # a reservation this new has hardly had time to be used


@concluding_rule(
    "reservation-idle",
    priority=240,
    needs=(ResourceType.RESERVATIONS,),
    title="Reserved slots idle",
    meaning="Slots that this account pays for are free, and nothing asks for them. Warning.",
    evidence="The slots, their cost, and pools that buy the same type On-Demand.",
    fix="Use them, give them back, or mark the reservation as standby.",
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
            reason = "a short pool's launch template was not read"
            yield NotChecked(reservation_idle.id, reason, reservation.id)
        else:
            yield charged(snapshot, _nobody_asks(snapshot, reservation, slots), reservation, slots)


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


def _nobody_asks(snapshot: Snapshot, reservation: Reservation, slots: int) -> Finding:
    hints = []
    for pool in snapshot.derived(_paying_by_type)[reservation.instance_type][:3]:
        rows = matching.explain(pool, reservation, snapshot.subnets.values()).attributes
        if changes := [row.change for row in rows if row.change]:
            text = f"{pool.name} buys this type On-Demand. To use these slots: {' '.join(changes)}"
            hints.append(Evidence(text))
    # Giving scarce slots back may not be undoable, so that is no command to copy in haste.
    tag = ("--resources", reservation.id, "--tags", "Key=nodegap:standby,Value=true")
    give_back = "" if reservation.is_block or reservation.shared else ", or shrink or cancel it"
    fix = Fix(
        f"Point a pool at it{give_back}. If it is idle on purpose, mark it as standby.",
        aws(snapshot, "ec2", "create-tags", *tag),
    )
    return Finding(
        rule=reservation_idle.id,
        subject=reservation.id,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"{slots} of "
        f"{counted(reservation.total, f'reserved {reservation.instance_type} slot')} "
        f"in {reservation.place.zone_label} idle, and no pool asks for them.",
        evidence=(about(reservation), *hints),
        fix=fix,
    )


def _paying_by_type(snapshot: Snapshot) -> dict[str | None, list[Pool]]:
    pools: dict[str | None, list[Pool]] = defaultdict(list)
    for pool in snapshot.pools:
        for name in {instance.instance_type for instance in on_demand_instances(pool)}:
            pools[name].append(pool)
    return pools
