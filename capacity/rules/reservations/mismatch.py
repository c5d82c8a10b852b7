"""A launch that differs from the reservation that it should use."""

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
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about, paying
from capacity.rules.not_checked import failures_unread, not_comparable, target_unread
from capacity.rules.pool_findings import cause_priority, pool_finding


@pool_rule(
    "reservation-mismatch",
    priority=520,
    needs=(ResourceType.RESERVATIONS,),
    uses=LAUNCH_DATA,
    title="Launch and reservation differ",
    meaning="The pool targets a reservation that has a different instance type, platform or "
    "tenancy. Or the pool must use the reservation, and has a subnet with a different zone id. Or "
    "the pool pays On-Demand while an open reservation of its type and zone is idle, and only the "
    "platform or tenancy differs. Error.",
    evidence="The attribute, with both values.",
    fix="Change the launch to match, or reserve what the pool launches. If the zone differs, use "
    "a subnet in the reservation's zone.",
)
def reservation_mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule = reservation_mismatch.id
    matches = [match for match in matches_of(snapshot, pool) if match.reservation.current]
    if finding := _difference(snapshot, matches):
        yield finding
    elif errors := shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_MISMATCH):
        summary = "AWS says that the launch does not match its reservation."
        fix = fixes.show_template(snapshot, pool, "Correct the attribute that AWS names.")
        yield pool_finding(snapshot, pool, rule, summary, [], fix, errors=errors)
    elif unsure := _not_fully_compared(matches):
        yield not_comparable(rule, unsure[0])
    else:
        reason = (
            "No reservation that the pool should use differs in type, zone, platform or tenancy."
        )
        yield (
            target_unread(snapshot, rule, pool)
            or failures_unread(snapshot, rule, pool)
            or RuledOut(rule, pool.name, reason)
        )


def _difference(snapshot: Snapshot, matches: list[ReservationMatch]) -> Finding | None:
    for match in _nearest_to_each_target(matches):
        if match.differs(*PHYSICAL):
            return _wrong_target(snapshot, match, matches)
    for match in matches:
        if match.serves and _has_unreserved_zone(match, matches):
            return _unreserved_zone(snapshot, match)
    for match in matches:
        if _only_platform_or_tenancy_differs(snapshot, match):
            return _wrong_platform_or_tenancy(snapshot, match)
    return None


def _not_fully_compared(matches: list[ReservationMatch]) -> list[ReservationMatch]:
    targets = [match for match in _nearest_to_each_target(matches) if not match.agrees(*PHYSICAL)]
    return targets or [match for match in matches if _may_differ(match)]


def _nearest_to_each_target(matches: list[ReservationMatch]) -> list[ReservationMatch]:
    """Listed types share one template, and it is enough that one of them suits the target."""
    nearest: dict[str, ReservationMatch] = {}
    targets = (match for match in matches if match.by_id)
    for match in sorted(targets, key=lambda m: (m.differs(matching.TYPE), len(m.blockers))):
        nearest.setdefault(match.reservation.id, match)
    return list(nearest.values())


def _has_unreserved_zone(match: ReservationMatch, matches: list[ReservationMatch]) -> bool:
    """Whether some subnet leaves every launch with neither a reservation nor a fallback."""
    if match.verdict(matching.ZONE) != "risk":
        return False
    if not all(launch.policy.required for launch in match.pool.launches):
        return False
    return any(
        all(
            matching.same_zone(place, other.reservation.place) is False
            for other in matches
            if other.serves
        )
        for place in match.pool.places
    )


def _only_platform_or_tenancy_differs(snapshot: Snapshot, match: ReservationMatch) -> bool:
    reservation = match.reservation
    return bool(
        match.differs(matching.PLATFORM, matching.TENANCY)
        and match.differs_only_in(matching.PLATFORM, matching.TENANCY)
        and match.agrees(matching.TYPE, matching.ZONE, matching.PREFERENCE)
        and not reservation.standby
        and snapshot.derived(ReservationMatches).spare(reservation, match.pool)
        and (_on_demand_in_zone(match) or has_capacity_errors(snapshot, match.pool))
    )


