"""The findings on a pod that does not surely fit."""

from __future__ import annotations

from capacity.analysis.kubernetes.fit import Fit, Judgement, Verdict
from capacity.core.findings import Confidence, Evidence, Finding, Fix, Severity
from capacity.core.kubernetes.quantities import MEMORY, describe, spell, spelled_exactly
from capacity.core.kubernetes.state import PodShape, Workload
from capacity.core.pools import Taint, Tool
from capacity.rules.kubernetes.node_supply import room_of, scheduler_message
from capacity.wording import few

EXCEEDS, NEAR = "request-exceeds-node", "request-near-limit"

_MOST_POOLS = 5


def too_large(
    workload: Workload, shape: PodShape, judgement: Judgement, from_nodes: bool
) -> Finding:
    ranked = _nearest_by_pool(judgement.fits, shape)
    best = ranked[0]
    over = [r for r, verdict in best.by_resource.items() if verdict is Verdict.NEVER]
    rooms = " and ".join(_room(best, shape, resource) for resource in over)
    why = f"the closest is {best.offer.label}, with room for {rooms}"
    if not any((band := best.room.bands.get(resource)) and band.high for resource in over):
        why = f"the pools that the pod can use have {rooms}"
    evidence = [
        *(_request(shape, resource) for resource in over),
        *scheduler_message(workload),
        *(room_of(best, resource) for resource in over),
        *(
            room_of(fit, min(fit.tight, key=lambda r: r not in over))
            for fit in ranked[1:_MOST_POOLS]
        ),
        *_closed_pools(shape, judgement),
    ]
    if from_nodes:
        evidence.append(
            Evidence("Only running nodes were seen, so pools with no nodes are not counted")
        )
    return Finding(
        rule=EXCEEDS,
        subject=workload.subject,
        severity=Severity.ERROR,
        confidence=Confidence.LIKELY if from_nodes else Confidence.CONFIRMED,
        summary=f"A pod asks for {_asked(shape, over)} and fits no node: {why}.",
        evidence=tuple(evidence),
        fix=_lower(best, shape, "add a pool with a larger instance type"),
        location=shape.locations.get(over[0], workload.location),
        since=workload.since,
    )


def near_limit(workload: Workload, shape: PodShape, judgement: Judgement) -> Finding:
    best = _nearest_by_pool([f for f in judgement.fits if f.verdict is judgement.verdict], shape)[0]
    tight = best.tight
    evidence = [*(_request(shape, r) for r in tight), *scheduler_message(workload)]
    evidence += (room_of(best, resource) for resource in tight)
    if best.verdict is Verdict.REFUSED:
        assumed = _spelled(shape, MEMORY, best.room.karpenter_memory or 0)
        outcome = f"Karpenter would start no node: it assumes that {best.offer.label} has {assumed}"
        evidence.append(
            Evidence(
                "Until Karpenter has seen a node of this type, it assumes 7.5% less memory by "
                "default"
            )
        )
        otherwise = "allow a larger type, or lower Karpenter's VM_MEMORY_OVERHEAD_PERCENT"
    else:
        rooms = " and ".join(_room(best, shape, resource) for resource in tight)
        outcome = f"it may not fit: {best.offer.label} has room for {rooms}"
        otherwise = (
            "get an exact answer by adding the output of `kubectl get nodes -o json` while the "
            "pool has a node"
        )
    return Finding(
        rule=NEAR,
        subject=workload.subject,
        severity=Severity.WARNING,
        confidence=Confidence.LIKELY if best.verdict is Verdict.REFUSED else Confidence.POSSIBLE,
        summary=f"A pod asks for {_asked(shape, tight)}, and {outcome}.",
        evidence=tuple(evidence),
        fix=_lower(best, shape, otherwise),
        location=shape.locations.get(tight[0], workload.location),
        since=workload.since,
    )


