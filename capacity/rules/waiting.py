"""Work that waits on a pool for which no other rule finds a cause."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.analysis.arrivals import launches_never_join
from capacity.analysis.kubernetes import autoscaler
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.waiting import waiting_since
from capacity.analysis.waiting_evidence import how_long
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.state import same_cluster
from capacity.core.pools import Pool
from capacity.core.rule import concluding_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import counts
from capacity.rules.pool_findings import subjects_with_errors
from capacity.wording import amount


@concluding_rule(
    "work-waiting",
    priority=253,
    uses=(ResourceType.KUBERNETES, ResourceType.RAY),
    about_demand=True,
    title="Work waits, and no node is coming",
    meaning="Pods, Ray demands or Batch jobs have waited ten minutes, a new node of this pool "
    "would serve them, none is on its way, and no other rule explains why.",
    evidence="What waits and since when, with the scheduler's and the autoscaler's messages.",
    fix="Read the autoscaler's log, or add the nodes by hand.",
)
def work_waiting(snapshot: Snapshot, results: list[RuleResult]) -> Iterator[RuleResult]:
    explained = subjects_with_errors(results)
    for pool in snapshot.pools:
        shortfall = shortfall_of(snapshot, pool)
        if shortfall.unasked and pool.name not in explained:
            yield Finding(
                rule=work_waiting.id,
                subject=pool.name,
                severity=Severity.ERROR,
                confidence=Confidence.POSSIBLE,
                summary=f"{how_long(snapshot, shortfall.waiting)}, and no node is coming. "
                + _conclusion(snapshot, pool),
                evidence=(counts(pool), *_observations(snapshot, pool)),
                fix=_fix(snapshot, pool),
                explains=CausePriority.SYMPTOM,
                not_seen=tuple({work.doubt: None for work in shortfall.waiting if work.doubt}),
            )


def _lacks_autoscaler(snapshot: Snapshot, pool: Pool) -> bool:
    return bool(pool.node and pool.group_name) and not autoscaler.is_present(snapshot, pool.cluster)


def _conclusion(snapshot: Snapshot, pool: Pool) -> str:
    """Any autoscaler would have left an Event on a pod that has waited this long."""
    silent = snapshot.kubernetes.was_read("Event", pool.cluster) and not any(
        work.autoscaler_message for work in shortfall_of(snapshot, pool).waiting
    )
    karpenter = any(same_cluster(p.cluster, pool.cluster) for p in snapshot.kubernetes.node_pools)
    if silent and _lacks_autoscaler(snapshot, pool) and not karpenter:
        return (
            "No autoscaler was found in the cluster. Without one, an Auto Scaling group does "
            "not grow for pending pods."
        )
    return "nodegap could not find the cause."


def _observations(snapshot: Snapshot, pool: Pool) -> Iterator[Evidence]:
    if not snapshot.has(pool.attempts_from):
        yield Evidence("The pool's failed launches, if it has any, were not read.")
    since = waiting_since(shortfall_of(snapshot, pool).waiting)
    if since and launches_never_join(snapshot, pool, since):
        yield Evidence(
            "Instances were launched and ended while the pods waited, and none is a node. They "
            "may be failing to join the cluster: read the boot log of the newest."
        )
    moves_its_maximum = pool.group_name and pool.traits.managed_by  # as Batch does with its groups
    if (
        pool.max_size is not None
        and (pool.obtained or 0) >= pool.max_size
        and not moves_its_maximum
    ):
        yield Evidence(f"The pool is at its maximum size of {amount(pool.max_size, pool.unit)}.")
    if _lacks_autoscaler(snapshot, pool):
        yield Evidence("nodegap saw no sign of cluster-autoscaler in the cluster.")
    if pool.node and not snapshot.kubernetes.was_read("Event", pool.cluster):
        yield Evidence("Kubernetes Events, where an autoscaler gives its reasons, were not read.")


def _fix(snapshot: Snapshot, pool: Pool) -> Fix:
    if pool.node is None:
        return fixes.show_activities(snapshot, pool, "Read the log of whatever scales this pool.")
    advice = "Read the autoscaler's log, and the events of the pods."
    if _lacks_autoscaler(snapshot, pool):
        advice = "Check that an autoscaler runs. If you scale by hand, raise the desired capacity."
    return Fix(
        advice, "kubectl get events --all-namespaces --field-selector involvedObject.kind=Pod"
    )
