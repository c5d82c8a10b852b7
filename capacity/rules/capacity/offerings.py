"""Types that a zone or a region does not offer, so that waiting cannot help."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.kubernetes.node_pools import listed_types, node_pool_of
from capacity.analysis.reservation_matches import in_account
from capacity.analysis.shortfall import shortfall_of
from capacity.core import catalogue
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
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.capacity.alternatives import other_subnets
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed


@pool_rule(
    "type-not-offered",
    priority=400,
    uses=(ResourceType.OFFERINGS,),
    title="Type not offered",
    meaning="One of the pool's instance types is not offered in one of its Availability Zones, or "
    "in the region. Only a warning when judged by nodegap's built-in catalogue, and only info for "
    "a type that the catalogue does not know.",
    evidence="The zones that offer the type.",
    fix="Use those zones, or another type.",
)
def type_not_offered(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    failing = shortfall_of(snapshot, pool).latest
    if pool.live and not (pool.traits.lists_types and (pool.group_name or failing)):
        # Its types and zones are only those seen so far, and it may never combine them.
        if finding := _by_the_errors(snapshot, pool) or _by_its_node_pool(snapshot, pool):
            yield finding
        elif failing:
            yield ruled_out_by_errors(
                snapshot,
                type_not_offered.id,
                pool,
                "an instance type that AWS does not offer there",
            )
        return
    offered = {name: _zones_offering(snapshot, pool, name) for name in pool.instance_types}
    known = {name: zones for name, zones in offered.items() if zones is not None}
    unknown = [name for name in offered if name not in known]
    if finding := _by_the_account(snapshot, pool, known) or _by_the_errors(snapshot, pool):
        yield finding
    elif not unknown:
        yield RuledOut(
            type_not_offered.id,
            pool.name,
            "AWS offers the pool's instance types in its Availability Zones.",
        )
    elif result := _without_offerings(snapshot, pool, unknown):
        yield result


def _by_its_node_pool(snapshot: Snapshot, pool: Pool) -> Finding | None:
    """Karpenter tries no launch, and so reports none, if its zones offer none of its types."""
    node_pool = node_pool_of(snapshot, pool)
    if not (node_pool and node_pool.node_class.subnets and listed_types(node_pool.requirements)):
        return None
    known = {name: _zones_offering(snapshot, pool, name) or set() for name in pool.instance_types}
    zones = sorted({place.zone for place in pool.places if place.zone})
    gaps = _gaps(snapshot, zones, known) if all(known.values()) else {}
    if not (known and shortfall_of(snapshot, pool).short) or any(
        gaps.get(name) != zones for name in known
    ):
        return None
    return pool_finding(
        snapshot,
        pool,
        type_not_offered.id,
        f"No type that the NodePool lists is offered in {listed(zones)}. Waiting will not help.",
        [_offered_in(name, offering) for name, offering in known.items()],
        fixes.show_template(snapshot, pool, "Allow a zone that offers the type, or another type."),
        explains=CausePriority.CONTRADICTION,
    )


def _by_the_errors(snapshot: Snapshot, pool: Pool) -> Finding | None:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.TYPE_NOT_OFFERED)
    if not errors:
        return None
    deciding = _deciding_errors(snapshot, pool, stops=False)
    what = listed(f"{f.instance_type or 'its type'} in {f.zone or 'its zone'}" for f in errors)
    summary = f"AWS does not offer {what}."
    fix = fixes.show_activities(snapshot, pool, "Use a zone that offers the type, or another type.")
    return pool_finding(snapshot, pool, type_not_offered.id, summary, [], fix, errors=deciding)


def _without_offerings(snapshot: Snapshot, pool: Pool, types: list[str]) -> RuleResult | None:
    """For types that the account's offerings do not cover, ask the bundled catalogue."""
    region = pool.region or snapshot.region or ""
    running = {instance.instance_type for instance in pool.instances}
    absent = [n for n in types if n not in running and catalogue.offered(n, region) is False]
    if region and absent:
        return _by_the_catalogue(snapshot, pool, absent, region)
    if pool.live:
        return lacking(snapshot, type_not_offered.id, pool.name, ResourceType.OFFERINGS)
    if uncatalogued := [name for name in types if snapshot.type_info(name) is None]:
        return _note(pool, uncatalogued)
    if snapshot.has(ResourceType.OFFERINGS):
        reason = f"the instance type offerings that were read do not cover {listed(types)}"
        return NotChecked(type_not_offered.id, reason, pool.name)
    return None


def _zones_offering(snapshot: Snapshot, pool: Pool, name: str) -> set[str] | None:
    """Offerings are often read for a few types only, so a type's absence may mean nothing."""
    if not snapshot.has(ResourceType.OFFERINGS) or not in_account(snapshot, pool):
        return None
    # A type is offered where it runs or is out of capacity, whatever a filtered file leaves out.
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.NO_CAPACITY)
    shown = {i.place.zone for i in pool.instances if i.instance_type == name}
    shown |= {failed.zone for failed in errors if failed.instance_type in (name, None)}
    if snapshot.offerings.get(name):
        return snapshot.offerings[name] | {zone for zone in shown if zone}
    listed_nowhere = name in snapshot.offerings  # a poll asked, and no zone answered
    implied = pool.live or name in snapshot.instance_types or _read_for(snapshot, pool)
    return set() if (listed_nowhere or (implied and snapshot.offerings)) and not shown else None


