"""A pool must use reservations that have too few slots left for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.matching import PHYSICAL
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    MANY_ALIKE,
    ReservationMatch,
    ReservationMatches,
    has_capacity_errors,
    matches_of,
    missing_instances,
)
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.analysis.waiting import nodes_needed
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes, reservation_fixes
from capacity.rules.evidence import about
from capacity.rules.not_checked import not_comparable, target_unread
from capacity.rules.pool_findings import pool_finding
from capacity.wording import counted, listed


@pool_rule(
    "reservation-exhausted",
    priority=450,
    needs=(ResourceType.RESERVATIONS,),
    uses=LAUNCH_DATA,
    title="Reservation exhausted",
    meaning="The pool must launch into a reservation, and asks for more slots than other pools, "
    "instances and accounts have left free.",
    evidence="Who holds the slots.",
    fix="Enlarge the reservation, free slots, or ask for fewer nodes.",
)
def reservation_exhausted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule = reservation_exhausted.id
    if unread := target_unread(snapshot, rule, pool):
        yield unread
    elif pool.buys_on_demand and all(launch.policy.required for launch in pool.launches):
        yield _check_slots(snapshot, pool)
    else:
        yield RuledOut(rule, pool.name, "The pool may launch outside a reservation.")


def _check_slots(snapshot: Snapshot, pool: Pool) -> RuleResult:
    rule = reservation_exhausted.id
    active = [m for m in matches_of(snapshot, pool) if m.reservation.state == "active"]
    usable = list({m.reservation.id: m for m in active if m.usable}.values())
    if unsure := _not_fully_compared(active, usable):
        return not_comparable(rule, unsure[0])
    finding = _too_few_slots(snapshot, pool, usable) if usable else _none_open(snapshot, pool)
    if finding:
        return finding
    if pool.gap and (unread := lacking(snapshot, rule, pool.name, pool.attempts_from)):
        return unread
    return RuledOut(rule, pool.name, "No matching reservation is too small for the pool.")


def _not_fully_compared(
    active: list[ReservationMatch], usable: list[ReservationMatch]
) -> list[ReservationMatch]:
    return [
        *(m for m in active if not m.blockers and not m.serves),
        *(m for m in usable if m.pool.live and not m.agrees(*PHYSICAL) and m.reservation.free),
        *(m for m in active if m.in_doubt and m.reservation.free and not usable),
    ]


def _none_open(snapshot: Snapshot, pool: Pool) -> Finding | None:
    has_target = any(launch.policy.has_target for launch in pool.launches)
    if has_target or not has_capacity_errors(snapshot, pool):
        return None
    summary = (
        "The pool may launch only into reservations, and no open reservation matches its launches."
    )
    advice = "Create a matching reservation, or let the pool fall back to On-Demand."
    fix = fixes.show_template(snapshot, pool, advice)
    return pool_finding(
        snapshot, pool, reservation_exhausted.id, summary, [], fix, explains=CausePriority.SYMPTOM
    )


def _wanted(pool: Pool) -> int | None:
    # ParallelCluster refuses a MaxCount above the reservation, though it asks for none yet.
    return pool.max_size if pool.traits.reserves_maximum and not pool.live else pool.requested


def _units(
    snapshot: Snapshot, usable: list[ReservationMatch], slots: Callable[[Reservation], int]
) -> int:
    return sum(
        slots(m.reservation) * (snapshot.units_of(m.pool, m.launch.instance_type) or 1)
        for m in usable
    )


def _units_lacking(snapshot: Snapshot, pool: Pool, usable: list[ReservationMatch]) -> int:
    wanted = _wanted(pool)
    shortfall = shortfall_of(snapshot, pool)
    if shortfall.waiting and usable[0].launch.policy.by_selector:
        # Karpenter knows that the slots are taken, so it asks for no node and reports no failure.
        missing = max(pool.gap, nodes_needed(shortfall.waiting))
        return missing - _units(snapshot, usable, lambda r: r.free)
    if wanted is None or pool.on_demand_percent < 100 or shortfall.draining:
        return 0
    if pool.live:
        booting = sum(member.units for member in pool.members if member.booting)
        return missing_units(snapshot, pool) - booting - _units(snapshot, usable, lambda r: r.free)
    if not all(match.agrees(matching.TYPE) for match in usable):
        return 0
    # A config file may also use the slots that the running pool of the same name holds.
    holders = snapshot.derived(ReservationMatches).holders
    return wanted - _units(snapshot, usable, lambda r: r.available + holders[r.id][pool.name])


def _too_few_slots(
    snapshot: Snapshot, pool: Pool, usable: list[ReservationMatch]
) -> Finding | None:
    units = _units_lacking(snapshot, pool, usable)
    if units <= 0:
        return None
    reservations, launch = [match.reservation for match in usable], usable[0].launch
    first, more = reservations[0], snapshot.instances_for(pool, launch.instance_type, units)
    holders = snapshot.derived(ReservationMatches).holders
    others = [name for r in reservations for name in holders[r.id] if name != pool.name]
    is_cause = has_capacity_errors(snapshot, pool) or not shortfall_of(snapshot, pool).latest
    shown = reservations[:MANY_ALIKE]
    finding = pool_finding(
        snapshot,
        pool,
        reservation_exhausted.id,
        f"The pool must use reservation {listed(r.id for r in reservations)}, and needs "
        f"{counted(more, 'more slot')} there"
        + (f". Slots are also in use by {listed(others)}." if others else "."),
        [*map(about, shown), *filter(None, (_holders(snapshot, r) for r in shown))],
        _enlarge(first, more, others),
        explains=CausePriority.SYMPTOM if is_cause else CausePriority.NOTHING,
        breaks_config=(_wanted(pool) or 0) > _units(snapshot, usable, lambda r: r.total),
        setting="size",
    )
    finding = _with_confidence(snapshot, pool, first, finding)
    finding = replace(finding, shared_cause=f"{reservation_exhausted.id} {first.id}")
    return charged(snapshot, finding, first, missing_instances(snapshot, pool, launch))


def _with_confidence(
    snapshot: Snapshot, pool: Pool, reservation: Reservation, finding: Finding
) -> Finding:
    held = snapshot.derived(ReservationMatches).holders[reservation.id].total()
    if reservation.is_block and not reservation.shared and reservation.used > held:
        note = Evidence(
            f"A freed slot of a {reservation.noun} takes several minutes to become available again."
        )
        return replace(finding, confidence=Confidence.POSSIBLE, evidence=(*finding.evidence, note))
    if shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_FULL):
        return replace(finding, confidence=Confidence.CONFIRMED)
    return finding


def _holders(snapshot: Snapshot, reservation: Reservation) -> Evidence | None:
    by_pool, shares = snapshot.derived(ReservationMatches).holders[reservation.id], []
    for name in by_pool:
        if pool := snapshot.derived(_live_by_name).get(name):
            ids = (i.id for i in pool.instances if i.alive and i.reservation_id == reservation.id)
            which = "" if pool.traits.is_declared else f" ({listed(ids)})"
            shares.append(f"{pool.name} holds {by_pool[pool.name]}{which}")
    accounts = {key: n for key, n in reservation.used_by.items() if n and key != snapshot.account}
    shares += (f"account {account} holds {slots}" for account, slots in sorted(accounts.items()))
    if (unseen_slots := reservation.used - by_pool.total() - sum(accounts.values())) > 0:
        shares.append(f"other accounts, or instances that were not read, hold {unseen_slots}")
    return Evidence(f"Slots in use in {reservation.id}: {'; '.join(shares)}.") if shares else None


def _live_by_name(snapshot: Snapshot) -> dict[str, Pool]:
    return {pool.name: pool for pool in snapshot.pools if pool.live}


def _enlarge(reservation: Reservation, more: int, others: list[str]) -> Fix:
    rest = (
        f"release the slots used by {listed(others)}, or " if others else ""
    ) + "ask for fewer nodes"
    return reservation_fixes.enlarge(reservation, more, rest)
