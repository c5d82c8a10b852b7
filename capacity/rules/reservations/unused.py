"""A pool buys On-Demand, or goes without, while reserved slots that would suit it stand idle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    ReservationMatches,
    any_idle,
    has_capacity_errors,
    matches_of,
    missing_instances,
    on_demand_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import Instance
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about, counts, paying, quotes
from capacity.rules.not_checked import failures_unread, not_comparable, settings_unread
from capacity.wording import counted, listed


@dataclass(frozen=True)
class Miss:
    """The one reason why a pool leaves a reservation's slots idle."""

    rule: str
    because: str
    on_demand_instances: list[Instance]
    fix: Fix
    is_error: bool = True


def _miss(snapshot: Snapshot, match: ReservationMatch) -> Miss | None:
    pool, reservation, index = match.pool, match.reservation, snapshot.derived(ReservationMatches)
    if match.in_doubt or not match.differs_only_in(matching.PREFERENCE):
        return None
    unnamed = reservation.targeted and not match.named
    if not (index.unclaimed if unnamed else index.spare)(reservation, pool):
        return None
    if match.launch.policy.opted_out:
        return _opted_out(snapshot, match)
    passed_over = _passed_over(match)
    if (passed_over or _would_pass_over(match)) and (match.serves or unnamed):
        return _type_not_first(snapshot, match, passed_over)
    if unnamed:
        return _not_targeted(snapshot, match)
    return _zone_balance(snapshot, match) if match.serves else None


def _own_payers(match: ReservationMatch) -> list[Instance]:
    """A pool that only instances show has a launch for each kind of instance in it."""
    if match.pool.group_name:
        return on_demand_instances(match.pool)
    return [
        i
        for i in match.in_zone(on_demand_instances(match.pool))
        if match.launch.of_instance(i) == match.launch
    ]


def _opted_out(snapshot: Snapshot, match: ReservationMatch) -> Miss | None:
    pool, reservation = match.pool, match.reservation
    buying = _own_payers(match)
    if not buying and not has_capacity_errors(snapshot, pool) and pool.live:
        return None
    where = "the group" if match.launch.policy.set_on_group else "its launches"
    overridden = " That overrides its target." if match.named else ""
    advice = f"Replace the preference none with a target on {reservation.id}."
    if buying:
        advice += " Running instances keep their preference until they are replaced."
    fix = fixes.target_reservation(snapshot, pool, match.launch, reservation, advice)
    because = f"the reservation preference is none on {where}.{overridden}"
    return Miss(opted_out.id, because, buying, fix, is_error=pool.live)


def _not_targeted(snapshot: Snapshot, match: ReservationMatch) -> Miss | None:
    pool, reservation = match.pool, match.reservation
    buying, short = _own_payers(match), has_capacity_errors(snapshot, pool)
    if not buying and not short and (pool.live or match.launch.policy.has_target):
        return None
    advice = f"Target {reservation.id}."
    if buying:
        advice += " Running instances move into it only when they are replaced."
    fix = fixes.target_reservation(snapshot, pool, match.launch, reservation, advice)
    # Slots that someone else pays for, or that another pool names, may be meant for them.
    ours = reservation.billed_to_us and not any(
        other.live for other in snapshot.derived(ReservationMatches).naming.get(reservation.id, ())
    )
    because = "the reservation is targeted, and the pool does not name it."
    return Miss(not_targeted.id, because, buying, fix, is_error=short or (pool.live and ours))


def _preferred_types(match: ReservationMatch) -> list[str]:
    """The types that the order or the strategy may prefer to the reserved one."""
    pool, reserved = match.pool, match.reservation.instance_type
    types = pool.instance_types
    if pool.on_demand_strategy is None or reserved not in types:
        return []
    if pool.on_demand_strategy == "prioritized":
        return types[: types.index(reserved)]
    return [name for name in types if name != reserved]