def _read_for(snapshot: Snapshot, pool: Pool) -> bool:
    """Whether offerings cover a config file: they hold all types, or one that only it lists."""
    in_use = {name for live in snapshot.pools if live.live for name in live.instance_types}
    in_use |= {r.instance_type or "" for r in snapshot.reservations.values()}
    only_ours = {*pool.instance_types} - in_use
    return len(snapshot.offerings) > 100 or bool(only_ours & snapshot.offerings.keys())


def _gaps(snapshot: Snapshot, zones: list[str], known: dict[str, set[str]]) -> dict[str, list[str]]:
    """By type, those of `zones` that do not offer it, or the region."""
    gaps = {}
    for name, offering in known.items():
        by_zone_name = snapshot.region not in offering and not any("-az" in z for z in offering)
        if not offering:
            gaps[name] = [snapshot.region or "the region"]
        elif by_zone_name and (missing := [zone for zone in zones if zone not in offering]):
            gaps[name] = missing
    return gaps


def _deciding_errors(snapshot: Snapshot, pool: Pool, stops: bool) -> list[LaunchAttempt]:
    shortfall = shortfall_of(snapshot, pool)
    # Where a zone that offers the type is out of capacity, that is why nodes are missing.
    if not stops and shortfall.errors_of(ErrorType.NO_CAPACITY, ErrorType.NO_SPOT_CAPACITY):
        return []
    return shortfall.errors_of(ErrorType.TYPE_NOT_OFFERED)


def _by_the_account(snapshot: Snapshot, pool: Pool, known: dict[str, set[str]]) -> Finding | None:
    # A launcher that picks types itself tries each only in the zones that offer it.
    places = pool.places if pool.traits.lists_types else []
    zones = sorted({place.zone for place in places if place.zone})
    gaps = _gaps(snapshot, zones, known)
    if not gaps:
        return None
    nowhere = [name for name in gaps if not known[name] or gaps[name] == zones]
    stops = len(nowhere) == len(pool.launches)
    errors = _deciding_errors(snapshot, pool, stops)
    eks_refuses = pool.traits.refuses_unoffered_type and not all(known.values())
    every_zone_served = set(zones) <= set().union(*known.values())
    return pool_finding(
        snapshot,
        pool,
        type_not_offered.id,
        "; ".join(f"{name} is not offered in {listed(gaps[name])}" for name in list(gaps)[:3])
        + (". Waiting will not help." if stops else "."),
        [_offered_in(name, known[name]) for name in gaps],
        _fix(snapshot, pool, known, nowhere),
        errors=errors,
        explains=CausePriority.CONTRADICTION if stops else CausePriority.NOTHING,
        breaks_config=stops or eks_refuses,
        setting="types",
        info_only=every_zone_served and not (nowhere or errors or pool.buys_on_demand),
    )


def _offered_in(name: str, zones: set[str]) -> Evidence:
    return Evidence(f"{name} is offered in {listed(sorted(zones)) or 'no zone here'}.")


def _fix(snapshot: Snapshot, pool: Pool, known: dict[str, set[str]], nowhere: list[str]) -> Fix:
    rest = [name for name in pool.instance_types if name not in nowhere]
    if nowhere and rest:
        return fixes.set_types(
            snapshot, pool, rest, f"Remove {listed(nowhere)} from the pool's instance types."
        )
    good = set.intersection(*known.values())
    own = [p.subnet_id for p in pool.places if p.subnet_id and p.zone in good]
    roomiest_last = reversed(other_subnets(snapshot, pool))
    others = {s.place.zone: s.id for s in roomiest_last if s.place.zone in good}
    advice = (
        f"Launch only in {listed(sorted(good))}, or use another instance type."
        if good
        else "Use another instance type."
    )
    return fixes.set_subnets(snapshot, pool, own or sorted(others.values()), advice)


def _by_the_catalogue(snapshot: Snapshot, pool: Pool, absent: list[str], region: str) -> Finding:
    rest = [name for name in pool.instance_types if name not in absent]
    refusal = ""
    if pool.traits.refuses_unoffered_type:
        refusal = " EKS rejects the whole node group if one of its types is not offered."
    advice = f"Remove {listed(absent)}, or check against the account with --live."
    finding = pool_finding(
        snapshot,
        pool,
        type_not_offered.id,
        f"nodegap's bundled catalogue does not list {listed(absent)} in {region}.{refusal}",
        [
            Evidence(
                "AWS may have added the type since the catalogue was made.",
                location=pool.locate("types"),
            )
        ],
        fixes.set_types(snapshot, pool, rest, advice) if rest else Fix(advice, tool=pool.tool),
        setting="types",
    )
    return replace(finding, confidence=Confidence.LIKELY)


def _note(pool: Pool, types: list[str]) -> Finding:
    return Finding(
        rule=type_not_offered.id,
        subject=pool.name,
        severity=Severity.INFO,
        confidence=Confidence.POSSIBLE,
        summary=f"nodegap's bundled catalogue does not know {listed(types)}, which may be new, "
        "retired or misspelt.",
        evidence=(
            Evidence(
                f"The pool lists {listed(pool.instance_types)}.", location=pool.locate("types")
            ),
        ),
        fix=Fix("Check the spelling, or check against the account with --live."),
        location=pool.locate("types"),
    )
