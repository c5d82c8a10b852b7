"""A launch and a reservation that were meant for each other, and differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.core import matching
from capacity.core.costs import charged
from capacity.core.coverage import Data
from capacity.core.failures import Kind
from capacity.core.findings import (
    Answer,
    Attribute,
    Evidence,
    Explains,
    Finding,
    Fix,
    RuledOut,
    Severity,
)
from capacity.core.matching import PHYSICAL
from capacity.core.pools import Pool
from capacity.core.rule import Rule
from capacity.core.shortfall import shortfall_of
from capacity.core.snapshot import Snapshot
from capacity.rules.aws import fixes
from capacity.rules.aws.evidence import about, paying
from capacity.rules.aws.pairs import (
    LAUNCH_DATA,
    Pair,
    Pairs,
    missing_instances,
    pairs_of,
    payers,
    starved,
    undecided,
    unseen_failures,
    unseen_target,
)
from capacity.rules.aws.verdicts import fault

MISMATCH = "reservation-mismatch"


def mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    pairs = [p for p in pairs_of(snapshot, pool) if p.reservation.current]
    said = shortfall_of(snapshot, pool).said(Kind.RESERVATION_MISMATCH)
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
        yield fault(snapshot, pool, MISMATCH, summary, [], fix, said=said)
    elif unsure := unsure or [pair for pair in pairs if _may_just_miss(pair)]:
        yield undecided(MISMATCH, unsure[0])
    else:
        reason = "No reservation that it should use differs in type, zone, platform or tenancy."
        yield (
            unseen_target(snapshot, MISMATCH, pool)
            or unseen_failures(snapshot, MISMATCH, pool)
            or RuledOut(MISMATCH, pool.name, reason)
        )


def _nearest_to_each_target(pairs: list[Pair]) -> list[Pair]:
    """Listed types share one template, and it is enough that one of them suits the target."""
    nearest: dict[str, Pair] = {}
    for pair in sorted(pairs, key=lambda p: (p.differs(matching.TYPE), len(p.comparison.blockers))):
        if pair.by_id:
            nearest.setdefault(pair.reservation.id, pair)
    return list(nearest.values())


def _has_stray_zone(pair: Pair, pairs: list[Pair]) -> bool:
    """Whether some subnet leaves every launch with neither a reservation nor a fallback."""
    if pair.comparison.row(matching.ZONE).verdict != "risk":
        return False
    if not all(launch.policy.required for launch in pair.pool.launches):
        return False
    return any(
        all(matching.same_zone(place, p.reservation.place) is False for p in pairs if p.serves)
        for place in pair.pool.places
    )


def _just_misses(snapshot: Snapshot, pair: Pair) -> bool:
    reservation = pair.reservation
    return bool(
        pair.differs(matching.PLATFORM, matching.TENANCY)
        and pair.differs_only_in(matching.PLATFORM, matching.TENANCY)
        and pair.agrees(matching.TYPE, matching.ZONE, matching.PREFERENCE)
        and not reservation.standby
        and snapshot.derived(Pairs).spare(reservation, pair.pool)
        and (_paying_in_zone(pair) or starved(snapshot, pair.pool))
    )


def _may_just_miss(pair: Pair) -> bool:
    return bool(
        pair.reservation.free
        and not pair.comparison.blockers
        and not pair.agrees(*PHYSICAL)
        and (pair.pool.gap or payers(pair.pool))
    )


def _paying_in_zone(pair: Pair) -> int:
    return sum(
        i.instance_type == pair.launch.instance_type for i in pair.in_zone(payers(pair.pool))
    )


def _wrong_target(snapshot: Snapshot, pair: Pair, pairs: list[Pair]) -> Finding:
    pool = pair.pool
    rows = [row for row in pair.explained(snapshot).blockers if row.name in PHYSICAL]
    stops = pair.launch.policy.required and not any(p.by_id and p.usable for p in pairs)
    vague = Explains.CIRCUMSTANCE if starved(snapshot, pool) else Explains.NOTHING
    summary = f"It targets reservation {pair.reservation.id}, which differs in {_both(rows)}."
    return _finding(snapshot, pair, summary, rows, Explains.CONTRADICTION if stops else vague)


def _stray_zone(snapshot: Snapshot, pair: Pair) -> Finding:
    row = pair.explained(snapshot).row(matching.ZONE)
    summary = (
        f"It must use reservation {pair.reservation.id} in {row.reserved}, and also has subnets "
        f"in other zones, where every launch fails: {row.wanted}."
    )
    # With no slot free, the right zone would not help either.
    claim = Explains.CIRCUMSTANCE if pair.reservation.free else Explains.NOTHING
    return _finding(snapshot, pair, summary, [row], claim)


def _near_miss(snapshot: Snapshot, pair: Pair) -> Finding:
    rows = pair.comparison.blockers
    summary = (
        f"It cannot use the idle reservation {pair.reservation.id}, which differs in {_both(rows)}."
    )
    claim = Explains.CIRCUMSTANCE if starved(snapshot, pair.pool) else Explains.NOTHING
    return _finding(snapshot, pair, summary, rows, claim, fixes.standby_hint(pair.reservation))


def _both(rows: list[Attribute]) -> str:
    return " and ".join(
        f"{row.name.lower()} (launch: {row.wanted}; reservation: {row.reserved})" for row in rows
    )


def _finding(
    snapshot: Snapshot,
    pair: Pair,
    summary: str,
    rows: list[Attribute],
    claim: Explains,
    hint: str = "",
) -> Finding:
    pool, reservation = pair.pool, pair.reservation
    evidence: list[Evidence] = [
        about(reservation),
        *([paying(payers(pool))] if payers(pool) else []),
    ]
    finding = fault(
        snapshot,
        pool,
        MISMATCH,
        summary,
        evidence,
        _fix(snapshot, pair, rows, hint),
        said=shortfall_of(snapshot, pool).said(Kind.RESERVATION_MISMATCH),
        explains=claim,
        setting={matching.ZONE: "places", matching.TYPE: "types"}.get(rows[0].name, "reservation"),
    )
    finding = replace(finding, severity=Severity.ERROR, comparison=pair.explained(snapshot))
    kept_out = len(payers(pool)) + missing_instances(snapshot, pool, pair.launch)
    return charged(snapshot, finding, reservation, kept_out)


def _fix(snapshot: Snapshot, pair: Pair, rows: list[Attribute], hint: str) -> Fix:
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
        title="Launch and reservation differ",
        meaning="The pool targets a reservation that differs in type, platform, tenancy, or "
        "the zone "
        "id of a subnet in which it cannot fall back. Or it buys On-Demand beside an idle open "
        "reservation of its type and zone, and only platform or tenancy differs. Error.",
        evidence="The attribute, with both values.",
        fix="Change the launch, or reserve what it launches. For a zone, a subnet in the right "
        "one.",
        check_pool=mismatch,
        needs=(Data.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
)
