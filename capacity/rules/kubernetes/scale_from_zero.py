"""An empty group whose node-template tags hide from cluster-autoscaler that a pod would fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.kubernetes import autoscaler
from capacity.analysis.kubernetes.autoscaler import LABEL, NAME, RESOURCE, TAINT, TemplateMismatch
from capacity.analysis.kubernetes.pending_pods import refusal_of
from capacity.analysis.kubernetes.waiting_pods import (
    WaitingPod,
    is_meant_for,
    pods_by_pool,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Confidence, Evidence, Finding, Fix, RuleResult
from capacity.core.kubernetes.quantities import describe
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.kubernetes.group_tags import add_tags
from capacity.rules.pool_findings import pool_finding
from capacity.wording import listed


@pool_rule(
    "node-template-mismatch",
    priority=343,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="The group cannot scale from zero",
    meaning="Pods wait for an empty group. cluster-autoscaler predicts a new node from the "
    "group's `node-template` tags, and that node does not match the pods' selectors, tolerations "
    "or requests.",
    evidence="What the pods ask for, and the tag that is missing or differs.",
    fix="Tag the group with the labels and resources that its nodes really have.",
)
def node_template_mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    if not shortfall.unasked:
        return
    stalled = {work.name for work in shortfall.waiting}
    pods = [
        p for p in snapshot.derived(pods_by_pool).get(pool.name, ()) if p.workload.name in stalled
    ]
    found = [
        autoscaler.template_mismatch(
            snapshot, pool, p.workload.shapes[0], refusal_of(snapshot, p.workload)
        )
        for p in pods
    ]
    if found and found[0] and all(found):  # or else something more keeps the group at zero
        yield _finding(snapshot, pool, pods[0], found[0])


def _finding(snapshot: Snapshot, pool: Pool, pod: WaitingPod, found: TemplateMismatch) -> Finding:
    requests = pod.workload.shapes[0].requests
    needs = {
        **{LABEL + r.key: f"selects {r}" for r in found.labels},
        **{TAINT + t.key: f"does not tolerate the taint {t.key}" for t in found.taints},
        **{RESOURCE + r: f"requests {_amount(r, requests[r])}" for r in found.resources},
    }
    evidence = [
        Evidence(
            f"{pod.workload.name} {need}. The group's tag {key} "
            + (f"is {pool.tags[key]}." if key in pool.tags else "is missing.")
        )
        for key, need in needs.items()
    ]
    finding = pool_finding(
        snapshot,
        pool,
        node_template_mismatch.id,
        f"The group is empty, so {NAME} predicts a new node from the group's tags. The waiting "
        f"pods do not fit that node. Missing or wrong tags: {listed(needs, 3)}.",
        evidence,
        _fix(snapshot, pool, found),
        explains=CausePriority.STOPPED,
    )
    guessed = found.labels and not (pod.fit.sure or is_meant_for(pool, pod.workload))
    unseen = ["the labels that the group's user data gives its nodes"] if guessed else []
    unseen += (f"whether its nodes offer {name}" for name in pod.fit.tight if "/" in name)
    return replace(finding, confidence=Confidence.LIKELY, not_seen=tuple(unseen))


def _amount(resource: str, value: int) -> str:
    words = describe(resource, value)
    return words if resource in words or resource == "cpu" else f"{words} of {resource}"


def _fix(snapshot: Snapshot, pool: Pool, found: TemplateMismatch) -> Fix:
    """A tag that promises what the nodes lack would start nodes that no pod can use."""
    tags = {
        LABEL + r.key: own if (own := pool.tags.get(r.key)) and r.accepts(own) else r.values[0]
        for r in found.labels
        if r.operator == "In" and r.values and LABEL + r.key not in pool.tags
    }
    advice = []
    if found.labels:
        advice.append("If the group's nodes really carry these labels, tag the group with them.")
    if found.labels and pool.node and pool.node.labels:
        advice.append(
            f"Or allow {NAME} eks:DescribeNodegroup, so that it can read the labels from EKS."
        )
    if found.taints:
        advice.append("Give the pods a toleration, or remove the tag if the nodes lack the taint.")
    if found.resources:
        names = listed(RESOURCE + name for name in found.resources)
        advice.append(
            f"Set {names} to what one node really offers. Without a tag, {NAME} knows only the "
            "CPUs, memory and NVIDIA GPUs of the first instance type."
        )
    return add_tags(snapshot, pool, " ".join(advice), tags) if tags else Fix(" ".join(advice))