def shut_out(workload: Workload, shape: PodShape, judgement: Judgement) -> Finding:
    """No pool takes it, whatever its size."""
    wanted = few([str(requirement) for requirement in shape.placement.requirements])
    if judgement.tainted:
        offer = judgement.tainted[0]
        taint = shape.placement.untolerated(offer.taints)[0]
        reason = f"it does not tolerate {_taint(taint)} of {offer.pool}"
        snippet = f"tolerations:\n  - key: {taint.key!r}\n    operator: Exists"
        fix = Fix("Tolerate the taint, or select another pool.", snippet, "yaml", Tool.KUBERNETES)
    else:
        reason = f"no pool matches {wanted}"
        fix = Fix("Correct the node selector or affinity, or give a pool those labels.")
    # A manifest that names no pool may be meant for an untainted one in another file.
    certain = workload.unschedulable or bool(wanted)
    return Finding(
        rule=EXCEEDS,
        subject=workload.subject,
        severity=Severity.ERROR if certain else Severity.WARNING,
        confidence=Confidence.LIKELY if certain else Confidence.POSSIBLE,
        summary=f"A pod cannot run in any pool: {reason}.",
        evidence=(*scheduler_message(workload), *_closed_pools(shape, judgement)),
        fix=fix,
        location=workload.location,
        since=workload.since,
    )


def _nearest_by_pool(fits: list[Fit], shape: PodShape) -> list[Fit]:
    """Each pool's roomiest node for this pod, the closest to fitting first."""

    def shares(fit: Fit) -> list[float]:
        bands = ((r, fit.room.bands.get(r)) for r in fit.tight)
        return sorted(band.likely / shape.requests[r] if band else 0.0 for r, band in bands)

    nearest: dict[str, Fit] = {}
    for fit in sorted(fits, key=lambda fit: [*shares(fit), 2.0], reverse=True):
        nearest.setdefault(fit.offer.pool, fit)
    return list(nearest.values())


def _spelled(shape: PodShape, resource: str, value: int) -> str:
    return spell(resource, value, shape.written.get(resource))


def _named(resource: str, quantity: str) -> str:
    return f"{quantity} {'CPUs' if resource == 'cpu' and quantity.isdigit() else resource}"


def _asked(shape: PodShape, resources: list[str]) -> str:
    return " and ".join(
        _named(r, spelled_exactly(r, shape.requests[r], shape.written.get(r))) for r in resources
    )


def _room(fit: Fit, shape: PodShape, resource: str) -> str:
    band = fit.room.bands.get(resource)
    if band is None or not band.high:
        return f"no {resource}"
    likely = _named(resource, _spelled(shape, resource, band.likely))
    if band.low == band.high:
        return likely
    return f"about {likely} (at least {_spelled(shape, resource, band.low)})"


def _request(shape: PodShape, resource: str) -> Evidence:
    text = (
        f"The pod's request for {resource} comes to {describe(resource, shape.requests[resource])}"
    )
    return Evidence(text, location=shape.locations.get(resource))


def _lower(fit: Fit, shape: PodShape, otherwise: str) -> Fix:
    safe = {}
    for resource, verdict in fit.by_resource.items():
        band = fit.room.bands.get(resource)
        if verdict not in (Verdict.FITS, Verdict.UNKNOWN):
            model = fit.room.karpenter_memory if resource == MEMORY else None
            safe[resource] = min(band.low, band.low if model is None else model) if band else 0
    if missing := [resource for resource, value in safe.items() if not value]:
        return Fix(f"Add a pool whose nodes have {few(missing)}, and let the pod run there.")
    lines = (f'    {r}: "{_spelled(shape, r, value)}"' for r, value in safe.items())
    most = " and ".join(_named(r, _spelled(shape, r, value)) for r, value in safe.items())
    return Fix(
        f"Ask for at most {most} for the whole pod, or {otherwise}.",
        "\n".join(("resources:", "  requests:", *lines)),
        "yaml",
        Tool.KUBERNETES,
    )


def _closed_pools(shape: PodShape, judgement: Judgement) -> list[Evidence]:
    open_pools = {fit.offer.pool for fit in judgement.fits}
    taints = {o.pool: shape.placement.untolerated(o.taints) for o in judgement.tainted}
    evidence = [
        Evidence(
            f"{pool} has the taint {_taint(found[0])}, which the pod does not tolerate", ref=pool
        )
        for pool, found in sorted(taints.items())
        if found and pool not in open_pools
    ][:_MOST_POOLS]
    if others := sorted({o.pool for o in judgement.unselected} - open_pools - taints.keys()):
        wanted = few([str(r) for r in shape.placement.requirements]) or "its queue's flavors"
        evidence.append(Evidence(f"The pod cannot run in {few(others)} because of {wanted}"))
    return evidence


def _taint(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
