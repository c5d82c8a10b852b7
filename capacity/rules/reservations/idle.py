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
def reservation_idle(snapshot: Snapshot, answers: list[RuleResult]) -> Iterator[RuleResult]:
    if not any(reservation.free for reservation in snapshot.reservations.values()):
        return
    if unread := lacking(snapshot, reservation_idle.id, None, ResourceType.GROUPS):
        yield unread  # a group that we cannot see may be asking for the slots
        return
    accounted: Counter[str | None] = Counter()
    for answer in answers:
        if isinstance(answer, Finding) and answer.idle_slots:
            # Its evidence gives the cost of all the idle slots, so a second finding adds nothing.
            accounted[answer.reservation_id] += snapshot.reservations[
                answer.reservation_id or ""
            ].free
    for pool in snapshot.pools:
        if not pool.live:  # a config file that is about to use the slots asks for them
            meant = {p.reservation.id for p in matches_of(snapshot, pool) if p.serves}
            accounted.update(dict.fromkeys(meant, max(pool.requested or 0, pool.max_size or 0)))
    unseen_demand = {
        launch.instance_type
        for pool in snapshot.pools
        if pool.gap and not all(launch.settings_known for launch in pool.launches)
        for launch in pool.launches
    }
    for reservation in snapshot.reservations.values():
        if reservation.standby or not reservation.billed_to_us or not reservation.free:
            continue
        if reservation.starts_at and snapshot.at - reservation.starts_at < SETTLING_IN:
            continue
        spare = snapshot.derived(ReservationMatches).spare(reservation)
        slots = min(spare, reservation.free - accounted[reservation.id])
        if slots > 0 and {None, reservation.instance_type} & unseen_demand:
            yield NotChecked(
                reservation_idle.id, "a short pool's launch template was not read", reservation.id
            )
        elif slots > 0:
            yield charged(snapshot, _nobody_asks(snapshot, reservation, slots), reservation, slots)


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
