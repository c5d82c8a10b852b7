"""Which pool should grow for each pod that waits for a new node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from capacity.analysis.arrivals import failures_since, nodes_coming, nodes_of
from capacity.analysis.kubernetes import autoscaler, node_labels
from capacity.analysis.kubernetes.ceilings import ceiling, limiting_node_pool
from capacity.analysis.kubernetes.devices import lacking_gpus
from capacity.analysis.kubernetes.fit import Fit, Fitter, Verdict
from capacity.analysis.kubernetes.pending_pods import is_promised, refusal_of, wants_a_node
from capacity.core.kubernetes.quantities import Resources, total
from capacity.core.kubernetes.state import Workload, same_cluster
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.core.waiting import WaitingWork


@dataclass(frozen=True)
class WaitingPod:
    workload: Workload
    fit: Fit


def new_nodes_for(snapshot: Snapshot, workload: Workload) -> list[Fit]:
    """The best kind of node of each pool that might grow for a pod which waits for room."""
    if not (workload.unschedulable and workload.shapes and wants_a_node(snapshot, workload)):
        return []
    known, key = snapshot.derived(_known_fits), _likeness(workload)
    if key not in known:
        known[key] = _new_nodes_for(snapshot, workload)
    return known[key]


def _known_fits(snapshot: Snapshot) -> dict[object, list[Fit]]:
    return {}


def _likeness(workload: Workload) -> object:
    """Pods that are alike are judged once."""
    shape = workload.shapes[0]
    return (workload.cluster, workload.expendable, shape.placement, *shape.requests.items())


def _new_nodes_for(snapshot: Snapshot, workload: Workload) -> list[Fit]:
    live, hopeful = (
        snapshot.derived(_live),
        snapshot.derived(Fitter).judge(workload, workload.shapes[0]).hopeful,
    )
    fits = [fit for fit in hopeful if fit.offer.pool not in snapshot.derived(_only_in_files)]
    grown = [
        fit
        for fit in fits
        if fit.offer.pool not in live
        or not _is_overlooked(snapshot, live[fit.offer.pool], workload)
    ]
    return grown if any(fit.verdict is Verdict.FITS for fit in grown) else fits


def _is_overlooked(snapshot: Snapshot, pool: Pool, workload: Workload) -> bool:
    return bool(
        pool.name in snapshot.derived(_undiscovered)
        or autoscaler.template_mismatch(snapshot, pool, workload.shapes[0])
    )


def _undiscovered(snapshot: Snapshot) -> set[str]:
    live = snapshot.derived(_live).values()
    return {pool.name for pool in live if autoscaler.undiscovered(snapshot, pool)}


def _with_faulty_nodes(snapshot: Snapshot) -> set[str]:
    return {node.pool for node in snapshot.kubernetes.nodes if node.hardware_fault}


def _live(snapshot: Snapshot) -> dict[str, Pool]:
    return {pool.name: pool for pool in snapshot.pools if pool.live}


def _only_in_files(snapshot: Snapshot) -> set[str]:
    return {pool.name for pool in snapshot.pools} - snapshot.derived(_live).keys()


def pods_by_pool(snapshot: Snapshot) -> dict[str, list[WaitingPod]]:
    """Use through `snapshot.derived`."""
    by_pool, chosen = defaultdict(list), dict[object, list[Fit]]()
    waiting = (w for w in snapshot.kubernetes.workloads if w.unschedulable and w.shapes)
    for workload in sorted(waiting, key=lambda w: w.since or snapshot.at):
        if not wants_a_node(snapshot, workload):
            continue
        key = _likeness(workload)
        if key not in chosen:
            chosen[key] = _pools_to_grow(snapshot, workload)
        for fit in chosen[key]:
            by_pool[fit.offer.pool].append(WaitingPod(workload, fit))
    return by_pool


def _pools_to_grow(snapshot: Snapshot, workload: Workload) -> list[Fit]:
    """The pool that has nodes coming, or else those whose launches fail, or else the likeliest."""
    live, since = snapshot.derived(_live), workload.since
    pools = {
        pool.name: (pool, fit)
        for fit in new_nodes_for(snapshot, workload)
        if (pool := live.get(fit.offer.pool)) and not pool.deleting
    }
    if len({pool.cluster for pool, _ in pools.values()} - {None}) > 1:
        return []  # nothing shows in which cluster the pod waits
    with_room = [(pool, fit) for pool, fit in pools.values() if not ceiling(snapshot, pool, fit)]
    failing = {pool.name: fit for pool, fit in with_room if failures_since(snapshot, pool, since)}
    for pool, fit in with_room:
        if pool.name not in failing and nodes_coming(snapshot, pool, since):
            return [fit]
    if failing:
        return [*failing.values()]
    if is_promised(snapshot, workload) or _has_unseen_pools(snapshot, workload):
        return []
    possible = [
        (p, f) for p, f in with_room if f.verdict >= Verdict.UNKNOWN and _may_be(p, workload)
    ]
    if len(possible) > 1:
        possible = [max(possible, key=lambda each: _likelihood(snapshot, workload, *each))]
    if possible:
        return [possible[0][1]]
    # Placeholders that meet a maximum keep no work waiting.
    full = () if workload.expendable else pools.values()
    return [f for p, f in full if f.verdict is Verdict.FITS or _lacks_its_gpus(snapshot, p, f)]


def _lacks_its_gpus(snapshot: Snapshot, pool: Pool, fit: Fit) -> bool:
    """Without a device plugin, an autoscaler adds such nodes until the pool is at its limit."""
    lacking = filter(None, (lacking_gpus(snapshot, node) for node in nodes_of(snapshot, pool)))
    return fit.verdict is Verdict.UNKNOWN and any(name in fit.requests for name, _, _ in lacking)


def _has_unseen_pools(snapshot: Snapshot, workload: Workload) -> bool:
    return any(same_cluster(c, workload.cluster) for c in snapshot.kubernetes.other_supply)


def _may_be(pool: Pool, workload: Workload) -> bool:
    """eksctl gives each node its group's name as a label, and the group the same as a tag."""
    name, placement = pool.tags.get(node_labels.EKSCTL_GROUP), workload.shapes[0].placement
    return name is None or any(
        all(
            r.accepts(name)
            for r in (*placement.selector, *term)
            if r.key == node_labels.EKSCTL_GROUP
        )
        for term in placement.terms or [()]
    )


