"""A pool counts on a reservation that cannot give it what it asks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.core import matching
from capacity.core.costs import charged
from capacity.core.coverage import Data
from capacity.core.failures import Kind
from capacity.core.findings import Answer, Confidence, Evidence, Explains, Finding, Fix, RuledOut
from capacity.core.pools import Launch, Pool
from capacity.core.resources import Reservation
from capacity.core.rule import Rule
from capacity.core.shortfall import shortfall_of
from capacity.core.snapshot import Snapshot
from capacity.core.wording import counted, listed, utc
from capacity.rules.aws import fixes
from capacity.rules.aws.commands import aws
from capacity.rules.aws.evidence import about, setting
from capacity.rules.aws.pairs import (
    LAUNCH_DATA,
    PHYSICAL,
    Pair,
    Pairs,
    missing_instances,
    pairs_of,
    starved,
    undecided,
    unseen_target,
)
from capacity.rules.aws.verdicts import fault

INACTIVE = "reservation-inactive"
MARKET_TYPE = "capacity-block-market-type"
EXHAUSTED = "reservation-exhausted"


def inactive(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    if unread := unseen_target(snapshot, INACTIVE, pool):
        yield unread
        return
    targets = {
        target: launch
        for launch in pool.launches
        for target in launch.policy.reservation_ids
        if not launch.policy.opted_out
    }
    dead = [target for target in targets if _gives_nothing(snapshot.reservations.get(target))]
    if not dead:
        reason = "Its reservation has not ended." if targets else "It targets no reservation."
        yield RuledOut(INACTIVE, pool.name, reason)
        return
    launch, reservation = targets[dead[0]], snapshot.reservations.get(dead[0])
    stops = all(x.policy.required and {*x.policy.reservation_ids} <= {*dead} for x in pool.launches)
    state = reservation.state if reservation else "no longer listed"
    outcome = "its launches fail" if launch.policy.required else "it buys On-Demand instead"
    evidence = [setting(pool, "reservation", f"It targets {listed(dead)}.")]
    if reservation:
        evidence.append(about(reservation))
        if reservation.ends_at and reservation.ends_at <= snapshot.at:
            evidence.append(Evidence(f"It ended at {utc(reservation.ends_at)}."))
    else:
        evidence.append(Evidence(f"The account's reservations do not include {dead[0]}."))
    finding = fault(
        snapshot,
        pool,
        INACTIVE,
        f"It targets reservation {dead[0]}, which is {state}, so {outcome}.",
        evidence,
        _replacement(snapshot, pool, launch),
        said=shortfall_of(snapshot, pool).said(Kind.RESERVATION_GONE),
        explains=_claim(snapshot, pool, stops),
        breaks_config=stops,
        setting="reservation",
    )
    yield replace(finding, reservation_id=dead[0])


def _claim(snapshot: Snapshot, pool: Pool, stops: bool) -> Explains:
    if stops:
        return Explains.CONTRADICTION
    return Explains.CIRCUMSTANCE if starved(snapshot, pool) else Explains.NOTHING


def _gives_nothing(reservation: Reservation | None) -> bool:
    if reservation is None or reservation.state == "delayed":
        return True
    ended = {"expired", "cancelled", "cancelling", "failed", "unsupported", "unavailable"}
    return reservation.state in ended or reservation.state.startswith("payment-")


def _replacement(snapshot: Snapshot, pool: Pool, launch: Launch) -> Fix:
    for other in snapshot.reservations.values():
        available = other.free or (other.upcoming and other.state != "delayed")
        if available and other.instance_type == launch.instance_type:
            rows = matching.compare(pool.name, launch, pool.places, other).blockers
            if all(row.name in (matching.PREFERENCE, matching.MARKET) for row in rows):
                summary = f"Target {other.id} instead, which matches and is {other.state}."
                return fixes.target_reservation(snapshot, pool, launch, other, summary)
    summary = "Target a new reservation, or remove the target to buy On-Demand."
    return fixes.show_template(snapshot, pool, summary)


def market_type(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    said = shortfall_of(snapshot, pool).said(Kind.MARKET_TYPE)
    for launch in pool.launches:
        named = [snapshot.reservations.get(i) for i in launch.policy.reservation_ids]
        special = {"capacity-block", "interruptible-capacity-reservation"} & {*launch.markets}
        wrong = next((r for r in named if r and r.market not in launch.markets), None)
        if not launch.settings_known or launch.policy.opted_out:
            continue
        if wrong and (wrong.market != "on-demand" or special) and not _gives_nothing(wrong):
            kind = "the Capacity Block" if wrong.is_block else "reservation"
            summary = (
                f"It targets {kind} {wrong.id} with the market type {launch.market}, "
                f"and that takes {wrong.market}."
            )
            advice = f"Launch with the market type {wrong.market}."
            fix = fixes.set_market(snapshot, pool, launch, wrong.market, advice)
        elif special and not launch.policy.has_target and len(launch.markets) == 1:
            summary = f"Its market type is {launch.market}, and it targets no reservation."
            fix = fixes.show_template(snapshot, pool, "Target the reservation by its id.")
        else:
            continue
        evidence = [setting(pool, "market", f"Its market type is {launch.market}.")]
        finding = fault(
            snapshot,
            pool,
            MARKET_TYPE,
            summary,
            evidence + ([about(wrong)] if wrong else []),
            fix,
            said=said,
            explains=Explains.CONTRADICTION,
            breaks_config=True,
            setting="market",
        )
        if wrong:
            comparison = matching.compare(pool.name, launch, pool.places, wrong)
            finding = charged(snapshot, replace(finding, comparison=comparison), wrong, pool.gap)
        yield finding
        return
    if said:
        fix = fixes.show_template(snapshot, pool, "Make the market type suit the reservation.")
        yield fault(snapshot, pool, MARKET_TYPE, "AWS refuses its market type.", [], fix, said=said)
    else:
        reason = "Its market type suits what it targets."
        yield unseen_target(snapshot, MARKET_TYPE, pool) or RuledOut(MARKET_TYPE, pool.name, reason)


def exhausted(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    if unread := unseen_target(snapshot, EXHAUSTED, pool):
        yield unread
        return
    if not all(launch.policy.required for launch in pool.launches) or not pool.buys_on_demand:
        yield RuledOut(EXHAUSTED, pool.name, "It may buy outside a reservation.")
        return
    active = [p for p in pairs_of(snapshot, pool) if p.reservation.state == "active"]
    unsure = [p for p in active if not p.comparison.blockers and not p.serves]
    usable = list({p.reservation.id: p for p in active if p.usable}.values())
    unsure += (p for p in usable if pool.live and not p.agrees(*PHYSICAL) and p.reservation.free)
    takes_open_only = not any(launch.policy.has_target for launch in pool.launches)
    if unsure:
        yield undecided(EXHAUSTED, unsure[0])
    elif usable and (finding := _too_few_slots(snapshot, pool, usable)):
        yield finding
    elif not usable and takes_open_only and starved(snapshot, pool):
        summary = "It may launch only into reservations, and no open one matches it."
        advice = "Create a matching reservation, or let the pool fall back to On-Demand."
        fix = fixes.show_template(snapshot, pool, advice)
        yield fault(snapshot, pool, EXHAUSTED, summary, [], fix, explains=Explains.SYMPTOM)
    else:
        yield RuledOut(EXHAUSTED, pool.name, "No matching reservation has too few slots for it.")


def _too_few_slots(snapshot: Snapshot, pool: Pool, usable: list[Pair]) -> Finding | None:
    if pool.requested is None or pool.on_demand_percent < 100:
        return None
    holders = snapshot.derived(Pairs).holders

    def units(slots: dict[str, int]) -> int:
        return sum(
            slots[p.reservation.id] * (snapshot.units_of(pool, p.launch.instance_type) or 1)
            for p in usable
        )

    reservations = [pair.reservation for pair in usable]
    if pool.live:
        booting = sum(m.units for m in pool.members if m.state.startswith("Pending"))
        lacking_units = pool.gap - booting - units({r.id: r.free for r in reservations})
    else:  # The slots of the running pool of the same name are this file's to use.
        left = {r.id: r.available + holders[r.id][pool.name] for r in reservations}
        lacking_units = pool.requested - units(left)
    if lacking_units <= 0 or (not pool.live and not all(p.agrees(matching.TYPE) for p in usable)):
        return None
    first, launch = reservations[0], usable[0].launch
    more = -(-lacking_units // (snapshot.units_of(pool, launch.instance_type) or 1))
    ids = listed(r.id for r in reservations)
    held = [_holders(reservation, holders[reservation.id]) for reservation in reservations]
    others = [name for r in reservations for name in holders[r.id] if name != pool.name]
    shortfall = shortfall_of(snapshot, pool)
    finding = fault(
        snapshot,
        pool,
        EXHAUSTED,
        f"It must use reservation {ids}, which is {counted(more, 'slot')} too small for it"
        + (f" while {listed(others)} holds slots." if others else "."),
        [*map(about, reservations), *(item for item in held if item)],
        _enlarge(snapshot, first, more, others),
        explains=Explains.SYMPTOM
        if starved(snapshot, pool) or not shortfall.latest
        else Explains.NOTHING,
        breaks_config=pool.requested > units({r.id: r.total for r in reservations}),
        setting="size",
    )
    if shortfall.said(Kind.RESERVATION_FULL):
        finding = replace(finding, confidence=Confidence.CONFIRMED)
    finding = replace(finding, shared_cause=f"{EXHAUSTED} {first.id}")
    return charged(snapshot, finding, first, missing_instances(snapshot, pool, launch))


def _holders(reservation: Reservation, by_pool: dict[str, int]) -> Evidence | None:
    shares = [f"{name} holds {slots}" for name, slots in sorted(by_pool.items()) if slots]
    if (unseen_slots := reservation.used - sum(by_pool.values())) > 0:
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


RULES = (
    Rule(
        INACTIVE,
        title="Reservation inactive",
        meaning="The targeted reservation is expired, cancelled, failed, unpaid, delayed or no "
        "longer listed.",
        evidence="The target, its state and its end.",
        fix="Target a live reservation, or remove the target.",
        check_pool=inactive,
        needs=(Data.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
    Rule(
        MARKET_TYPE,
        title="Capacity Block without its market type",
        meaning="A Capacity Block or an interruptible reservation is targeted without its market "
        "type, or that market type is set without such a target.",
        evidence="The launch's market type beside the reservation's kind.",
        fix="Set both the target and the market type.",
        check_pool=market_type,
        needs=(Data.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
    Rule(
        EXHAUSTED,
        title="Reservation exhausted",
        meaning="A pool that must use an active, matching reservation asks for more than is left "
        "after what other pools, instances and accounts hold.",
        evidence="Who holds the slots.",
        fix="Enlarge the reservation, free slots, or ask for fewer nodes.",
        check_pool=exhausted,
        needs=(Data.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
)
