"""A pool buys On-Demand, or goes without, while reserved slots that would suit it stand idle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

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
    undecided,
    unseen,
    unseen_failures,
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
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import about, counts, paying, quotes
from capacity.wording import counted, listed

OPTED_OUT = "reservation-opted-out"
NOT_TARGETED = "reservation-not-targeted"
ZONE_BALANCE = "reservation-zone-balance"
TYPE_NOT_FIRST = "reserved-type-not-first"


@dataclass(frozen=True)
class Miss:
    """The one reason why a pool leaves a reservation's slots idle."""

    rule: str
    because: str
    on_demand_instances: list[Instance]
    fix: Fix
    bites: bool = True


def _miss(snapshot: Snapshot, pair: ReservationMatch) -> Miss | None:
    pool, reservation, index = pair.pool, pair.reservation, snapshot.derived(ReservationMatches)
    if pair.in_doubt or not pair.differs_only_in(matching.PREFERENCE):
        return None
    unnamed = reservation.targeted and not pair.named
    if not (index.unclaimed if unnamed else index.spare)(reservation, pool):
        return None
    if pair.launch.policy.opted_out:
        return _opted_out(snapshot, pair)
    passed_over = _passed_over(pair)
    if (passed_over or _would_pass_over(pair)) and (pair.serves or unnamed):
        return _type_not_first(snapshot, pair, passed_over)
    if unnamed:
        return _not_targeted(snapshot, pair)
    return _zone_balance(snapshot, pair) if pair.serves else None


def _own_payers(pair: ReservationMatch) -> list[Instance]:
    """A pool that only instances show has a launch for each kind of instance in it."""
    if pair.pool.group_name:
        return on_demand_instances(pair.pool)
    return [
        i
        for i in pair.in_zone(on_demand_instances(pair.pool))
        if pair.launch.of_instance(i) == pair.launch
    ]


def _opted_out(snapshot: Snapshot, pair: ReservationMatch) -> Miss | None:
    pool, reservation = pair.pool, pair.reservation
    buying = _own_payers(pair)
    if not buying and not has_capacity_errors(snapshot, pool) and pool.live:
        return None
    where = "the group" if pair.launch.policy.set_on_group else "its launches"
    overridden = " That overrides its target." if pair.named else ""
    advice = f"Replace the preference none with a target on {reservation.id}."
    if buying:
        advice += " Running instances keep their preference until they are replaced."
    fix = fixes.target_reservation(snapshot, pool, pair.launch, reservation, advice)
    because = f"the reservation preference is none on {where}.{overridden}"
    return Miss(OPTED_OUT, because, buying, fix, bites=pool.live)


def _not_targeted(snapshot: Snapshot, pair: ReservationMatch) -> Miss | None:
    pool, reservation = pair.pool, pair.reservation
    buying, short = _own_payers(pair), has_capacity_errors(snapshot, pool)
    if not buying and not short and (pool.live or pair.launch.policy.has_target):
        return None
    advice = f"Target {reservation.id}."
    if buying:
        advice += " Running instances move into it only when they are replaced."
    fix = fixes.target_reservation(snapshot, pool, pair.launch, reservation, advice)
    # Slots that someone else pays for, or that another pool names, may be meant for them.
    ours = reservation.billed_to_us and not any(
        other.live for other in snapshot.derived(ReservationMatches).naming.get(reservation.id, ())
    )
    because = "the reservation is targeted, and the pool does not name it."
    return Miss(NOT_TARGETED, because, buying, fix, bites=short or (pool.live and ours))


def _preferred_types(pair: ReservationMatch) -> list[str]:
    """The types that the order or the strategy may prefer to the reserved one."""
    pool, reserved = pair.pool, pair.reservation.instance_type
    types = pool.instance_types
    if pool.on_demand_strategy is None or reserved not in types:
        return []
    if pool.on_demand_strategy == "prioritized":
        return types[: types.index(reserved)]
    return [name for name in types if name != reserved]


def _passed_over(pair: ReservationMatch) -> list[Instance]:
    return [i for i in on_demand_instances(pair.pool) if i.instance_type in _preferred_types(pair)]


def _would_pass_over(pair: ReservationMatch) -> bool:
    in_order = not pair.pool.live and pair.pool.on_demand_strategy == "prioritized"
    return in_order and not pair.launch.policy.required and bool(_preferred_types(pair))


def _type_not_first(snapshot: Snapshot, pair: ReservationMatch, buying: list[Instance]) -> Miss:
    pool, reserved = pair.pool, str(pair.reservation.instance_type)
    order = [reserved, *(name for name in pool.instance_types if name != reserved)]
    advice = f"List {reserved} first, under the prioritized strategy, and replace the other nodes."
    if not pair.serves:
        advice += f" Its launches must also target {pair.reservation.id}."
    because = (
        f"{listed(_preferred_types(pair))} stands before {reserved} in its list."
        if pool.on_demand_strategy == "prioritized"
        else f"the {pool.on_demand_strategy} strategy prefers another type to {reserved}."
    )
    fix = fixes.set_types(snapshot, pool, order, advice)
    return Miss(TYPE_NOT_FIRST, because, buying, fix, bites=pool.live)


