"""Rules that speak last, about what the others have left unexplained."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.engine import POOL_DATA, uncounted
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.reservation_matches import (
    ReservationMatches,
    matches_of,
    on_demand_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import Rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.commands import aws
from capacity.rules.evidence import about, counts, quotes
from capacity.wording import counted, listed

UNEXPLAINED = "unexplained-shortfall"
IDLE = "reservation-idle"
SETTLING_IN = timedelta(minutes=10)  # a reservation this new has hardly had time to be used


def unexplained(snapshot: Snapshot, answers: list[RuleResult]) -> Iterator[RuleResult]:
    by_subject: dict[str | None, list[RuleResult]] = defaultdict(list)
    for answer in answers:
        by_subject[answer.subject].append(answer)
    of_an_account = any(snapshot.reading(kind).status is not Status.ABSENT for kind in POOL_DATA)
    if of_an_account and (unread := lacking(snapshot, UNEXPLAINED, None, ResourceType.GROUPS)):
        yield unread
    for pool in snapshot.pools:
        if pool.live and pool.requested and pool.obtained is None:
            yield uncounted(snapshot, UNEXPLAINED, pool)
        elif shortfall_of(snapshot, pool).short and not any(
            isinstance(a, Finding) and a.severity is Severity.ERROR and not a.location
            for a in by_subject[pool.name]
        ):
            yield _no_known_cause(snapshot, pool, by_subject[pool.name] + by_subject[None])


def _no_known_cause(snapshot: Snapshot, pool: Pool, answers: list[RuleResult]) -> Finding:
    shortfall = shortfall_of(snapshot, pool)
    unchecked = [a.rule for a in answers if isinstance(a, NotChecked)]
    ruled_out = [a.rule for a in answers if isinstance(a, RuledOut) and a.rule not in unchecked]
    waiting = [member for member in pool.members if member.booting]
    advice = "Read AWS's words and the group's latest activities."
    if shortfall.errors_of(*VAGUE):
        summary = (
            "AWS reports a lack of capacity, and what lies behind it could not be established."
        )
        advice = "Supply what was not checked. With free reserved slots, open an AWS Support case."
    elif shortfall.latest:
        summary = "Launches fail with a message that no rule explains."
    elif waiting:
        summary = (
            f"{counted(len(waiting), 'instance')} stuck in {listed(m.state for m in waiting)}."
        )
        advice = "Check the group's lifecycle hooks, and whatever should complete them."
    elif snapshot.has(pool.attempts_from):
        summary = "The gap has lasted, and AWS has recorded no failed launch."
    else:
        summary = "Nodes are missing, and the scaling activities that would say why were not read."
    evidence = [counts(pool), *quotes(shortfall)]
    for label, rules in (("Ruled out", ruled_out), ("Not checked", unchecked)):
        if rules:
            evidence.append(Evidence(f"{label}: {listed(rules, 40)}."))
    return Finding(
        rule=UNEXPLAINED,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.POSSIBLE,
        summary=summary,
        evidence=tuple(evidence),
        fix=fixes.show_activities(snapshot, pool, advice),
        explains=CausePriority.SYMPTOM,
    )


def idle(snapshot: Snapshot, answers: list[RuleResult]) -> Iterator[RuleResult]:
    if not any(reservation.free for reservation in snapshot.reservations.values()):
        return
    if unread := lacking(snapshot, IDLE, None, ResourceType.GROUPS):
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
            yield NotChecked(IDLE, "a short pool's launch template was not read", reservation.id)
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
        rule=IDLE,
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


RULES = (
    Rule(
        UNEXPLAINED,
        priority=250,
        title="Unexplained shortfall",
        meaning="The pool is short, and no rule explains it. A vague capacity error ends here too "
        "while a placement or reservation rule could not be checked.",
        evidence="AWS's own words, what was ruled out, and what was not checked.",
        fix="Supply the missing data, and read the group's activities.",
        conclude=unexplained,
    ),
    Rule(
        IDLE,
        priority=240,
        title="Reserved slots idle",
        meaning="Slots that this account pays for are free, and nothing asks for them. Warning.",
        evidence="The slots, their cost, and pools that buy the same type On-Demand.",
        fix="Use them, give them back, or mark the reservation as standby.",
        conclude=idle,
        needs=(ResourceType.RESERVATIONS,),
    ),
)