def _passed_over(match: ReservationMatch) -> list[Instance]:
    return [
        i for i in on_demand_instances(match.pool) if i.instance_type in _preferred_types(match)
    ]


def _would_pass_over(match: ReservationMatch) -> bool:
    in_order = not match.pool.live and match.pool.on_demand_strategy == "prioritized"
    return in_order and not match.launch.policy.required and bool(_preferred_types(match))


def _type_not_first(snapshot: Snapshot, match: ReservationMatch, buying: list[Instance]) -> Miss:
    pool, reserved = match.pool, str(match.reservation.instance_type)
    order = [reserved, *(name for name in pool.instance_types if name != reserved)]
    advice = f"List {reserved} first, under the prioritized strategy, and replace the other nodes."
    if not match.serves:
        advice += f" Its launches must also target {match.reservation.id}."
    because = (
        f"{listed(_preferred_types(match))} stands before {reserved} in its list."
        if pool.on_demand_strategy == "prioritized"
        else f"the {pool.on_demand_strategy} strategy prefers another type to {reserved}."
    )
    fix = fixes.set_types(snapshot, pool, order, advice)
    return Miss(type_not_first.id, because, buying, fix, is_error=pool.live)


def _zone_balance(snapshot: Snapshot, match: ReservationMatch) -> Miss | None:
    pool, reservation = match.pool, match.reservation
    if match.launch.policy.required or not pool.traits.is_declared:
        return None
    elsewhere = [
        instance
        for instance in on_demand_instances(pool)
        if matching.same_zone(instance.place, reservation.place) is False
        and (pool.group_name or instance.instance_type == reservation.instance_type)
    ]
    failing_in = {failed.zone for failed in shortfall_of(snapshot, pool).errors_of(*VAGUE)}
    fails_elsewhere = has_capacity_errors(snapshot, pool) and not failing_in & {
        None,
        reservation.place.zone,
    }
    if not elsewhere and not fails_elsewhere:
        return None
    subnet = matching.subnet_in_zone(reservation, pool.places, ())
    advice = (
        f"Launch only in {reservation.place.zone_label}, or split the reservation over the zones."
    )
    if pool.traits.has_group_strategies:
        advice += " Or target it, with the zone strategy reservations-then-balanced."
    fix = fixes.set_subnets(snapshot, pool, [subnet] if subnet else [], advice)
    because = (
        f"the pool spreads over zones, and the slots are all in {reservation.place.zone_label}."
    )
    return Miss(zone_balance.id, because, elsewhere, fix)


def _misses(snapshot: Snapshot) -> dict[int, list[tuple[ReservationMatch, Miss | None]]]:
    found = {}
    for pool in snapshot.pools:
        if on_demand_instances(pool) or pool.gap or not pool.live:
            idle = (p for p in matches_of(snapshot, pool) if p.reservation.free)
            found[id(pool)] = [(p, _miss(snapshot, p)) for p in idle if not p.reservation.standby]
    return found


