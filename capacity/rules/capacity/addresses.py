"""Subnets that have no free addresses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.findings import (
    CausePriority,
    Evidence,
    Finding,
    Fix,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.resources import Subnet
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.capacity.alternatives import other_subnets
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed


@pool_rule(
    "subnet-exhausted",
    priority=290,
    title="Subnet out of addresses",
    meaning="Launches fail because a subnet has no free IP addresses. A warning if the pool has "
    "all its nodes, but none of its subnets has an address left.",
    evidence="The free addresses of each subnet.",
    fix="Release unused IP addresses, or use a subnet that has free ones.",
)
def subnet_exhausted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.NO_ADDRESSES)
    subnets = [snapshot.subnets.get(place.subnet_id or "") for place in pool.places]
    all_full = bool(subnets) and all(subnet and subnet.free_addresses == 0 for subnet in subnets)
    if errors or (all_full and (pool.group_name or pool.requested or not pool.live)):
        yield _out_of_addresses(snapshot, pool, list(filter(None, subnets)), errors)
    else:
        yield ruled_out_by_errors(snapshot, subnet_exhausted.id, pool, "a lack of IP addresses")


def _out_of_addresses(
    snapshot: Snapshot, pool: Pool, subnets: list[Subnet], errors: list[LaunchAttempt]
) -> Finding:
    named = {failed.subnet_id for failed in errors if failed.subnet_id}
    full = sorted(named | {subnet.id for subnet in subnets if subnet.free_addresses == 0})
    has_failures = shortfall_of(snapshot, pool).latest
    finding = pool_finding(
        snapshot,
        pool,
        subnet_exhausted.id,
        f"Too few IP addresses are free in {listed(full) or 'the subnet'}.",
        [
            Evidence(
                f"{s.id} in {s.place.zone} has {s.free_addresses} free IP "
                f"{'address' if s.free_addresses == 1 else 'addresses'}.",
                ref=s.id,
            )
            for s in subnets
        ],
        _add_subnet(snapshot, pool, [subnet.id for subnet in subnets if subnet.id not in full]),
        errors=errors,
        explains=CausePriority.NOTHING if has_failures else CausePriority.CIRCUMSTANCE,
        setting="places",
    )
    return replace(finding, shared_cause=f"{subnet_exhausted.id} {listed(full)}")


def _add_subnet(snapshot: Snapshot, pool: Pool, kept: list[str]) -> Fix:
    advice = "Release unused IP addresses, or move to a subnet that has free ones."
    zones = {place.zone for place in pool.places}
    best = min(other_subnets(snapshot, pool), key=lambda s: s.place.zone not in zones, default=None)
    if best is None:
        return fixes.set_subnets(snapshot, pool, kept, advice)
    advice += f" {best.id} in {best.place.zone} has {best.free_addresses:,} free addresses."
    return fixes.set_subnets(snapshot, pool, [*kept, best.id], advice)
