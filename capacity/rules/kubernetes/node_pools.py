"""NodePools for which Karpenter launches nothing, or not what was hoped for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from capacity.analysis.kubernetes import node_pools
from capacity.analysis.kubernetes.node_labels import CAPACITY_TYPE
from capacity.analysis.reservation_matches import on_demand_instances
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.karpenter import ON_DEMAND, SPOT, Condition
from capacity.core.kubernetes.quantities import amount
from capacity.core.kubernetes.state import NodePool
from capacity.core.pools import Pool
from capacity.core.resources import Instance
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import paying, quote
from capacity.rules.pool_findings import pool_finding
from capacity.wording import counted

RECONCILING = timedelta(minutes=10)  # a condition is Unknown for a while after each edit
BEFORE_FALLBACK = timedelta(minutes=5)  # Karpenter avoids what EC2 has refused for three minutes

# What keeps every Spot launch away until someone acts, and that act.
_LASTING = {
    ErrorType.SPOT_QUOTA: "Ask for a higher Spot vCPU quota in Service Quotas.",
    ErrorType.ACCOUNT_RESTRICTED: "Create Spot's service-linked role with `aws iam "
    "create-service-linked-role --aws-service-name spot.amazonaws.com`.",
}


@pool_rule(
    "node-pool-not-ready",
    priority=345,
    uses=(ResourceType.KUBERNETES,),
    title="NodePool not ready",
    meaning="A NodePool or its node class is not Ready, so Karpenter launches nothing for it. An "
    "error while the pool is short or pods wait for it, and otherwise a warning.",
    evidence="The status conditions that are not true.",
    fix="Fix the problem that the condition reports.",
)
def node_pool_not_ready(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    node_pool = node_pools.node_pool_of(snapshot, pool)
    if node_pool is None or not pool.live or pool.deleting:
        return
    faults = [f for f in (*node_pool.node_class.faults, *node_pool.faults) if _lasts(snapshot, f)]
    if not faults:
        yield RuledOut(node_pool_not_ready.id, pool.name, "The NodePool reports no fault.")
        return
    first, node_class = faults[0], node_pool.node_class
    of_class = first in node_class.faults or "NodeClass" in first.type + first.message
    subject = node_class.label if of_class else f"NodePool {node_pool.name}"
    finding = pool_finding(
        snapshot,
        pool,
        node_pool_not_ready.id,
        f"Karpenter launches nothing for the pool, since {subject} is not ready: "
        f"{(first.message or first.reason).rstrip('.')}.",
        [Evidence(fault.text, quoted=True, at=fault.since) for fault in faults[:4]],
        fixes.show_template(
            snapshot, pool, f"Read the status conditions of {subject}, and fix what they report."
        ),
        explains=CausePriority.STOPPED,
    )
    shared = f"{node_pool_not_ready.id} {pool.cluster} {subject}"
    yield replace(finding, since=first.since, shared_cause=shared)


def _lasts(snapshot: Snapshot, fault: Condition) -> bool:
    return not fault.unknown or bool(fault.since and snapshot.at - fault.since >= RECONCILING)


@pool_rule(
    "replicas-above-limit",
    priority=342,
    uses=(ResourceType.KUBERNETES,),
    title="Replicas above the NodePool's limit",
    meaning="A static NodePool's `spec.replicas` is more than its `limits.nodes`. An error once "
    "the pool has reached the limit, or in a manifest.",
    evidence="Both numbers.",
    fix="Raise the limit, or lower the replicas.",
)
def replicas_above_limit(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    node_pool = node_pools.node_pool_of(snapshot, pool)
    if node_pool is None or node_pool.replicas is None or "nodes" not in node_pool.limits:
        return
    replicas, limit = node_pool.replicas, node_pool.limits["nodes"] // amount("nodes", 1)
    if replicas > limit:
        advice = "Raise the limit, or lower the replicas."
        yield pool_finding(
            snapshot,
            pool,
            replicas_above_limit.id,
            f"The NodePool asks for {counted(replicas, 'replica')}, but its limits.nodes is "
            f"{limit}.",
            [],
            fixes.change_pool(pool, advice, limit=("nodes", str(replicas))),
            explains=CausePriority.STOPPED
            if (pool.obtained or 0) >= limit
            else CausePriority.NOTHING,
            breaks_config=True,
        )


@pool_rule(
    "spot-fallback",
    priority=142,
    uses=(ResourceType.KUBERNETES,),
    title="On-Demand in place of Spot",
    meaning="A NodePool allows Spot, but runs On-Demand nodes whose pods could use Spot. A "
    "warning if a quota or a missing service role blocks Spot, and otherwise info. For other "
    "launchers, nodegap gives only the warning, based on CloudTrail.",
    evidence="The instances, and the Spot failure just before them, if one is recorded.",
    fix="Fix what blocks Spot launches, or allow more types and zones.",
)
def spot_fallback(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    node_pool = node_pools.node_pool_of(snapshot, pool)
    bought = _could_be_spot(snapshot, pool, node_pool) if node_pool else _after_spot_failed(pool)
    if not bought:
        return
    errors = _spot_failures(pool, bought)
    lasting = next((failed for failed in errors if _still_stops_spot(pool, failed)), None)
    reason = "no Spot failure is recorded, and Karpenter's Events last only about an hour"
    if errors:
        reason = "Spot launches failed"
    advice = "Allow more instance types and zones. Consolidation returns to Spot when it can."
    yield Finding(
        rule=spot_fallback.id,
        subject=pool.name,
        severity=Severity.WARNING if lasting else Severity.INFO,
        confidence=Confidence.LIKELY,
        summary=f"The pool runs {counted(len(bought), 'On-Demand node')} though it allows Spot: "
        f"{reason}.",
        evidence=(paying(bought), *map(quote, [lasting] if lasting else errors[:1])),
        fix=Fix(_LASTING[lasting.error_type] if lasting else advice, tool=pool.tool),
    )


def _could_be_spot(snapshot: Snapshot, pool: Pool, node_pool: NodePool) -> list[Instance]:
    if not {SPOT, ON_DEMAND} <= {*node_pools.listed_values(node_pool.requirements, CAPACITY_TYPE)}:
        return []
    claims = node_pools.claims_of(snapshot, pool)
    pinned = {c.instance_id for c in claims if not node_pools.allows(c.requirements, SPOT)}
    return [instance for instance in on_demand_instances(pool) if instance.id not in pinned]


def _after_spot_failed(pool: Pool) -> list[Instance]:
    """Only its calls show that a script wants Spot. A group never falls back to On-Demand."""
    refusals = [a for a in pool.attempts if a.market == SPOT and a.error_type in _LASTING]
    if pool.group_name or not refusals:
        return []
    times = [failed.at for failed in refusals if failed.at and _still_stops_spot(pool, failed)]
    return [
        instance
        for instance in on_demand_instances(pool)
        if (launched := instance.launched_at)
        and any(timedelta() <= launched - time <= BEFORE_FALLBACK for time in times)
    ]


def _spot_failures(pool: Pool, bought: list[Instance]) -> list[LaunchAttempt]:
    """Karpenter tries Spot first, so a failure just before an On-Demand launch was for Spot."""
    times = [instance.launched_at for instance in bought if instance.launched_at]
    return [
        failed
        for failed in pool.attempts
        if failed.failed and failed.at and failed.market != "on-demand"
        if failed.error_type in _LASTING
        or any(timedelta() <= time - failed.at <= BEFORE_FALLBACK for time in times)
    ]


def _still_stops_spot(pool: Pool, failed: LaunchAttempt) -> bool:
    spot_times = (i.launched_at for i in pool.instances if i.market == SPOT)
    return (
        failed.error_type in _LASTING
        and "spot" in failed.text.lower()
        and not any(time and failed.at and time > failed.at for time in spot_times)
    )
