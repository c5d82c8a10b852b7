"""AWS has no more On-Demand or Spot capacity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from capacity.analysis.matching import PHYSICAL
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    any_idle,
    matches_of,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuledOut,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.resources import Subnet
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.capacity.alternatives import similar_types, subnets_elsewhere
from capacity.rules.not_checked import not_comparable, settings_unread
from capacity.rules.placement.reservations import grouped_launches
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed

SHORTAGES = (ErrorType.NO_CAPACITY, ErrorType.UNFULFILLABLE, ErrorType.PARTIAL)


def _for_spot(pool: Pool, failed: LaunchAttempt) -> bool:
    """Where the error names no market, it is Spot if the pool has its On-Demand share."""
    if failed.market:
        return failed.market == "spot"
    if not pool.buys_on_demand or pool.on_demand_percent == 100:
        return not pool.buys_on_demand
    above_base = max(0, (pool.requested or 0) - pool.on_demand_base)
    share = (pool.requested or 0) - above_base + ceil(above_base * pool.on_demand_percent / 100)
    on_demand = {i.id for i in pool.instances if i.market != "spot"}
    return sum(member.units for member in pool.members if member.instance_id in on_demand) >= share


@pool_rule(
    "insufficient-capacity",
    priority=310,
    uses=LAUNCH_DATA,
    title="AWS is out of capacity",
    meaning="AWS has no more On-Demand or EBS capacity. nodegap blames On-Demand capacity only "
    "after ruling out placement groups and reservations.",
    evidence="AWS's error message, and other Availability Zones and instance types to try.",
    fix="Allow more Availability Zones or instance types, or reserve ahead.",
)
def insufficient_capacity(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule, shortfall = insufficient_capacity.id, shortfall_of(snapshot, pool)
    errors = [failed for failed in shortfall.errors_of(*SHORTAGES) if not _for_spot(pool, failed)]
    if volumes := shortfall.errors_of(ErrorType.NO_VOLUME_CAPACITY):
        summary = "AWS has no EBS capacity for the volumes of the pool's instances."
        advice = (
            "Launch in another Availability Zone, or with smaller volumes or another volume type."
        )
        fix = fixes.show_template(snapshot, pool, advice)
        yield pool_finding(snapshot, pool, rule, summary, [], fix, errors=volumes)
    elif errors and shortfall.short:
        yield _reservations_in_question(snapshot, pool, errors) or _finding(snapshot, pool, errors)
    else:
        yield ruled_out_by_errors(snapshot, rule, pool, "a lack of On-Demand capacity")


def _finding(snapshot: Snapshot, pool: Pool, errors: list[LaunchAttempt]) -> Finding:
    rule = insufficient_capacity.id
    types = [f.instance_type for f in errors if f.instance_type] or pool.instance_types
    zones = sorted({f.zone for f in errors if f.zone} or {p.zone for p in pool.places if p.zone})
    subnets = subnets_elsewhere(snapshot, pool, types)
    similar = similar_types(snapshot, pool, types)
    what, where = (
        listed(types) or "the pool's instance types",
        listed(zones) or "the pool's Availability Zones",
    )
    finding = pool_finding(
        snapshot,
        pool,
        rule,
        f"AWS {_probably(errors)}has no more On-Demand capacity for {what} in {where}.",
        list(_alternatives(snapshot, pool, subnets, similar)),
        _widen(snapshot, pool, subnets, similar),
        explains=CausePriority.SYMPTOM,
    )
    stated = any(failed.error_type is ErrorType.NO_CAPACITY for failed in errors)
    sure = stated and not grouped_launches(pool)
    return replace(
        finding,
        confidence=Confidence.CONFIRMED if sure else Confidence.LIKELY,
        shared_cause=f"{rule} {listed(snapshot.zone_ids.get(zone, zone) for zone in zones)}",
    )


def _probably(errors: list[LaunchAttempt]) -> str:
    return "probably " if all(failed.error_type is ErrorType.PARTIAL for failed in errors) else ""


def _alternatives(
    snapshot: Snapshot, pool: Pool, subnets: list[Subnet], similar: list[str]
) -> Iterator[Evidence]:
    if subnets:
        where = listed(f"{s.place.zone} ({s.id})" for s in subnets)
        yield Evidence(
            f"AWS also offers the type in {where}, but may have no capacity there either."
        )
    if similar:
        yield Evidence(f"Similar instance types: {listed(similar)}.")
    for match in matches_of(snapshot, pool):
        if match.reservation.standby and match.reservation.free and match.agrees(*PHYSICAL):
            kept = f"{match.reservation.id} is kept as standby, with {match.reservation.free} free"
            yield Evidence(
                f"{kept} matching {'slot' if match.reservation.free == 1 else 'slots'}. Target "
                "that reservation to launch there."
            )
    for _, group in grouped_launches(pool)[:1]:
        yield Evidence(
            f"The placement group {group.label} limits where EC2 can place the instances."
        )


def _widen(snapshot: Snapshot, pool: Pool, subnets: list[Subnet], similar: list[str]) -> Fix:
    advice = "Allow more Availability Zones or instance types, or reserve capacity ahead."
    if pool.group_name:
        advice += " Meanwhile, Auto Scaling keeps retrying."
    more_types = fixes.set_types(snapshot, pool, [*pool.instance_types, *similar[:2]], advice)
    if subnets and not grouped_launches(pool) and all(place.subnet_id for place in pool.places):
        wider = [*(str(place.subnet_id) for place in pool.places), *(s.id for s in subnets)]
        return fixes.first_safe(fixes.set_subnets(snapshot, pool, wider, advice), more_types)
    return more_types


def _reservations_in_question(
    snapshot: Snapshot, pool: Pool, errors: list[LaunchAttempt]
) -> NotChecked | RuledOut | None:
    """AWS is blamed only once placement and reservations are cleared."""
    if unread := lacking(snapshot, insufficient_capacity.id, pool.name, ResourceType.RESERVATIONS):
        return unread
    if any_idle(snapshot, pool) and (
        unread := settings_unread(snapshot, insufficient_capacity.id, pool)
        or lacking(snapshot, insufficient_capacity.id, pool.name, ResourceType.INSTANCES)
    ):
        return unread
    for match in (match for match in matches_of(snapshot, pool) if match.reservation.free):
        if match.in_doubt:
            return not_comparable(insufficient_capacity.id, match)
        failed_here = any(
            failed.zone in (None, match.reservation.place.zone)
            and failed.instance_type in (None, match.reservation.instance_type)
            for failed in errors
        )
        if failed_here and match.comparison.verdict == "match":
            reason = f"Reservation {match.reservation.id} has free slots that the pool can use."
            return RuledOut(insufficient_capacity.id, pool.name, reason)
    return None


@pool_rule(
    "spot-unavailable",
    priority=300,
    title="Spot unavailable",
    meaning="There is no Spot capacity, or the maximum Spot price is too low.",
    evidence="AWS's words.",
    fix="Allow more instance types and Availability Zones, remove the maximum price, or add "
    "On-Demand capacity.",
)
def spot_unavailable(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors = shortfall.errors_of(ErrorType.SPOT_PRICE, ErrorType.NO_SPOT_CAPACITY)
    vague = [failed for failed in shortfall.errors_of(*SHORTAGES) if _for_spot(pool, failed)]
    if not shortfall.short or not (errors or vague):
        yield ruled_out_by_errors(snapshot, spot_unavailable.id, pool, "a lack of Spot capacity")
        return
    if capped := shortfall.errors_of(ErrorType.SPOT_PRICE):
        summary = "The pool's maximum Spot price is below the current Spot price."
        fix = fixes.change_pool(
            pool, "Remove the maximum price. The default is the On-Demand price.", spot_price_cap=""
        )
    else:
        summary = (
            "No Spot capacity is available for "
            f"{listed(pool.instance_types) or 'the instance types of the pool'}."
        )
        similar = similar_types(snapshot, pool, pool.instance_types)
        advice = (
            "Allow more instance types and Availability Zones, with the allocation strategy "
            "price-capacity-optimized. Or add On-Demand capacity."
        )
        fix = fixes.set_types(snapshot, pool, [*pool.instance_types, *similar], advice)
    finding = pool_finding(
        snapshot,
        pool,
        spot_unavailable.id,
        summary,
        [],
        fix,
        errors=capped,
        explains=CausePriority.SYMPTOM,
    )
    sure = errors or any(failed.error_type is ErrorType.NO_CAPACITY for failed in vague)
    yield replace(finding, confidence=Confidence.CONFIRMED if sure else Confidence.LIKELY)
