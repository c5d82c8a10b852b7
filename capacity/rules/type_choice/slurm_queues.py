"""Allocation strategies that cannot work, and nodes that landed in a later subnet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.parallelcluster import (
    ALL_STRATEGIES,
    PRIORITIZED,
    STRATEGIES,
    ComputeResource,
    SlurmQueue,
)
from capacity.core.pools import Pool, Tool
from capacity.core.resources import Instance
from capacity.core.rule import lacking, snapshot_rule
from capacity.core.snapshot import Snapshot


@snapshot_rule(
    "allocation-strategy-invalid",
    priority=230,
    title="Allocation strategy is invalid",
    meaning="The strategy is not valid with the capacity type, or with a single-zone option.",
    evidence="The strategy's line, and the strategies that the capacity type allows.",
    fix="Choose one of the listed strategies; a Capacity Block takes none.",
)
def strategy_invalid(snapshot: Snapshot) -> Iterator[RuleResult]:
    for queue in snapshot.slurm_queues:
        for resource in queue.resources:
            yield from _check_queue_strategy(queue, resource)
    for pool in snapshot.pools:
        if not pool.live and pool.traits.has_group_strategies:
            yield from _check_group_strategy(pool)


def _check_queue_strategy(queue: SlurmQueue, resource: ComputeResource) -> Iterator[RuleResult]:
    pool, kind, strategy = resource.pool, queue.capacity_type, queue.strategy
    where = pool.locate("strategy")
    if kind is None or not queue.strategy_known:
        reason = (
            "CapacityType or AllocationStrategy is not a literal value: check the rendered file"
        )
        yield NotChecked(strategy_invalid.id, reason, pool.name, location=where)
        return
    valid = STRATEGIES[kind]
    allowed = f"{kind} allows {', '.join(valid) or 'no AllocationStrategy'}"
    evidence = [Evidence(f"AllocationStrategy is {strategy or 'not set'}", location=where)]
    evidence.append(Evidence(allowed, location=pool.locate("market")))
    wrong = strategy is not None and strategy not in valid
    severity = Severity.ERROR
    if wrong and (resource.flexible or strategy not in ALL_STRATEGIES):
        summary = f"AllocationStrategy {strategy} is not valid with CapacityType {kind}: {allowed}."
    elif queue.single_zone and not queue.prioritized:
        summary = (
            "EnableSingleAvailabilityZone needs the AllocationStrategy "
            f"{' or '.join(PRIORITIZED.values())}, and queue {queue.name} has "
            f"{strategy or 'no AllocationStrategy'}."
        )
        where = queue.single_zone
        evidence.append(Evidence("EnableSingleAvailabilityZone is true", location=where))
    elif wrong:
        severity = Severity.INFO
        summary = (
            f"{strategy} is not valid with {kind}, but has no effect with a single InstanceType"
        )
    else:
        return
    fix = _strategy_fix(queue, kind)
    yield Finding(
        strategy_invalid.id,
        pool.name,
        severity,
        Confidence.CONFIRMED,
        summary,
        (*evidence,),
        fix,
        location=where,
    )


def _strategy_fix(queue: SlurmQueue, kind: str) -> Fix:
    if kind not in PRIORITIZED:
        keys = "AllocationStrategy" + (
            " and EnableSingleAvailabilityZone" * bool(queue.single_zone)
        )
        return Fix(f"Remove {keys} from queue {queue.name}.", tool=Tool.PARALLELCLUSTER)
    wants_order = queue.single_zone or "priorit" in (queue.strategy or "").lower()
    choice = PRIORITIZED[kind] if wants_order else "lowest-price"
    summary = f"Set the AllocationStrategy of queue {queue.name} to {choice}"
    if wants_order:
        summary += ", which follows the listed order (ParallelCluster 3.14.0 or later)"
    return Fix(f"{summary}.", f"AllocationStrategy: {choice}", "yaml", Tool.PARALLELCLUSTER)


def _check_group_strategy(pool: Pool) -> Iterator[Finding]:
    """Auto Scaling accepts the same strategies for each market as ParallelCluster."""
    for market, strategy, valid in (
        ("On-Demand", pool.on_demand_strategy, STRATEGIES["ONDEMAND"]),
        ("Spot", pool.spot_strategy, STRATEGIES["SPOT"]),
    ):
        if strategy and strategy not in valid and re.fullmatch(r"[a-z-]+", strategy):
            where, choices = pool.locate("strategy"), ", ".join(valid)
            yield Finding(
                strategy_invalid.id,
                pool.name,
                Severity.ERROR,
                Confidence.CONFIRMED,
                f"{strategy} is not a valid {market} allocation strategy: Auto Scaling allows "
                f"{choices}.",
                (Evidence(f"The {market} allocation strategy is {strategy}", location=where),),
                Fix(f"Set the {market} allocation strategy to one of {choices}.", tool=pool.tool),
                location=where,
            )


@snapshot_rule(
    "subnet-fallback",
    priority=220,
    uses=(ResourceType.INSTANCES,),
    title="Nodes are not in the first subnet",
    meaning="A ParallelCluster queue ranks its subnets, and nodes run in a later one.",
    evidence="The order of subnets, and the nodes in each later one.",
    fix="List only the first subnet if jobs need one zone, and reserve capacity there.",
)
def subnet_fallback(snapshot: Snapshot) -> Iterator[RuleResult]:
    for queue in snapshot.slurm_queues:
        for resource in queue.resources:
            if queue.prioritized and resource.flexible and len(resource.pool.places) != 1:
                yield from _check_resource_subnets(snapshot, queue, resource)
    described = {r.pool.name for queue in snapshot.slurm_queues for r in queue.resources}
    for pool in snapshot.pools:
        unread = pool.traits.lists_subnets and pool.name not in described
        if unread and len(pool.places) > 1:
            reason = "only the cluster's YAML gives the order of subnets: add it to the input"
            yield NotChecked(subnet_fallback.id, reason, pool.name)


def _check_resource_subnets(
    snapshot: Snapshot, queue: SlurmQueue, resource: ComputeResource
) -> Iterator[RuleResult]:
    pool = resource.pool
    later = {place.subnet_id for place in pool.places[1:]} - {p.subnet_id for p in pool.places[:1]}
    # ParallelCluster uses reservations first, wherever they are.
    fallen_back = [
        n for n in resource.nodes or () if n.place.subnet_id in later and not n.reservation_id
    ]
    if fallen_back:
        yield _fallback(snapshot, queue, resource, fallen_back)
    elif not pool.places:
        yield NotChecked(subnet_fallback.id, "SubnetIds are not literal values", pool.name)
    elif queue.rival_clusters:
        reason = (
            f"cannot tell whether this file describes {' or '.join(queue.rival_clusters)}: "
            "name the file after its cluster"
        )
        yield NotChecked(subnet_fallback.id, reason, pool.name)
    elif unread := lacking(snapshot, subnet_fallback.id, pool.name, ResourceType.INSTANCES):
        yield unread


def _fallback(
    snapshot: Snapshot, queue: SlurmQueue, resource: ComputeResource, fallen_back: list[Instance]
) -> Finding:
    pool = resource.pool
    first, where = pool.places[0], pool.locate("places")
    subnets = [place.subnet_id for place in pool.places]
    evidence = [
        Evidence(
            f"The allocation strategy {queue.strategy} ranks by instance type first, then by "
            "subnet: " + ", ".join(map(str, subnets)),
            location=where,
        )
    ]
    for (instance_type, place), count in Counter(
        (n.instance_type, n.place) for n in fallen_back
    ).items():
        text = f"{count} × {instance_type} in {place.subnet_id}, {place.zone_label}"
        rank = subnets.index(place.subnet_id) + 1
        evidence.append(
            Evidence(f"{text}, which is number {rank} in SubnetIds", ref=place.subnet_id or "")
        )
    evidence.append(Evidence(_why_not_first(snapshot, pool, fallen_back)))
    landed = ", ".join(sorted({str(node.place.subnet_id) for node in fallen_back}))
    return Finding(
        subnet_fallback.id,
        pool.name,
        Severity.WARNING,
        Confidence.CONFIRMED,
        f"{len(fallen_back)} of {len(resource.nodes or ())} nodes run in {landed}, not in the "
        f"first choice {first.subnet_id}.",
        tuple(evidence),
        Fix(
            "If jobs need one zone, list only that subnet, and reserve capacity there. Launches "
            "will then fail instead of falling back to another subnet.",
            f"Networking:\n  SubnetIds:\n    - {first.subnet_id}",
            "yaml",
            Tool.PARALLELCLUSTER,
            replaces_nodes=True,
        ),
        location=where,
    )


def _why_not_first(snapshot: Snapshot, pool: Pool, fallen_back: list[Instance]) -> str:
    first = pool.places[0]
    subnet = snapshot.subnets.get(first.subnet_id or "")
    if subnet and subnet.free_addresses == 0:
        return f"{subnet.id} has no free addresses"
    for name in sorted({node.instance_type for node in fallen_back}):
        offered = snapshot.offerings.get(name, set())
        by_zone = any(node.place.zone in offered for node in fallen_back)
        if (
            snapshot.has(ResourceType.OFFERINGS)
            and by_zone
            and first.zone
            and first.zone not in offered
        ):
            return f"{name} is not offered in {first.zone_label}"
    return "The input does not show why. The head node's slurm_resume log may have EC2's errors."
