"""A launch and a reservation that were meant for each other, and differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.matching import PHYSICAL
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    ReservationMatches,
    has_capacity_errors,
    matches_of,
    missing_instances,
    on_demand_instances,
    undecided,
    unseen_failures,
    unseen_target,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Attribute,
    CausePriority,
    Evidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about, paying
from capacity.rules.pool_findings import pool_finding

MISMATCH = "reservation-mismatch"


def mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    pairs = [p for p in matches_of(snapshot, pool) if p.reservation.current]
    said = shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_MISMATCH)
    targeted = _nearest_to_each_target(pairs)
    unsure = [pair for pair in targeted if not pair.agrees(*PHYSICAL)]
    if wrong := next((pair for pair in targeted if pair.differs(*PHYSICAL)), None):
        yield _wrong_target(snapshot, wrong, pairs)
    elif stray := next(
        (pair for pair in pairs if pair.serves and _has_stray_zone(pair, pairs)), None
    ):
        yield _stray_zone(snapshot, stray)
    elif near := next((pair for pair in pairs if _just_misses(snapshot, pair)), None):
        yield _near_miss(snapshot, near)
    elif said:
        summary = "AWS says that the launch and its reservation differ."
        fix = fixes.show_template(snapshot, pool, "Correct the attribute that AWS names.")
        yield pool_finding(snapshot, pool, MISMATCH, summary, [], fix, said=said)
    elif unsure := unsure or [pair for pair in pairs if _may_just_miss(pair)]:
        yield undecided(MISMATCH, unsure[0])
    else:
        reason = "No reservation that it should use differs in type, zone, platform or tenancy."
        yield (
            unseen_target(snapshot, MISMATCH, pool)
            or unseen_failures(snapshot, MISMATCH, pool)
            or RuledOut(MISMATCH, pool.name, reason)
        )


def _nearest_to_each_target(pairs: list[ReservationMatch]) -> list[ReservationMatch]:
    """Listed types share one template, and it is enough that one of them suits the target."""
    nearest: dict[str, ReservationMatch] = {}
    for pair in sorted(pairs, key=lambda p: (p.differs(matching.TYPE), len(p.comparison.blockers))):
        if pair.by_id:
            nearest.setdefault(pair.reservation.id, pair)
    return list(nearest.values())


def _has_stray_zone(pair: ReservationMatch, pairs: list[ReservationMatch]) -> bool:
    """Whether some subnet leaves every launch with neither a reservation nor a fallback."""
    if pair.comparison.row(matching.ZONE).verdict != "risk":
        return False
    if not all(launch.policy.required for launch in pair.pool.launches):
        return False
    return any(
        all(matching.same_zone(place, p.reservation.place) is False for p in pairs if p.serves)
        for place in pair.pool.places
    )


def _just_misses(snapshot: Snapshot, pair: ReservationMatch) -> bool:
    reservation = pair.reservation
    return bool(
        pair.differs(matching.PLATFORM, matching.TENANCY)
        and pair.differs_only_in(matching.PLATFORM, matching.TENANCY)
        and pair.agrees(matching.TYPE, matching.ZONE, matching.PREFERENCE)
        and not reservation.standby
        and snapshot.derived(ReservationMatches).spare(reservation, pair.pool)
        and (_paying_in_zone(pair) or has_capacity_errors(snapshot, pair.pool))
    )


def _may_just_miss(pair: ReservationMatch) -> bool:
    return bool(
        pair.reservation.free
        and not pair.comparison.blockers
        and not pair.agrees(*PHYSICAL)
        and (pair.pool.gap or on_demand_instances(pair.pool))
    )


def _paying_in_zone(pair: ReservationMatch) -> int:
    return sum(
        i.instance_type == pair.launch.instance_type
        for i in pair.in_zone(on_demand_instances(pair.pool))
    )


def _wrong_target(
    snapshot: Snapshot, pair: ReservationMatch, pairs: list[ReservationMatch]
) -> Finding:
    pool = pair.pool
    rows = [row for row in pair.explained(snapshot).blockers if row.name in PHYSICAL]
    stops = pair.launch.policy.required and not any(p.by_id and p.usable for p in pairs)
    vague = (
        CausePriority.CIRCUMSTANCE if has_capacity_errors(snapshot, pool) else CausePriority.NOTHING
    )
    summary = f"It targets reservation {pair.reservation.id}, which differs in {_both(rows)}."
    return _finding(snapshot, pair, summary, rows, CausePriority.CONTRADICTION if stops else vague)


def _stray_zone(snapshot: Snapshot, pair: ReservationMatch) -> Finding:
    row = pair.explained(snapshot).row(matching.ZONE)
    summary = (
        f"It must use reservation {pair.reservation.id} in {row.reserved}, and also has subnets "
        f"in other zones, where every launch fails: {row.wanted}."
    )
    # With no slot free, the right zone would not help either.
    claim = CausePriority.CIRCUMSTANCE if pair.reservation.free else CausePriority.NOTHING
    return _finding(snapshot, pair, summary, [row], claim)


def _near_miss(snapshot: Snapshot, pair: ReservationMatch) -> Finding:
    rows = pair.comparison.blockers
    summary = (
        f"It cannot use the idle reservation {pair.reservation.id}, which differs in {_both(rows)}."
    )
    claim = (
        CausePriority.CIRCUMSTANCE
        if has_capacity_errors(snapshot, pair.pool)
        else CausePriority.NOTHING
    )
    return _finding(snapshot, pair, summary, rows, claim, fixes.standby_hint(pair.reservation))


def _both(rows: list[Attribute]) -> str:
    return " and ".join(
        f"{row.name.lower()} (launch: {row.wanted}; reservation: {row.reserved})" for row in rows
    )


def _finding(
    snapshot: Snapshot,
    pair: ReservationMatch,
    summary: str,
    rows: list[Attribute],
    claim: CausePriority,
    hint: str = "",
) -> Finding:
    pool, reservation = pair.pool, pair.reservation
    evidence: list[Evidence] = [
        about(reservation),
        *([paying(on_demand_instances(pool))] if on_demand_instances(pool) else []),
    ]
    finding = pool_finding(
        snapshot,
        pool,
        MISMATCH,
        summary,
        evidence,
        _fix(snapshot, pair, rows, hint),
        said=shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_MISMATCH),
        explains=claim,
        setting={matching.ZONE: "places", matching.TYPE: "types"}.get(rows[0].name, "reservation"),
    )
    finding = replace(finding, severity=Severity.ERROR, comparison=pair.explained(snapshot))
    kept_out = len(on_demand_instances(pool)) + missing_instances(snapshot, pool, pair.launch)
    return charged(snapshot, finding, reservation, kept_out)


def _fix(snapshot: Snapshot, pair: ReservationMatch, rows: list[Attribute], hint: str) -> Fix:
    pool, reservation = pair.pool, pair.reservation
    summary = " ".join(
        [*(row.change for row in rows), "Or reserve what the pool launches.", hint]
    ).strip()
    if rows[0].name == matching.TYPE and reservation.instance_type and len(rows) == 1:
        return fixes.set_types(snapshot, pool, [reservation.instance_type], summary)
    if rows[0].name == matching.ZONE:
        subnet = matching.subnet_in_zone(reservation, pool.places, snapshot.subnets.values())
        return fixes.set_subnets(snapshot, pool, [subnet] if subnet else [], summary)
    return fixes.show_template(snapshot, pool, summary)


RULES = (
    Rule(
        MISMATCH,
        priority=520,
        title="Launch and reservation differ",
        meaning="The pool targets a reservation that differs in type, platform, tenancy, or "
        "the zone "
        "id of a subnet in which it cannot fall back. Or it buys On-Demand beside an idle open "
        "reservation of its type and zone, and only platform or tenancy differs. Error.",
        evidence="The attribute, with both values.",
        fix="Change the launch, or reserve what it launches. For a zone, a subnet in the right "
        "one.",
        check_pool=mismatch,
        needs=(ResourceType.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
)
