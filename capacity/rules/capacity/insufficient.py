"""AWS has no more of something: instances, Spot or addresses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from operator import attrgetter

from capacity.analysis.matching import PHYSICAL, vpcs_of
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    any_idle,
    matches_of,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core import catalogue
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    NotChecked,
    RuledOut,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.resources import Subnet
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.not_checked import not_comparable, settings_unread
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed

SHORTAGES = (ErrorType.NO_CAPACITY, ErrorType.UNFULFILLABLE)


def _for_spot(pool: Pool, failed: LaunchAttempt) -> bool:
    """Spot and On-Demand fail in the same words, so without a prefix the missing share tells."""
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
    meaning="AWS has no more On-Demand capacity. This is the verdict only after placement groups "
    "and reservations have been ruled out.",
    evidence="AWS's words, and other zones and types that could serve.",
    fix="Allow more zones or types, or reserve ahead.",
)
def insufficient_capacity(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors = [failed for failed in shortfall.errors_of(*SHORTAGES) if not _for_spot(pool, failed)]
    if not errors or not shortfall.short:
        yield ruled_out_by_errors(
            snapshot, insufficient_capacity.id, pool, "lack of On-Demand capacity"
        )
        return
    if doubt := _doubt(snapshot, pool, errors):
        yield doubt
        return
    types = [f.instance_type for f in errors if f.instance_type] or pool.instance_types
    zones = sorted({f.zone for f in errors if f.zone} or {p.zone for p in pool.places if p.zone})
    subnets, similar = (
        _subnets_elsewhere(snapshot, pool, types),
        _similar_types(snapshot, pool, types),
    )
    evidence = []
    if subnets:
        where = listed(f"{s.place.zone} ({s.id})" for s in subnets)
        evidence.append(Evidence(f"Also offered in {where}. Offered does not mean in stock."))
    if similar:
        evidence.append(Evidence(f"Types of the same shape: {listed(similar)}."))
    for match in matches_of(snapshot, pool):
        if match.reservation.standby and match.reservation.free and match.agrees(*PHYSICAL):
            kept = f"{match.reservation.id} is kept as standby, with {match.reservation.free} free"
            evidence.append(Evidence(f"{kept} slots that match: target it to use them."))
    group = next((x.placement_group for x in pool.launches if x.placement_group), None)
    if group:
        evidence.append(Evidence(f"The placement group {group.label} narrows where nodes can go."))
    advice = "Allow more zones or types, or reserve capacity ahead. The group retries by itself."
    if subnets and not group and all(place.subnet_id for place in pool.places):
        wider = [*(str(place.subnet_id) for place in pool.places), *(s.id for s in subnets)]
        fix = fixes.set_subnets(snapshot, pool, wider, advice)
    else:
        fix = fixes.set_types(snapshot, pool, [*pool.instance_types, *similar[:2]], advice)
    what, where = listed(types) or "capacity", listed(zones) or "its zones"
    summary = f"AWS has no more On-Demand {what} in {where}."
    finding = pool_finding(
        snapshot,
        pool,
        insufficient_capacity.id,
        summary,
        evidence,
        fix,
        explains=CausePriority.SYMPTOM,
    )
    plain = group is None and any(failed.error_type is ErrorType.NO_CAPACITY for failed in errors)
    zone_ids = listed(snapshot.zone_ids.get(z, z) for z in zones)
    yield replace(
        finding,
        confidence=Confidence.CONFIRMED if plain else Confidence.LIKELY,
        shared_cause=f"{insufficient_capacity.id} {zone_ids}",
    )


def _doubt(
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
            reason = f"Reservation {match.reservation.id} holds free slots that it can use."
            return RuledOut(insufficient_capacity.id, pool.name, reason)
    return None


def _own_networks(snapshot: Snapshot, pool: Pool) -> list[Subnet]:
    """Subnets in the pool's VPC that it does not use, the roomiest first."""
    own = {place.subnet_id for place in pool.places}
    networks = vpcs_of(pool.places, snapshot.subnets.values())
    others = [s for s in snapshot.subnets.values() if s.vpc_id in networks and s.id not in own]
    return sorted((s for s in others if s.free_addresses), key=lambda s: -(s.free_addresses or 0))