def _zone_balance(snapshot: Snapshot, pair: ReservationMatch) -> Miss | None:
    pool, reservation = pair.pool, pair.reservation
    if pair.launch.policy.required or not pool.traits.is_declared:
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
    return Miss(ZONE_BALANCE, because, elsewhere, fix)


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
    for pair, miss in reversed(misses.values()):
        yield _finding(snapshot, pair, miss)
    if misses or not pool.live:
        return
    if doubtful := next((pair for pair, _ in candidates if pair.in_doubt), None):
        yield undecided(rule, doubtful)
    elif any_idle(snapshot, pool) and (unread := unseen(snapshot, rule, pool)):
        yield unread
    else:
        yield unseen_failures(snapshot, rule, pool) or RuledOut(rule, pool.name, clear)


def _rivals_unseen(snapshot: Snapshot, pair: ReservationMatch) -> bool:
    """Whether a group that we cannot see whole may be claiming the slots."""
    others = (pool for pool in snapshot.pools if pool.group_name and pool is not pair.pool)
    unread = any(not launch.settings_known for pool in others for launch in pool.launches)
    return unread or not snapshot.has(ResourceType.GROUPS)


def _finding(snapshot: Snapshot, pair: ReservationMatch, miss: Miss) -> Finding:
    pool, reservation = pair.pool, pair.reservation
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
    cause = short and miss.rule != TYPE_NOT_FIRST
    finding = Finding(
        rule=miss.rule,
        subject=pool.name,
        severity=Severity.ERROR if miss.bites else Severity.WARNING,
        confidence=Confidence.LIKELY if short or not miss.bites else Confidence.CONFIRMED,
        summary=f"{happens} beside {slots} of {reservation.id}: {miss.because}",
        evidence=(
            counts(pool),
            about(reservation),
            *([paying(miss.on_demand_instances)] if miss.on_demand_instances else []),
            *(quotes(shortfall_of(snapshot, pool)) if short else []),
        ),
        fix=replace(miss.fix, summary=f"{miss.fix.summary} {fixes.standby_hint(reservation)}"),
        comparison=pair.explained(snapshot),
        location=pool.locate("reservation"),
        explains=CausePriority.CIRCUMSTANCE if cause else CausePriority.NOTHING,
    )
    if _rivals_unseen(snapshot, pair):
        finding = replace(finding, confidence=Confidence.POSSIBLE)
    kept_out = len(miss.on_demand_instances) + missing_instances(snapshot, pool, pair.launch)
    return charged(snapshot, finding, reservation, kept_out)


_NEEDS = (ResourceType.RESERVATIONS, ResourceType.INSTANCES)
_USES = (*LAUNCH_DATA, ResourceType.RESERVATION_GROUPS)
RULES = (
    Rule(
        OPTED_OUT,
        priority=490,
        title="Opted out of reservations",
        meaning="The preference `none` buys On-Demand beside free slots that would match, even "
        "where the template names a target. Error.",
        evidence="Where the preference is set, the idle slots and the instances that pay.",
        fix="Remove the preference, and replace the instances.",
        check_pool=partial(_check, OPTED_OUT, "It does not refuse any idle reservation."),
        needs=_NEEDS,
        uses=LAUNCH_DATA,
    ),
    Rule(
        NOT_TARGETED,
        priority=480,
        title="Reservation not targeted",
        meaning="A matching targeted reservation has free slots that no pool claims, and a pool "
        "that is short or buys On-Demand does not name it. Only a warning for a full pool when "
        "another pool names the reservation, or another account pays for it.",
        evidence="The idle slots, and the failures or the instances that pay.",
        fix="Target the reservation.",
        check_pool=partial(
            _check, NOT_TARGETED, "No matching targeted reservation waits to be named."
        ),
        needs=_NEEDS,
        uses=_USES,
    ),
    Rule(
        ZONE_BALANCE,
        priority=470,
        title="Zone balance outranks the reservation",
        meaning="A pool that a reservation serves buys On-Demand in other zones while slots idle. "
        "Error.",
        evidence="The idle slots, and the instances in other zones.",
        fix="Launch in the reservation's zone, or put reservations before balance.",
        check_pool=partial(_check, ZONE_BALANCE, "It buys in no other zone beside idle slots."),
        needs=_NEEDS,
        uses=LAUNCH_DATA,
    ),
    Rule(
        TYPE_NOT_FIRST,
        priority=460,
        title="Reserved type is not first",
        meaning="Order or strategy buys one type On-Demand while a reservation for another listed "
        "type idles. Error.",
        evidence="The list, the idle slots and the instances that pay.",
        fix="List the reserved type first, under the prioritized strategy.",
        check_pool=partial(
            _check, TYPE_NOT_FIRST, "It prefers no other type to an idle reserved one."
        ),
        needs=_NEEDS,
        uses=LAUNCH_DATA,
    ),
)
