"""A pool must use reservations that have too few slots left for it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.aws_cli import aws
from capacity.analysis.costs import charged
from capacity.analysis.matching import PHYSICAL
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    ReservationMatches,
    has_capacity_errors,
    matches_of,
    missing_instances,
)
from capacity.analysis.shortfall import shortfall_of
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
from capacity.rules import fixes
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
    meaning="A pool that must use an active, matching reservation asks for more than is left "
    "after what other pools, instances and accounts hold.",
    evidence="Who holds the slots.",
    fix="Enlarge the reservation, free slots, or ask for fewer nodes.",
)
def reservation_exhausted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if unread := target_unread(snapshot, reservation_exhausted.id, pool):
        yield unread
        return
    if not all(launch.policy.required for launch in pool.launches) or not pool.buys_on_demand:
        yield RuledOut(reservation_exhausted.id, pool.name, "It may buy outside a reservation.")
        return
    active = [p for p in matches_of(snapshot, pool) if p.reservation.state == "active"]
    unsure = [p for p in active if not p.comparison.blockers and not p.serves]
    usable = list({p.reservation.id: p for p in active if p.usable}.values())
    unsure += (p for p in usable if pool.live and not p.agrees(*PHYSICAL) and p.reservation.free)
    unsure += (p for p in active if p.in_doubt and p.reservation.free and not usable)
    takes_open_only = not any(launch.policy.has_target for launch in pool.launches)
    if unsure:
        yield not_comparable(reservation_exhausted.id, unsure[0])
    elif usable and (finding := _too_few_slots(snapshot, pool, usable)):
        yield finding
    elif not usable and takes_open_only and has_capacity_errors(snapshot, pool):
        summary = "It may launch only into reservations, and no open one matches it."
        advice = "Create a matching reservation, or let the pool fall back to On-Demand."
        fix = fixes.show_template(snapshot, pool, advice)
        yield pool_finding(
            snapshot,
            pool,
            reservation_exhausted.id,
            summary,
            [],
            fix,
            explains=CausePriority.SYMPTOM,
        )
    elif pool.gap and (
        unread := lacking(snapshot, reservation_exhausted.id, pool.name, pool.attempts_from)
    ):
        yield unread
    else:
        yield RuledOut(
            reservation_exhausted.id, pool.name, "No matching reservation has too few slots for it."
        )


def _too_few_slots(
    snapshot: Snapshot, pool: Pool, usable: list[ReservationMatch]
) -> Finding | None:
    # ParallelCluster refuses a MaxCount above the reservation, though it asks for none yet.
    by_maximum = pool.traits.reserves_maximum and not pool.live
    wanted = pool.max_size if by_maximum else pool.requested
    if wanted is None or pool.on_demand_percent < 100:
        return None
    holders = snapshot.derived(ReservationMatches).holders

    def units(slots: dict[str, int]) -> int:
        return sum(
            slots[p.reservation.id] * (snapshot.units_of(pool, p.launch.instance_type) or 1)
            for p in usable
        )

    reservations = [match.reservation for match in usable]
    if pool.live:
        booting = sum(m.units for m in pool.members if m.booting)
        lacking_units = pool.gap - booting - units({r.id: r.free for r in reservations})
    else:  # The slots of the running pool of the same name are this file's to use.
        left = {r.id: r.available + holders[r.id][pool.name] for r in reservations}
        lacking_units = wanted - units(left)
    if lacking_units <= 0 or (not pool.live and not all(p.agrees(matching.TYPE) for p in usable)):
        return None
    first, launch = reservations[0], usable[0].launch
    more = snapshot.instances_for(pool, launch.instance_type, lacking_units)
    ids = listed(r.id for r in reservations)
    held = [_holders(snapshot, reservation) for reservation in reservations]
    others = [name for r in reservations for name in holders[r.id] if name != pool.name]
    shortfall = shortfall_of(snapshot, pool)
    finding = pool_finding(
        snapshot,
        pool,
        reservation_exhausted.id,
        f"It must use reservation {ids}, which is {counted(more, 'slot')} too small for it"
        + (f" while {listed(others)} holds slots." if others else "."),
        [*map(about, reservations), *(item for item in held if item)],
        _enlarge(snapshot, first, more, others),
        explains=CausePriority.SYMPTOM
        if has_capacity_errors(snapshot, pool) or not shortfall.latest
        else CausePriority.NOTHING,
        breaks_config=wanted > units({r.id: r.total for r in reservations}),
        setting="size",
    )
    if first.is_block and not first.shared and first.used > holders[first.id].total():
        note = Evidence("A freed slot of a Capacity Block returns only after several minutes.")
        finding = replace(
            finding, confidence=Confidence.POSSIBLE, evidence=(*finding.evidence, note)
        )
    elif shortfall.errors_of(ErrorType.RESERVATION_FULL):
        finding = replace(finding, confidence=Confidence.CONFIRMED)
    finding = replace(finding, shared_cause=f"{reservation_exhausted.id} {first.id}")
    return charged(snapshot, finding, first, missing_instances(snapshot, pool, launch))


def _holders(snapshot: Snapshot, reservation: Reservation) -> Evidence | None:
    by_pool, shares = snapshot.derived(ReservationMatches).holders[reservation.id], []
    for pool in snapshot.pools:
        if pool.live and by_pool[pool.name]:
            ids = (i.id for i in pool.instances if i.alive and i.reservation_id == reservation.id)
            which = "" if pool.traits.is_declared else f" ({listed(ids)})"
            shares.append(f"{pool.name} holds {by_pool[pool.name]}{which}")
    accounts = {key: n for key, n in reservation.used_by.items() if n and key != snapshot.account}
    shares += (f"account {account} holds {slots}" for account, slots in sorted(accounts.items()))
    if (unseen_slots := reservation.used - by_pool.total() - sum(accounts.values())) > 0:
        shares.append(f"other accounts, or instances that were not read, hold {unseen_slots}")
    return Evidence(f"Of {reservation.id}: {'; '.join(shares)}.") if shares else None


def _enlarge(snapshot: Snapshot, reservation: Reservation, more: int, others: list[str]) -> Fix:
    rest = (f"free slots from {listed(others)}, or " if others else "") + "ask for fewer nodes"
    if reservation.is_block:
        return Fix(f"A Capacity Block cannot grow. Buy another, or {rest}.")
    if reservation.shared or reservation.location:
        return Fix(f"Have {reservation.id} enlarged by {more}, or {rest}.")
    words = (
        "--capacity-reservation-id",
        reservation.id,
        "--instance-count",
        reservation.total + more,
    )
    return Fix(
        f"Enlarge {reservation.id} by {more}, which is billed at once, or {rest}.",
        aws(snapshot, "ec2", "modify-capacity-reservation", *words),
    )
