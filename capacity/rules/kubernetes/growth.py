"""Pools that cannot grow for the pods that wait on them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from capacity.analysis.kubernetes.fit import Fit, Fitter, Verdict
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.quantities import CPU, MEMORY, MIB, describe, spell, total
from capacity.core.kubernetes.state import NodePool, Workload
from capacity.core.pools import Pool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.kubernetes.node_supply import FIT_DATA, other_node_sources, scheduler_message
from capacity.wording import counted, few

GRACE = timedelta(minutes=5)  # pods wait that long in any rollout
# The scheduler's words for what no new node would cure.
_NOT_ABOUT_ROOM = re.compile(
    r"persistentvolume|volume node affinity|volume zone|resourceclaim|match pod affinity", re.I
)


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
    meaning="Pods have waited five minutes that a new node would hold, and every pool open to "
    "them is at its maximum size or its Karpenter limit.",
    evidence="The scheduler's words, the waiting workloads and the node that would hold them.",
    fix="Raise the pool's maximum.",
)
def pool_at_max(snapshot: Snapshot) -> Iterator[RuleResult]:
    by_pool = defaultdict(list)
    live = {pool.name: pool for pool in snapshot.pools if pool.live}
    for workload in snapshot.kubernetes.workloads:
        fits = _new_nodes_for(snapshot, workload)
        ceilings = [_ceiling(snapshot, live.get(fit.offer.pool), fit) for fit in fits]
        if not fits or "" in ceilings:
            continue  # a pool can still grow for it
        offers = snapshot.derived(Fitter).offers_in(workload.cluster)
        if doubt := other_node_sources(snapshot, workload.cluster, offers) or _doubt(
            fits, ceilings
        ):
            yield from (NotChecked(pool_at_max.id, doubt, fit.offer.pool) for fit in fits)
            continue
        for fit, ceiling in zip(fits, ceilings, strict=True):
            if fit.verdict is Verdict.FITS and ceiling:
                by_pool[fit.offer.pool].append(_Waiting(workload, fit, ceiling))
    for name, waiting in by_pool.items():
        yield _at_maximum(snapshot, live[name], waiting)


def _new_nodes_for(snapshot: Snapshot, workload: Workload) -> list[Fit]:
    """The best kind of node of each pool that might hold a pod which has waited for room."""
    waited = workload.since is None or snapshot.at - workload.since >= GRACE
    if not (workload.unschedulable and waited and workload.shapes):
        return []
    if _NOT_ABOUT_ROOM.search(workload.message):
        return []
    fits = snapshot.derived(Fitter).judge(workload, workload.shapes[0]).hopeful
    return [fit for fit in fits if fit.offer.pool not in snapshot.derived(_only_in_files)]


def _only_in_files(snapshot: Snapshot) -> set[str]:
    return {pool.name for pool in snapshot.pools} - {p.name for p in snapshot.pools if p.live}


def _awaiting_nodes(snapshot: Snapshot) -> set[str]:
    return {node.pool for node in snapshot.kubernetes.nodes if not node.ready}


def _doubt(fits: list[Fit], ceilings: list[str | None]) -> str | None:
    if len({fit.offer.cluster for fit in fits} - {None}) > 1:
        return "pods wait, and nothing shows in which cluster: save them beside its nodes"
    unknown = [fit.offer.pool for fit, ceiling in zip(fits, ceilings, strict=True) if not ceiling]
    if not unknown:
        return None
    return f"pods wait, and the maximum of {few(unknown)} is not known: add --live"


def _ceiling(snapshot: Snapshot, pool: Pool | None, fit: Fit) -> str | None:
    """What keeps the pool from growing. Empty if nothing does, and None if that is not known."""
    if pool is None:
        return None
    if node_pool := _node_pool(snapshot, pool):
        reached = _limit_reached(snapshot, node_pool, fit)
        return reached and f"its limit of {describe(reached, node_pool.limits[reached])}"
    if pool.max_size is None or pool.obtained is None:
        return None
    booting = pool.ready is not None and pool.ready < sum(m.in_service for m in pool.members)
    if (
        booting
        or min(pool.obtained, pool.obtained if pool.requested is None else pool.requested)
        < pool.max_size
    ):
        return ""
    unit = pool.unit.removesuffix("s") if pool.max_size == 1 else pool.unit
    return f"its maximum of {pool.max_size} {unit}"


def _node_pool(snapshot: Snapshot, pool: Pool) -> NodePool | None:
    named = (each for each in snapshot.kubernetes.node_pools if each.pool == pool.name)
    return max(named, key=lambda each: bool(each.in_use), default=None)


def _limit_reached(snapshot: Snapshot, node_pool: NodePool, fit: Fit) -> str:
    """A resource of which too little is left for any node that holds the pod."""
    if node_pool.pool in snapshot.derived(_awaiting_nodes):
        return ""
    for resource, limit in node_pool.limits.items():
        left = limit - node_pool.in_use.get(resource, 0)
        if left < _one_more(snapshot, fit, resource):
            return resource
    return ""


def _one_more(snapshot: Snapshot, fit: Fit, resource: str) -> int:
    """The least that another node adds. `fit` is on the type with the fewest CPUs that will do."""
    info = snapshot.type_info(fit.offer.instance_type)
    if resource == CPU and info and info.vcpus:
        return info.vcpus * 1000
    return fit.requests.get(resource) or int(resource in (CPU, MEMORY, "nodes"))


def _at_maximum(snapshot: Snapshot, pool: Pool, waiting: list[_Waiting]) -> Finding:
    first = min(waiting, key=lambda each: each.workload.since or snapshot.at)
    owners = sorted({each.workload.name for each in waiting})
    pods = "1 pod waits" if len(waiting) == 1 else f"{len(waiting)} pods wait"
    return Finding(
        rule=pool_at_max.id,
        subject=pool.name,
        severity=Severity.WARNING
        if all(w.workload.expendable for w in waiting)
        else Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"{pods} that a new node would hold, and the pool is at {first.ceiling}",
        evidence=(
            *scheduler_message(first.workload),
            Evidence(f"Waiting: {few(owners)}"),
            Evidence(f"{first.workload.name} fits an empty {first.fit.offer.label}", ref=pool.name),
        ),
        fix=_raise_maximum(snapshot, pool, waiting),
        since=first.workload.since,
    )


def _nodes_needed(waiting: list[_Waiting]) -> int:
    """Filled in the order given, of the kind of node that holds the first pod."""
    bands = waiting[0].fit.room.bands
    nodes: list[dict[str, int]] = []
    for each in waiting:
        last = total(nodes[-1], each.fit.requests) if nodes else None
        if last is not None and all(r not in bands or v <= bands[r].low for r, v in last.items()):
            nodes[-1] = last
        else:
            nodes.append(each.fit.requests)
    return len(nodes)


def _raise_maximum(snapshot: Snapshot, pool: Pool, waiting: list[_Waiting]) -> Fix:
    more, fit = _nodes_needed(waiting), waiting[0].fit
    summary = f"Make room for about {counted(more, 'more node')}"
    if node_pool := _node_pool(snapshot, pool):
        resource = _limit_reached(snapshot, node_pool, fit)
        info = snapshot.type_info(fit.offer.instance_type)
        whole = (info.memory_mib or 0) * MIB if info and resource == MEMORY else 0
        each = whole or _one_more(snapshot, fit, resource)
        limit = spell(resource, node_pool.limits[resource] + more * each)
        return fixes.change_pool(pool, summary, limit=(resource, limit))
    size = (pool.max_size or 0) + more * (snapshot.units_of(pool, fit.offer.instance_type) or 1)
    return fixes.change_pool(pool, summary, max_size=size)