def _may_differ(match: ReservationMatch) -> bool:
    return bool(
        match.reservation.free
        and not match.blockers
        and not match.agrees(*PHYSICAL)
        and (match.pool.gap or on_demand_instances(match.pool))
    )


def _on_demand_in_zone(match: ReservationMatch) -> int:
    return sum(
        i.instance_type == match.launch.instance_type
        for i in match.in_zone(on_demand_instances(match.pool))
    )


def _wrong_target(
    snapshot: Snapshot, match: ReservationMatch, matches: list[ReservationMatch]
) -> Finding:
    rows = [row for row in match.explained(snapshot).blockers if row.name in PHYSICAL]
    stops = match.launch.policy.required and not any(
        other.by_id and other.usable for other in matches
    )
    summary = (
        f"The pool targets reservation {match.reservation.id}, which does not match the pool in "
        f"{_differences(rows)}."
    )
    explains = cause_priority(snapshot, match.pool, stops=stops)
    return _finding(snapshot, match, summary, rows, explains)


def _unreserved_zone(snapshot: Snapshot, match: ReservationMatch) -> Finding:
    row = match.explained(snapshot).row(matching.ZONE)
    summary = (
        f"The pool must use reservation {match.reservation.id} in {row.reserved}, and also has "
        f"subnets in other zones, where every launch fails: {row.wanted}."
    )
    # With no slot free, the right zone would not help either.
    explains = CausePriority.CIRCUMSTANCE if match.reservation.free else CausePriority.NOTHING
    return _finding(snapshot, match, summary, [row], explains)


def _wrong_platform_or_tenancy(snapshot: Snapshot, match: ReservationMatch) -> Finding:
    rows, idle = match.comparison.blockers, match.reservation
    summary = (
        f"The pool cannot use the idle reservation {idle.id}, which does not match the pool in "
        f"{_differences(rows)}."
    )
    explains = cause_priority(snapshot, match.pool)
    return _finding(snapshot, match, summary, rows, explains, fixes.standby_hint(idle))


def _differences(rows: list[Attribute]) -> str:
    return " and ".join(
        f"{row.name.lower()} (launch: {row.wanted}; reservation: {row.reserved})" for row in rows
    )


def _finding(
    snapshot: Snapshot,
    match: ReservationMatch,
    summary: str,
    rows: list[Attribute],
    explains: CausePriority,
    hint: str = "",
) -> Finding:
    pool, reservation = match.pool, match.reservation
    evidence: list[Evidence] = [
        about(reservation),
        *([paying(on_demand_instances(pool))] if on_demand_instances(pool) else []),
    ]
    finding = pool_finding(
        snapshot,
        pool,
        reservation_mismatch.id,
        summary,
        evidence,
        _fix(snapshot, match, rows, hint),
        errors=shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_MISMATCH),
        explains=explains,
        setting={matching.ZONE: "places", matching.TYPE: "types"}.get(rows[0].name, "reservation"),
    )
    finding = replace(finding, severity=Severity.ERROR, comparison=match.explained(snapshot))
    unreserved = len(on_demand_instances(pool)) + missing_instances(snapshot, pool, match.launch)
    return charged(snapshot, finding, reservation, unreserved)


def _fix(snapshot: Snapshot, match: ReservationMatch, rows: list[Attribute], hint: str) -> Fix:
    pool, reservation = match.pool, match.reservation
    summary = " ".join(
        [*(row.change for row in rows), "Or create a reservation that matches the pool.", hint]
    ).strip()
    settings: dict[str, tuple[str | None]] = {}
    for row in rows:
        if row.name == matching.TYPE:
            settings["instance_types"] = (reservation.instance_type,)
        elif row.name == matching.ZONE:
            subnets = snapshot.subnets.values()
            settings["subnets"] = (matching.subnet_in_zone(reservation, pool.places, subnets),)
        else:
            return fixes.show_template(snapshot, pool, summary)
    if (None,) in settings.values():
        return Fix(summary, tool=pool.tool, replaces_nodes=pool.has_nodes)
    return fixes.change_pool(pool, summary, **settings)
