"""A pool targets a reservation that is inactive, or that takes another market type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
)
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Evidence, Finding, Fix, RuledOut, RuleResult
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Reservation
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes, reservation_fixes
from capacity.rules.evidence import about, setting
from capacity.rules.not_checked import target_unread
from capacity.rules.pool_findings import cause_priority, pool_finding
from capacity.wording import listed, utc


@pool_rule(
    "reservation-inactive",
    priority=510,
    needs=(ResourceType.RESERVATIONS,),
    uses=LAUNCH_DATA,
    title="Reservation inactive",
    meaning="The targeted reservation is expired, cancelled, failed, unpaid, delayed or no longer "
    "listed.",
    evidence="The target, its state and its end.",
    fix="Target an active reservation, or remove the target.",
)
def reservation_inactive(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if unread := target_unread(snapshot, reservation_inactive.id, pool):
        yield unread
        return
    targets = {
        target: launch
        for launch in pool.launches
        for target in launch.policy.reservation_ids
        if not launch.policy.opted_out
    }
    inactive = [
        target for target in targets if _is_inactive(snapshot, snapshot.reservations.get(target))
    ]
    if not inactive:
        reason = (
            "The pool's reservation has not ended."
            if targets
            else "The pool targets no reservation."
        )
        yield RuledOut(reservation_inactive.id, pool.name, reason)
        return
    launch, reservation = targets[inactive[0]], snapshot.reservations.get(inactive[0])
    stops = all(
        x.policy.required and {*x.policy.reservation_ids} <= {*inactive} for x in pool.launches
    )
    state = reservation.state if reservation else "no longer listed"
    if reservation and reservation.upcoming:
        state = f"still {state} after its start at {utc(reservation.starts_at)}"
    outcome = "launches fail" if launch.policy.required else "the pool pays On-Demand instead"
    evidence = [setting(pool, "reservation", f"The pool targets {listed(inactive)}.")]
    if reservation:
        evidence.append(about(reservation))
        if reservation.ends_at and reservation.ends_at <= snapshot.at:
            evidence.append(Evidence(f"The reservation ended at {utc(reservation.ends_at)}."))
    else:
        evidence.append(Evidence(f"The account's reservations do not include {inactive[0]}."))
    finding = pool_finding(
        snapshot,
        pool,
        reservation_inactive.id,
        f"The pool targets reservation {inactive[0]}, which is {state}, so {outcome}.",
        evidence,
        _replacement(snapshot, pool, launch, reservation),
        errors=shortfall_of(snapshot, pool).errors_of(ErrorType.RESERVATION_GONE),
        explains=cause_priority(snapshot, pool, stops=stops),
        breaks_config=stops,
        setting="reservation",
    )
    yield replace(finding, reservation_id=inactive[0])


def _is_inactive(snapshot: Snapshot, reservation: Reservation | None) -> bool:
    if reservation is None or reservation.is_late(snapshot.at):
        return True
    ended = {"expired", "cancelled", "cancelling", "failed", "unsupported", "unavailable"}
    return reservation.state in (*ended, "payment-failed")


def _replacement(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, inactive: Reservation | None
) -> Fix:
    if inactive and inactive.state == "payment-pending":
        return Fix(
            f"Wait for the payment of {inactive.id}, which can take 12 hours, and check the "
            f"account's payment method. Do not buy another: a {inactive.noun} cannot be cancelled.",
            tool=pool.tool,
        )
    for other in snapshot.reservations.values():
        available = other.free or (other.upcoming and not other.is_late(snapshot.at))
        if available and other.instance_type == launch.instance_type:
            rows = matching.compare(pool.name, launch, pool.places, other).blockers
            if all(row.name in (matching.PREFERENCE, matching.MARKET) for row in rows):
                summary = (
                    f"Target {other.id} instead. That reservation matches the pool, and is "
                    f"{other.state}."
                )
                return reservation_fixes.target(snapshot, pool, launch, other, summary)
    remove = "the target" if "on-demand" in launch.markets else "the target and the market type"
    summary = f"Target a new reservation, or remove {remove} to buy On-Demand."
    if inactive and inactive.upcoming:
        summary = f"Wait for {inactive.id}, or ask AWS Support when it will be delivered."
        return Fix(summary, tool=pool.tool)
    return fixes.show_template(snapshot, pool, summary)


@pool_rule(
    "capacity-block-market-type",
    priority=500,
    needs=(ResourceType.RESERVATIONS,),
    uses=LAUNCH_DATA,
    title="Capacity Block without its market type",
    meaning="A Capacity Block or an interruptible reservation is targeted without its market "
    "type, or that market type is set without such a target.",
    evidence="The launch's market type, and the kind of reservation.",
    fix="Set both the target and the market type.",
)
def market_type_mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule = market_type_mismatch.id
    launches = (x for x in pool.launches if x.settings_known and not x.policy.opted_out)
    if finding := next(filter(None, (_wrong_market(snapshot, pool, x) for x in launches)), None):
        yield finding
    elif errors := shortfall_of(snapshot, pool).errors_of(ErrorType.MARKET_TYPE):
        summary = "AWS rejects the market type of the launch."
        fix = fixes.show_template(snapshot, pool, "Use the market type that the reservation needs.")
        yield pool_finding(snapshot, pool, rule, summary, [], fix, errors=errors)
    else:
        reason = "The pool's market type suits the reservation that it targets."
        yield target_unread(snapshot, rule, pool) or RuledOut(rule, pool.name, reason)


def _wrong_market(snapshot: Snapshot, pool: Pool, launch: LaunchSpec) -> Finding | None:
    targets = [snapshot.reservations.get(i) for i in launch.policy.reservation_ids]
    needs_target = {"capacity-block", "interruptible-capacity-reservation"} & {*launch.markets}
    wrong = next((r for r in targets if r and r.market not in launch.markets), None)
    if (
        wrong
        and (wrong.market != "on-demand" or needs_target)
        and not _is_inactive(snapshot, wrong)
    ):
        kind = f"the {wrong.noun}"
        summary = (
            f"The pool targets {kind} {wrong.id}, which needs the market type {wrong.market}, but "
            f"the pool launches with {launch.market}."
        )
        advice = f"Launch with the market type {wrong.market}."
        fix = fixes.set_market(snapshot, pool, launch, wrong.market, advice)
    elif needs_target and not launch.policy.has_target and len(launch.markets) == 1:
        summary = f"The pool's market type is {launch.market}, but the pool targets no reservation."
        fix = fixes.show_template(snapshot, pool, "Target the reservation by its id.")
    else:
        return None
    evidence = [setting(pool, "market", f"The pool's market type is {launch.market}.")]
    finding = pool_finding(
        snapshot,
        pool,
        market_type_mismatch.id,
        summary,
        evidence + ([about(wrong)] if wrong else []),
        fix,
        errors=shortfall_of(snapshot, pool).errors_of(ErrorType.MARKET_TYPE),
        explains=CausePriority.CONTRADICTION,
        breaks_config=True,
        setting="market",
    )
    if wrong is None:
        return finding
    comparison = matching.compare(pool.name, launch, pool.places, wrong)
    return charged(
        snapshot, replace(finding, comparison=comparison), wrong, missing_units(snapshot, pool)
    )