def _subnets_elsewhere(snapshot: Snapshot, pool: Pool, types: list[str]) -> list[Subnet]:
    offered = {zone for name in types for zone in snapshot.offerings.get(name, ())}
    offered -= {place.zone for place in pool.places}
    by_zone = {s.place.zone: s for s in reversed(_own_networks(snapshot, pool))}
    return [by_zone[zone] for zone in sorted(offered) if zone in by_zone]


_shape = attrgetter("vcpus", "memory_mib", "gpus", "gpu_maker", "neuron_devices", "architectures")


def _similar_types(snapshot: Snapshot, pool: Pool, types: list[str]) -> list[str]:
    """Types with the same processors, memory and GPUs, which the same image can boot."""
    wanted = snapshot.type_info(next(iter(types), None))
    if wanted is None:
        return []
    similar = [
        name
        for name in catalogue.type_names()
        if name[0] == wanted.name[0]
        and name not in (*pool.instance_types, *types)
        and _shape(catalogue.instance_type(name)) == _shape(wanted)
        and catalogue.offered(name, snapshot.region or "") is not False
    ]
    return sorted(similar, key=lambda name: (name[:2] != wanted.name[:2], name))[:4]


@pool_rule(
    "spot-unavailable",
    priority=300,
    title="Spot unavailable",
    meaning="There is no Spot capacity, or the price cap is too low.",
    evidence="AWS's words.",
    fix="List more types and zones, remove the cap, or add On-Demand capacity.",
)
def spot_unavailable(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors = shortfall.errors_of(ErrorType.SPOT_PRICE, ErrorType.NO_SPOT_CAPACITY)
    vague = [failed for failed in shortfall.errors_of(*SHORTAGES) if _for_spot(pool, failed)]
    if not shortfall.short or not (errors or vague):
        yield ruled_out_by_errors(snapshot, spot_unavailable.id, pool, "lack of Spot capacity")
        return
    if capped := shortfall.errors_of(ErrorType.SPOT_PRICE):
        summary = "Its Spot price cap is below the market price."
        fix = fixes.show_template(
            snapshot, pool, "Remove the cap: it then defaults to the On-Demand price."
        )
    else:
        summary = f"No Spot capacity is available for {listed(pool.instance_types) or 'its types'}."
        similar = _similar_types(snapshot, pool, pool.instance_types)
        advice = (
            "List more types and zones under price-capacity-optimized, or add On-Demand capacity."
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


@pool_rule(
    "subnet-exhausted",
    priority=290,
    title="Subnet out of addresses",
    meaning="Launches fail for lack of addresses. A warning while every subnet of a full pool has "
    "none left.",
    evidence="The free addresses of each subnet.",
    fix="Free addresses, or use a subnet with room.",
)
def subnet_exhausted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors = shortfall.errors_of(ErrorType.NO_ADDRESSES)
    subnets = [snapshot.subnets.get(place.subnet_id or "") for place in pool.places]
    full = [subnet for subnet in subnets if subnet and subnet.free_addresses == 0]
    all_full = bool(subnets) and len(full) == len(subnets)
    if not errors and not (all_full and (pool.group_name or not pool.live)):
        yield ruled_out_by_errors(snapshot, subnet_exhausted.id, pool, "lack of addresses")
        return
    blamed = sorted({s.id for s in full} | {f.subnet_id for f in errors if f.subnet_id})
    evidence = [
        Evidence(f"{s.id} in {s.place.zone} has {s.free_addresses} free addresses.", ref=s.id)
        for s in subnets
        if s
    ]
    zones = {place.zone for place in pool.places}
    roomy = sorted(_own_networks(snapshot, pool), key=lambda s: s.place.zone not in zones)
    kept = [s.id for s in subnets if s and s.id not in blamed]
    advice = "Free addresses, or move to a subnet with room."
    if roomy:
        advice += f" {roomy[0].id} in {roomy[0].place.zone} has {roomy[0].free_addresses}."
    finding = pool_finding(
        snapshot,
        pool,
        subnet_exhausted.id,
        f"Too few free addresses in {listed(blamed) or 'its subnet'}.",
        evidence,
        fixes.set_subnets(snapshot, pool, [*kept, roomy[0].id] if roomy else kept, advice),
        errors=errors,
        explains=CausePriority.NOTHING if shortfall.latest else CausePriority.CIRCUMSTANCE,
        setting="places",
    )
    yield replace(finding, shared_cause=f"{subnet_exhausted.id} {listed(blamed)}")
