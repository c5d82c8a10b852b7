"""Ray requests that can never be placed, and the nodes that are paid for meanwhile."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator

from capacity.analysis.ray.gangs import Judgement, judge, offers
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.pools import Tool
from capacity.core.ray.state import NodeType, RayCluster, amount, describe
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.wording import counted, money, unit_price


def _judgements(snapshot: Snapshot) -> list[Judgement]:
    return [judge(cluster, gang) for cluster in snapshot.ray_clusters for gang in cluster.gangs]


@snapshot_rule(
    "gang-unfulfillable",
    priority=140,
    uses=(ResourceType.RAY,),
    about_demand=True,
    title="A Ray request can never be placed",
    meaning="A placement group, task or actor cannot fit on any set of nodes that the cluster is "
    "allowed to start.",
    evidence="The request, each node type's resources and limit, and the proof.",
    fix="Declare the missing resource, add a larger node type, raise a limit, or ask for less.",
)
def gang_unfulfillable(snapshot: Snapshot) -> Iterator[RuleResult]:
    reading = snapshot.reading(ResourceType.RAY)
    if reading.status not in (Status.OK, Status.ABSENT):
        yield NotChecked(
            gang_unfulfillable.id,
            f"Ray: {reading.detail or reading.status}",
            None,
            (ResourceType.RAY,),
        )
    for cluster in snapshot.ray_clusters:
        if cluster.status is None and cluster.listed_gangs is None and not reading.ok:
            reason = "no pending requests in the input: add the output of `ray status`"
            yield NotChecked(gang_unfulfillable.id, reason, cluster.name, location=cluster.location)
    for judged in snapshot.derived(_judgements):
        if judged.impossible:
            yield _unfulfillable(judged)
        elif judged.doubt:
            yield NotChecked(
                gang_unfulfillable.id, judged.doubt, judged.subject, (), judged.gang.location
            )


def _unfulfillable(judged: Judgement) -> Finding:
    cluster, gang = judged.cluster, judged.gang
    shape = ", ".join(f"{count} × {describe(dict(bundle))}" for bundle, count in gang.bundles)
    evidence = [
        Evidence(gang.quote or f"Pending: {shape}", bool(gang.quote), location=gang.location)
    ]
    for node_type in cluster.node_types:
        room = {name: offers(cluster, node_type, name) for name in gang.resource_names}
        count = "any number of nodes"
        if node_type.max_workers is not None:
            count = f"at most {counted(node_type.max_workers + node_type.is_head, 'node')}"
        sizes = describe({name: value for name, value in room.items() if value != math.inf})
        evidence.append(
            Evidence(f"{node_type.name}: {sizes}, {count}", location=node_type.location)
        )
    if cluster.max_workers is not None:
        limit = f"The cluster may have {counted(cluster.max_workers, 'worker')} in all"
        evidence.append(Evidence(limit, location=cluster.location))
    what = "placement group" if gang.is_group else "task or actor"
    return Finding(
        gang_unfulfillable.id,
        judged.subject,
        Severity.ERROR,
        Confidence.CONFIRMED,
        f"A Ray {what} can never be placed ({gang.waiting} pending): {_proof(judged)}.",
        tuple(evidence),
        _fix(judged),
        location=gang.location,
    )


def _absent(judged: Judgement) -> dict[str, float]:
    cluster = judged.cluster
    return {
        name: value
        for name, value in (judged.verdict.bundle or {}).items()
        if not any(offers(cluster, node_type, name) for node_type in cluster.node_types)
    }


def _proof(judged: Judgement) -> str:
    verdict = judged.verdict
    bundle = describe(verdict.bundle or {})
    needed, most = (amount(verdict.resource, n) for n in (verdict.needed, verdict.available))
    if absent := _absent(judged):
        return f"no node type has the resource {', '.join(absent)}, which the bundle {bundle} needs"
    return {
        "bundle": f"no node that the cluster may start holds the bundle {bundle}",
        "sum": f"STRICT_PACK needs {bundle} on one node, and no node type holds that",
        "spread": f"STRICT_SPREAD needs {needed} nodes, and at most {most} can hold a bundle",
        "total": f"the request needs {needed} {verdict.resource}, and the cluster can have at most "
        f"{most}",
        "slots": f"the request needs {needed} × {bundle}, and at most {most} would fit",
        "search": "every way to share its bundles among the allowed nodes was tried, and none fits",
    }[verdict.proof]


def _fix(judged: Judgement) -> Fix:
    kubernetes = judged.cluster.on_kubernetes
    limit = "maxReplicas" if kubernetes else "max_workers, of the node type and of the cluster"
    absent = _absent(judged)
    hardware = ("CPU", "GPU", "TPU", "memory", "neuron_cores", "accelerator_type:")
    if absent and not any(name.startswith(hardware) for name in absent):
        declared = json.dumps({name: math.ceil(value) for name, value in absent.items()})
        snippet = f"resources: {declared}"
        if kubernetes:
            snippet = f"rayStartParams:\n  resources: {json.dumps(json.dumps(declared))}"
        summary = (
            f"Declare the resource {', '.join(absent)} on a node type, or take it out of the "
            "request."
        )
        return Fix(summary, snippet, "yaml", Tool.RAY)
    bundle = describe(judged.verdict.bundle or {})
    summary = {
        "bundle": f"Allow workers of a node type that holds {bundle}, or ask for less.",
        "sum": f"Use PACK, or add a node type that holds {bundle}.",
        "spread": f"Use SPREAD, or raise {limit}.",
    }.get(judged.verdict.proof, f"Raise {limit}, or ask for fewer bundles.")
    return Fix(summary, tool=Tool.RAY)


@snapshot_rule(
    "nodes-started-in-vain",
    priority=130,
    uses=(ResourceType.RAY,),
    title="Nodes run for a request that cannot be placed",
    meaning="Ray keeps extra workers running for a placement group that can never be placed. "
    "nodegap does not count `min_workers`, busy nodes, or types that another pending request "
    "could use.",
    evidence="The count of each node type, and its price where one is known.",
    fix="Stop the job or remove the placement group.",
)
def nodes_in_vain(snapshot: Snapshot) -> Iterator[RuleResult]:
    judgements = snapshot.derived(_judgements)
    for cluster in snapshot.ray_clusters:
        own = [judged for judged in judgements if judged.cluster is cluster]
        stuck = [judged for judged in own if judged.impossible and judged.gang.is_group]
        others = [judged for judged in own if not judged.impossible]
        counted: set[str] = set()  # so that two groups do not both bear the cost of one node
        for judged in stuck:
            spare = [
                (node_type, count)
                for node_type in cluster.node_types
                if node_type.name not in counted
                and _holds_part(node_type, judged)
                and not any(_holds_part(node_type, other) for other in others)
                and (count := _spare(snapshot, cluster, node_type)) > 0
            ]
            counted |= {node_type.name for node_type, _ in spare}
            if spare:
                yield _in_vain(snapshot, judged, spare)


def _holds_part(node_type: NodeType, judged: Judgement) -> bool:
    return any(
        all(offers(judged.cluster, node_type, name) >= value for name, value in bundle)
        for bundle, _ in judged.gang.bundles
    )


def _spare(snapshot: Snapshot, cluster: RayCluster, node_type: NodeType) -> int:
    """Workers of a type that neither min_workers nor running work accounts for."""
    kept = node_type.min_workers + node_type.is_head
    status = cluster.status
    if status is None:
        name = f"{cluster.name}/{node_type.name}"
        tagged = sum(len(p.instances) for p in snapshot.pools if p.live and p.name == name)
        return max(tagged, sum(n.type_name == node_type.name for n in cluster.nodes)) - kept
    running = status.nodes.get(node_type.name, 0)
    filled = [
        math.ceil(used / room)
        for name, used in status.used.items()
        if used and (room := node_type.resources.get(name))
    ]
    if filled and status.idle is not None:
        return min(status.idle.get(node_type.name, 0), running - kept)
    return running - max([kept, *filled])


def _in_vain(snapshot: Snapshot, judged: Judgement, spare: list[tuple[NodeType, int]]) -> Finding:
    evidence = [Evidence(f"The group cannot be placed: {_proof(judged)}")]
    # No list price says what Spot costs.
    rates = [None if kind.spot else snapshot.type_rate(kind.instance_type) for kind, _ in spare]
    cost = 0.0
    for (node_type, count), rate in zip(spare, rates, strict=True):
        text = (
            f"{count} × {node_type.name} running above the node type's minimum of "
            f"{node_type.min_workers}"
        )
        if rate:
            cost += count * rate.usd_per_hour
            text += f", at {unit_price(rate.usd_per_hour)} an hour each ({rate.source})"
        evidence.append(Evidence(text, location=node_type.location))
    status = judged.cluster.status
    unused = status is not None and (status.idle is not None or not any(status.used.values()))
    total = sum(count for _, count in spare)
    nodes = "1 node runs" if total == 1 else f"{total} nodes run"
    price = f", at {money(cost)} an hour" if all(rates) else ""
    return Finding(
        nodes_in_vain.id,
        judged.subject,
        Severity.WARNING,
        Confidence.LIKELY if unused else Confidence.POSSIBLE,
        f"{nodes} for a Ray placement group that can never be placed{price}.",
        tuple(evidence),
        Fix(
            "Stop the job that asks for the group, or remove the group with "
            "ray.util.remove_placement_group, so that Ray releases the idle nodes.",
            "ray list placement-groups --detail --filter state=PENDING",
            tool=Tool.RAY,
        ),
        usd_per_hour=round(cost, 2) if all(rates) else None,
        rate=rates[0] if len(rates) == 1 else None,
        location=judged.gang.location,
    )
