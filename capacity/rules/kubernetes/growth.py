"""Pools that cannot grow for the pods that wait on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from capacity.analysis.kubernetes import ceilings
from capacity.analysis.kubernetes.fit import Fit, Fitter, Verdict
from capacity.analysis.kubernetes.pending_pods import GRACE
from capacity.analysis.kubernetes.waiting_pods import new_nodes_for, nodes_to_hold
from capacity.analysis.shortfall import shortfall_of
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.quantities import MEMORY, MIB, spell
from capacity.core.kubernetes.state import Workload
from capacity.core.pools import Pool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.kubernetes.node_supply import FIT_DATA, other_node_sources, scheduler_message
from capacity.rules.managed.batch import jobs_at_maximum
from capacity.wording import counted, few


@dataclass(frozen=True)
class _Waiting:
    workload: Workload
    fit: Fit
    ceiling: str  # what stops the pool: "its maximum of 4 instances"


@snapshot_rule(
    "pool-at-max",
    priority=200,
    uses=FIT_DATA,
    about_demand=True,
    title="The pool is at its maximum",
    meaning="Pods that would fit a new node have waited five minutes, and every pool that they "
    "can use is at its maximum size or its Karpenter limit. Or Batch jobs have waited ten minutes "
    "on environments that are at maxvCpus.",
    evidence="The scheduler's message, the waiting workloads and the node that would hold them.",
    fix="Raise the pool's maximum.",
)
def pool_at_max(snapshot: Snapshot) -> Iterator[RuleResult]:
    yield from jobs_at_maximum(snapshot, pool_at_max.id)
    by_pool = defaultdict(list)
    live = {pool.name: pool for pool in snapshot.pools if pool.live}
    for workload in snapshot.kubernetes.workloads:
        waited = workload.since is None or snapshot.at - workload.since >= GRACE
        fits = new_nodes_for(snapshot, workload) if waited else []
        each = (ceilings.ceiling(snapshot, live.get(fit.offer.pool), fit) for fit in fits)
        stops = list(takewhile(lambda stop: stop != "", each))
        if not fits or len(stops) < len(fits):
            continue  # a pool can still grow for it
        offers = snapshot.derived(Fitter).offers_in(workload.cluster)
        if doubt := other_node_sources(snapshot, workload.cluster, offers) or _doubt(fits, stops):
            yield from (NotChecked(pool_at_max.id, doubt, fit.offer.pool) for fit in fits)
            continue
        for fit, ceiling in zip(fits, stops, strict=True):
            if fit.verdict is Verdict.FITS and ceiling:
                by_pool[fit.offer.pool].append(_Waiting(workload, fit, ceiling))
    for name, waiting in by_pool.items():
        yield _at_maximum(snapshot, live[name], waiting)


def _doubt(fits: list[Fit], stops: list[str | None]) -> str | None:
    if len({fit.offer.cluster for fit in fits} - {None}) > 1:
        return (
            "pods are waiting, but their cluster is not known: save the pods in the same folder as "
            "that cluster's nodes"
        )
    unknown = [fit.offer.pool for fit, ceiling in zip(fits, stops, strict=True) if not ceiling]
    if not unknown:
        return None
    return f"pods wait, and the maximum of {few(unknown)} is not known: add --live"


def _at_maximum(snapshot: Snapshot, pool: Pool, waiting: list[_Waiting]) -> Finding:
    first = min(waiting, key=lambda each: each.workload.since or snapshot.at)
    owners = sorted({each.workload.name for each in waiting})
    is_cause = shortfall_of(snapshot, pool).waiting and not pool.gap
    pods = "1 pod waits" if len(waiting) == 1 else f"{len(waiting)} pods wait"
    return Finding(
        rule=pool_at_max.id,
        subject=pool.name,
        severity=Severity.WARNING
        if all(w.workload.expendable for w in waiting)
        else Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"{pods} for a new node, but the pool is at {first.ceiling}.",
        evidence=(
            *scheduler_message(first.workload),
            Evidence(f"Waiting: {few(owners)}", background=bool(is_cause)),
            Evidence(f"{first.workload.name} fits an empty {first.fit.offer.label}", ref=pool.name),
        ),
        fix=_raise_maximum(snapshot, pool, waiting),
        since=first.workload.since,
        explains=CausePriority.STOPPED if is_cause else CausePriority.NOTHING,
    )


def _raise_maximum(snapshot: Snapshot, pool: Pool, waiting: list[_Waiting]) -> Fix:
    more, fit = nodes_to_hold([each.fit for each in waiting]), waiting[0].fit
    summary = f"Raise the pool's maximum by about {counted(more, 'node')}."
    if node_pool := ceilings.limiting_node_pool(snapshot, pool):
        resource = ceilings.limit_reached(snapshot, node_pool, fit)
        info = snapshot.type_info(fit.offer.instance_type)
        whole = (info.memory_mib or 0) * MIB if info and resource == MEMORY else 0
        each = whole or ceilings.one_more(snapshot, fit, resource)
        limit = spell(resource, node_pool.limits[resource] + more * each)
        return fixes.change_pool(pool, summary, limit=(resource, limit))
    size = (pool.max_size or 0) + more * (snapshot.units_of(pool, fit.offer.instance_type) or 1)
    return fixes.change_pool(pool, summary, max_size=size)
