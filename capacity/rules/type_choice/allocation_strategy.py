"""Instance types listed in a costly order, or under a strategy that ignores order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations

from capacity.analysis.reservation_matches import matches_of, on_demand_instances
from capacity.core.coverage import ResourceType
from capacity.core.findings import Confidence, Evidence, Finding, Fix, RuleResult, Severity
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Instance
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import launch_records, paying, quote, waste
from capacity.rules.type_choice.cost_ratio import Ratio, cost_ratio
from capacity.wording import counted, listed

MOST_COMPARED = 60  # pairs grow as the square, and Auto Scaling takes only 40 types
ORDERED = ("prioritized", "capacity-optimized-prioritized")


def _strategies_in_use(pool: Pool) -> list[str]:
    buys_spot = pool.on_demand_percent < 100 and (pool.max_size or 1 << 30) > pool.on_demand_base
    in_use = (
        pool.on_demand_strategy if pool.buys_on_demand else None,
        pool.spot_strategy if buys_spot else None,
    )
    return [strategy for strategy in in_use if strategy]


def _order(pool: Pool) -> Evidence:
    text = f"The pool's instance types, in order: {', '.join(pool.instance_types)}."
    return Evidence(text, location=pool.locate("types"))


@pool_rule(
    "type-order-costly",
    priority=280,
    title="Costlier type listed first",
    meaning="The allocation strategy follows the order of instance types, and an earlier type "
    "costs at least 1.5 times as much as a later one, per unit of weight. Without prices, sizes "
    "are compared. A reserved type may come first. Warning.",
    evidence="The order, and both prices or sizes.",
    fix="List the cheaper type first.",
)
def order_costly(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if len(pool.launches) < 2 or not {*ORDERED} & {*_strategies_in_use(pool)}:
        return
    reserved = _reserved_types(snapshot, pool)
    dearer = [
        (ratio, earlier, later)
        for earlier, later in combinations(pool.launches[:MOST_COMPARED], 2)
        if earlier.instance_type not in reserved
        and (ratio := cost_ratio(snapshot, earlier, later))
        and ratio.large
    ]
    if dearer:
        yield _listed_first(snapshot, pool, *max(dearer, key=lambda entry: entry[0].times))


def _reserved_types(snapshot: Snapshot, pool: Pool) -> set[str | None]:
    """Listing a reserved type first is right, whatever its list price."""
    first = pool.launches[0]
    if not pool.live and not snapshot.reservations and first.policy.has_target:
        return {first.instance_type}
    return {match.launch.instance_type for match in matches_of(snapshot, pool) if match.usable}


def _cheapest_first(snapshot: Snapshot, pool: Pool, baseline: LaunchSpec) -> list[str]:
    reserved = _reserved_types(snapshot, pool)

    def rank(launch: LaunchSpec) -> tuple[bool, float]:
        ratio = cost_ratio(snapshot, launch, baseline)
        return launch.instance_type not in reserved, ratio.times if ratio else math.inf

    return [x.instance_type for x in sorted(pool.launches, key=rank) if x.instance_type]


def _listed_first(
    snapshot: Snapshot, pool: Pool, ratio: Ratio, earlier: LaunchSpec, later: LaunchSpec
) -> Finding:
    running = [i for i in on_demand_instances(pool) if i.instance_type == earlier.instance_type]
    measure = "costs {:.1f} times as much" if ratio.rates else "is {:.1f} times as large"
    measure += " for each unit of weight" if earlier.weight else ""
    advice = "List the cheaper type first, if the work fits on it."
    extra = _extra_cost(ratio, running)
    return Finding(
        rule=order_costly.id,
        subject=pool.name,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED if ratio.rates else Confidence.LIKELY,
        summary=f"{earlier.instance_type} is listed before {later.instance_type}, so AWS "
        f"launches it first, although it {measure.format(ratio.times)}.",
        evidence=(
            _order(pool),
            Evidence(ratio.basis),
            *([paying(running)] if running else []),
            *waste(extra, f"more than {later.instance_type} would cost"),
        ),
        fix=fixes.set_types(snapshot, pool, _cheapest_first(snapshot, pool, later), advice),
        usd_per_hour=extra,
        rate=ratio.rates[0] if ratio.rates and running else None,
        location=pool.locate("types"),
    )


def _extra_cost(ratio: Ratio, instances: list[Instance]) -> float | None:
    if ratio.rates is None or not instances or ratio.times <= 1:
        return None
    return round(len(instances) * ratio.rates[0].usd_per_hour * (1 - 1 / ratio.times), 2)


@pool_rule(
    "type-fallback",
    priority=270,
    needs=(ResourceType.INSTANCES,),
    title="A fallback type was launched",
    meaning="Under a prioritized strategy, an On-Demand instance of a later type is running. A "
    "warning if it costs at least 1.5 times the first, else info.",
    evidence="The instances, and AWS's reason or that it recorded none.",
    fix="Replace the nodes later, or list a cheaper second choice.",
)
def type_fallback(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not pool.live or pool.on_demand_strategy != "prioritized" or len(pool.launches) < 2:
        return
    first = pool.launches[0]
    for later in pool.launches[1:]:
        running = [i for i in on_demand_instances(pool) if i.instance_type == later.instance_type]
        if not running or later.instance_type == first.instance_type:
            continue
        ratio = cost_ratio(snapshot, later, first)
        dearer = f", at {ratio.times:.1f} times the cost" if ratio and ratio.times > 1.05 else ""
        extra = _extra_cost(ratio, running) if ratio else None
        yield Finding(
            rule=type_fallback.id,
            subject=pool.name,
            severity=Severity.WARNING if ratio and ratio.large else Severity.INFO,
            confidence=Confidence.CONFIRMED,
            summary=f"The pool runs {counted(len(running), 'instance')} of {later.instance_type} "
            f"in place of its first choice {first.instance_type}{dearer}.",
            evidence=(
                _order(pool),
                paying(running),
                _why_not_first(snapshot, pool, str(first.instance_type), running),
                *([Evidence(ratio.basis)] if ratio else []),
                *waste(extra, f"more than {first.instance_type} would cost"),
            ),
            fix=Fix(
                f"Replace these nodes once {first.instance_type} is available, or list a cheaper "
                "second choice.",
                replaces_nodes=True,
                tool=pool.tool,
            ),
            usd_per_hour=extra,
            rate=ratio.rates[0] if ratio and ratio.rates else None,
        )


def _why_not_first(snapshot: Snapshot, pool: Pool, first: str, running: list[Instance]) -> Evidence:
    zones = {instance.place.zone or "" for instance in running}
    offered = snapshot.offerings.get(first)
    if offered and snapshot.region not in offered and not zones & offered:
        return Evidence(f"{first} is not offered in {listed(sorted(zones))}.")
    launched = [instance.launched_at for instance in running if instance.launched_at]
    for attempt in pool.attempts:
        if (
            attempt.failed
            and attempt.at
            and attempt.instance_type in (first, None)
            and any(abs((attempt.at - time).total_seconds()) <= 3600 for time in launched)
        ):
            return quote(attempt)
    if not snapshot.has(pool.attempts_from):
        return Evidence(f"The {launch_records(pool)}, which might give the reason, were not read.")
    return Evidence(
        "AWS recorded no reason. When a fallback succeeds, AWS may record no failed launch."
    )


@pool_rule(
    "priority-ignored",
    priority=260,
    title="AWS ignores the listed order",
    meaning="Several types or subnets are listed under a strategy that ignores order. Info.",
    evidence="The list and the strategy.",
    fix="Use a prioritized strategy, if the order matters.",
)
def priority_ignored(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    unordered = [strategy for strategy in _strategies_in_use(pool) if strategy not in ORDERED]
    # Types chosen by attributes come in no order that anyone wrote.
    types = len(pool.instance_types) > 1 and all(x.instance_type for x in pool.launches)
    subnets = pool.traits.lists_subnets and len(pool.places) > 1
    if not unordered or not (types or subnets) or not pool.traits.lists_types:
        return
    what = " and ".join(
        name for name, several in (("types", types), ("subnets", subnets)) if several
    )
    yield Finding(
        rule=priority_ignored.id,
        subject=pool.name,
        severity=Severity.INFO,
        confidence=Confidence.CONFIRMED,
        summary=f"With the allocation strategy {listed(unordered)}, AWS ignores the order of the "
        f"pool's {what}.",
        evidence=(_order(pool),),
        fix=Fix(
            "If the order matters, use prioritized for On-Demand, or "
            "capacity-optimized-prioritized for Spot."
        ),
        location=pool.locate("strategy"),
    )
