"""Types that a zone or a region does not offer, so that waiting cannot help."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.matching import vpcs_of
from capacity.analysis.reservation_matches import in_account
from capacity.analysis.shortfall import shortfall_of
from capacity.core import catalogue
from capacity.core.attempts import ErrorType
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
from capacity.rules.pool_findings import pool_finding
from capacity.wording import listed


@pool_rule(
    "type-not-offered",
    priority=400,
    uses=(ResourceType.OFFERINGS,),
    title="Type not offered",
    meaning="A listed type is not offered in one of the pool's zones, or in the region. From the "
    "bundled catalogue alone this is a warning, and a type that it lacks is a note.",
    evidence="The zones that offer the type.",
    fix="Use those zones, or another type.",
)
def type_not_offered(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if pool.live and not pool.group_name and pool.requested is None:
        return  # what runs is offered
    region = pool.region or snapshot.region
    offered = {name: _zones_offering(snapshot, pool, name) for name in pool.instance_types}
    known = {name: zones for name, zones in offered.items() if zones is not None}
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.TYPE_NOT_OFFERED)
    unknown = [name for name in offered if name not in known]
    absent = [name for name in unknown if region and catalogue.offered(name, region) is False]
    absent = [name for name in absent if all(i.instance_type != name for i in pool.instances)]
    uncatalogued = [name for name in unknown if snapshot.type_info(name) is None]

    if finding := _by_the_account(snapshot, pool, known):
        yield finding
    elif errors:
        what = listed(f"{f.instance_type or 'its type'} in {f.zone or 'its zone'}" for f in errors)
        fix = fixes.show_activities(
            snapshot, pool, "Use a zone that offers the type, or another type."
        )
        yield pool_finding(
            snapshot,
            pool,
            type_not_offered.id,
            f"AWS does not offer {what}.",
            [],
            fix,
            errors=errors,
        )
    elif absent:
        yield _by_the_catalogue(snapshot, pool, absent, str(region))
    elif uncatalogued and not pool.live:
        yield _note(pool, uncatalogued)
    elif (
        unknown
        and pool.live
        and (unread := lacking(snapshot, type_not_offered.id, pool.name, ResourceType.OFFERINGS))
    ):
        yield unread
    elif unknown and not pool.live and snapshot.has(ResourceType.OFFERINGS):
        reason = f"the offerings that were read do not cover {listed(unknown)}"
        yield NotChecked(type_not_offered.id, reason, pool.name)
    elif not unknown:
        yield RuledOut(type_not_offered.id, pool.name, "Its types are offered in its zones.")


def _zones_offering(snapshot: Snapshot, pool: Pool, name: str) -> set[str] | None:
    """Offerings are often read for a few types only, so a type's absence may mean nothing."""
    if not snapshot.has(ResourceType.OFFERINGS) or not in_account(snapshot, pool):
        return None
    # Where a type runs, or has run dry, it is offered, whatever a filtered file leaves out.
    dry = shortfall_of(snapshot, pool).errors_of(ErrorType.NO_CAPACITY)
    shown = {i.place.zone for i in pool.instances if i.instance_type == name}
    shown |= {failed.zone for failed in dry if failed.instance_type in (name, None)}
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


def _by_the_account(snapshot: Snapshot, pool: Pool, known: dict[str, set[str]]) -> Finding | None:
    zones = sorted({place.zone for place in pool.places if place.zone})
    gaps = {}
    for name, offering in known.items():
        by_zone = snapshot.region not in offering and not any("-az" in z for z in offering)
        lacking_zones = [z for z in zones if by_zone and z not in offering]
        if lacking_zones or not offering:
            gaps[name] = lacking_zones if offering else [snapshot.region or "the region"]
    if not gaps:
        return None
    nowhere = [name for name in gaps if not known[name] or gaps[name] == zones]
    total = len(nowhere) == len(pool.launches)
    shortfall = shortfall_of(snapshot, pool)
    # Where another zone offers the type and has run dry, that is why nodes are missing.
    dry_elsewhere = not total and shortfall.errors_of(
        ErrorType.NO_CAPACITY, ErrorType.NO_SPOT_CAPACITY
    )
    eks_refuses = pool.traits.refuses_unoffered_type and not all(known.values())
    every_zone_served = all(any(z in offering for offering in known.values()) for z in zones)
    errors = [] if dry_elsewhere else shortfall.errors_of(ErrorType.TYPE_NOT_OFFERED)
    return pool_finding(
        snapshot,
        pool,
        type_not_offered.id,
        "; ".join(f"{name} is not offered in {listed(gaps[name])}" for name in list(gaps)[:3])
        + (". Waiting will not help." if total else "."),
        [
            Evidence(f"{name} is offered in {listed(sorted(known[name])) or 'no zone here'}.")
            for name in gaps
        ],
        _fix(snapshot, pool, known, nowhere),
        errors=errors,
        explains=CausePriority.CONTRADICTION if total else CausePriority.NOTHING,
        breaks_config=total or eks_refuses,
        setting="types",
        info_only=not (nowhere or errors or pool.buys_on_demand) and every_zone_served,
    )


def _fix(snapshot: Snapshot, pool: Pool, known: dict[str, set[str]], nowhere: list[str]) -> Fix:
    rest = [name for name in pool.instance_types if name not in nowhere]
    if nowhere and rest:
        return fixes.set_types(snapshot, pool, rest, f"Remove {listed(nowhere)} from the list.")
    good = set.intersection(*known.values())
    own = [p.subnet_id for p in pool.places if p.subnet_id and p.zone in good]
    networks = vpcs_of(pool.places, snapshot.subnets.values())
    others = {
        s.place.zone: s.id
        for s in snapshot.subnets.values()
        if s.vpc_id in networks and s.place.zone in good
    }
    advice = (
        f"Launch in {listed(sorted(good))}, or use another type." if good else "Use another type."
    )
    return fixes.set_subnets(snapshot, pool, own or list(others.values()), advice)


def _by_the_catalogue(snapshot: Snapshot, pool: Pool, absent: list[str], region: str) -> Finding:
    rest = [name for name in pool.instance_types if name not in absent]
    refusal = ""
    if pool.traits.refuses_unoffered_type:
        refusal = " EKS refuses a whole node group for one such type."
    advice = f"Remove {listed(absent)}, or check against the account with --live."
    finding = pool_finding(
        snapshot,
        pool,
        type_not_offered.id,
        f"The bundled catalogue does not list {listed(absent)} in {region}.{refusal}",
        [
            Evidence(
                "AWS may have added it since the catalogue was made.", location=pool.locate("types")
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
        summary=f"The bundled catalogue does not know {listed(types)}, which may be new, "
        "retired or misspelt.",
        evidence=(
            Evidence(f"It lists {listed(pool.instance_types)}.", location=pool.locate("types")),
        ),
        fix=Fix("Check the spelling, or check against the account with --live."),
        location=pool.locate("types"),
    )