def _check(rule: str, clear: str, snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    candidates = snapshot.derived(_misses).get(id(pool), [])
    misses = {p.reservation.id: (p, m) for p, m in reversed(candidates) if m and m.rule == rule}
    for match, miss in reversed(misses.values()):
        yield _finding(snapshot, match, miss)
    if misses or not pool.live:
        return
    if doubtful := next((match for match, _ in candidates if match.in_doubt), None):
        yield not_comparable(rule, doubtful)
    elif any_idle(snapshot, pool) and (unread := settings_unread(snapshot, rule, pool)):
        yield unread
    else:
        yield failures_unread(snapshot, rule, pool) or RuledOut(rule, pool.name, clear)


def _rivals_unseen(snapshot: Snapshot, match: ReservationMatch) -> bool:
    """Whether a group that we cannot see whole may be claiming the slots."""
    others = (pool for pool in snapshot.pools if pool.group_name and pool is not match.pool)
    unread = any(not launch.settings_known for pool in others for launch in pool.launches)
    return unread or not snapshot.has(ResourceType.GROUPS)


def _finding(snapshot: Snapshot, match: ReservationMatch, miss: Miss) -> Finding:
    pool, reservation = match.pool, match.reservation
    short = has_capacity_errors(snapshot, pool)
    slots = counted(reservation.free, f"idle {reservation.instance_type} slot")
    if short:
        happens = "Its launches fail"
    else:
        happens = (
            f"It buys {len(miss.on_demand_instances)} On-Demand"
            if pool.live
            else "It would buy On-Demand"
        )
    cause = short and miss.rule != type_not_first.id
    finding = Finding(
        rule=miss.rule,
        subject=pool.name,
        severity=Severity.ERROR if miss.is_error else Severity.WARNING,
        confidence=Confidence.LIKELY if short or not miss.is_error else Confidence.CONFIRMED,
        summary=f"{happens} beside {slots} of {reservation.id}: {miss.because}",
        evidence=(
            counts(pool),
            about(reservation),
            *([paying(miss.on_demand_instances)] if miss.on_demand_instances else []),
            *(quotes(shortfall_of(snapshot, pool)) if short else []),
        ),
        fix=replace(miss.fix, hint=fixes.standby_hint(reservation)),
        comparison=match.explained(snapshot),
        location=pool.locate("reservation"),
        explains=CausePriority.CIRCUMSTANCE if cause else CausePriority.NOTHING,
    )
    if _rivals_unseen(snapshot, match):
        finding = replace(finding, confidence=Confidence.POSSIBLE)
    kept_out = len(miss.on_demand_instances) + missing_instances(snapshot, pool, match.launch)
    return charged(snapshot, finding, reservation, kept_out)


_NEEDS = (ResourceType.RESERVATIONS, ResourceType.INSTANCES)
_USES = (*LAUNCH_DATA, ResourceType.RESERVATION_GROUPS)


@pool_rule(
    "reservation-opted-out",
    priority=490,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Opted out of reservations",
    meaning="The preference `none` buys On-Demand beside free slots that would match, even where "
    "the template names a target. Error.",
    evidence="Where the preference is set, the idle slots and the instances that pay.",
    fix="Remove the preference, and replace the instances.",
)
def opted_out(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(opted_out.id, "It does not refuse any idle reservation.", snapshot, pool)


@pool_rule(
    "reservation-not-targeted",
    priority=480,
    needs=_NEEDS,
    uses=_USES,
    title="Reservation not targeted",
    meaning="A matching targeted reservation has free slots that no pool claims, and a pool that "
    "is short or buys On-Demand does not name it. Only a warning for a full pool when another "
    "pool names the reservation, or another account pays for it.",
    evidence="The idle slots, and the failures or the instances that pay.",
    fix="Target the reservation.",
)
def not_targeted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        not_targeted.id, "No matching targeted reservation waits to be named.", snapshot, pool
    )


@pool_rule(
    "reservation-zone-balance",
    priority=470,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Zone balance outranks the reservation",
    meaning="A pool that a reservation serves buys On-Demand in other zones while slots idle. "
    "Error.",
    evidence="The idle slots, and the instances in other zones.",
    fix="Launch in the reservation's zone, or put reservations before balance.",
)
def zone_balance(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(zone_balance.id, "It buys in no other zone beside idle slots.", snapshot, pool)


@pool_rule(
    "reserved-type-not-first",
    priority=460,
    needs=_NEEDS,
    uses=LAUNCH_DATA,
    title="Reserved type is not first",
    meaning="Order or strategy buys one type On-Demand while a reservation for another listed "
    "type idles. Error.",
    evidence="The list, the idle slots and the instances that pay.",
    fix="List the reserved type first, under the prioritized strategy.",
)
def type_not_first(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    return _check(
        type_not_first.id, "It prefers no other type to an idle reserved one.", snapshot, pool
    )