def is_meant_for(pool: Pool, workload: Workload) -> bool:
    """Whether the pool's tags show a label that the pod selects."""
    tags = pool.tags | autoscaler.tagged(pool, autoscaler.LABEL)
    wanted = [r for r in workload.shapes[0].placement.requirements if r.operator == "In"]
    return any(r.accepts(tags.get(r.key)) for r in wanted)


def _likelihood(snapshot: Snapshot, workload: Workload, pool: Pool, fit: Fit) -> tuple[bool, ...]:
    """Among equals the first wins, which has the smallest node, so the choice holds over polls."""
    status, node_pool = autoscaler.group_status(snapshot, pool), limiting_node_pool(snapshot, pool)
    wanted = workload.shapes[0].placement.requirements
    mismatch = autoscaler.template_mismatch(snapshot, pool, workload.shapes[0])
    labelled = autoscaler.tagged(pool, autoscaler.LABEL)
    return (
        bool(status and status.scale_up in ("Backoff", "Unhealthy")),
        fit.verdict is Verdict.FITS and not (mismatch and mismatch.taints),
        is_meant_for(pool, workload),
        not (mismatch and any(r.key in labelled for r in mismatch.labels)),
        any(value in pool.name for requirement in wanted for value in requirement.values),
        node_pool is not None,
        bool(node_pool and node_pool.faults),
        pool.ready is not None and pool.ready < (pool.obtained or 0),
        pool.name in snapshot.derived(_with_faulty_nodes),
        mismatch is not None,
    )


def waiting_work(
    snapshot: Snapshot, pods: Sequence[WaitingPod], patience: timedelta
) -> list[WaitingWork]:
    """One record for each workload, with its overdue pods apart from its younger ones."""
    alike = defaultdict(list)
    for pod in pods:
        since = pod.workload.since
        alike[pod.workload.name, since and snapshot.at - since >= patience].append(pod)
    return [
        WaitingWork(
            name=first.workload.name,
            noun="pod",
            count=1 + len(others),
            since=first.workload.since,
            message=first.workload.message,
            nodes=nodes_to_hold([pod.fit for pod in (first, *others)]),
            autoscaler_message=refusal_of(snapshot, first.workload),
            doubt=""
            if first.fit.verdict is Verdict.FITS
            else "the labels and resources of a new node, which may not suit the pods",
        )
        for first, *others in alike.values()
    ]


def nodes_to_hold(fits: Sequence[Fit]) -> int:
    """Filled in the order given, of the kind of node that holds the first pod."""
    bands = fits[0].room.bands
    nodes: list[Resources] = []
    for fit in fits:
        last = total(nodes[-1], fit.requests) if nodes else None
        if last is not None and all(r not in bands or v <= bands[r].low for r, v in last.items()):
            nodes[-1] = last
        else:
            nodes.append(fit.requests)
    return len(nodes)
