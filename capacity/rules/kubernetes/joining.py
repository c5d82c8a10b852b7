"""Instances that run, and are no use to their cluster."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from shlex import join

from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.state import Node
from capacity.core.pools import HealthIssue, Pool
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.wording import counted, few

PATIENCE = timedelta(minutes=15)


def _nodes_by_instance(snapshot: Snapshot) -> dict[str | None, Node]:
    nodes = sorted(snapshot.kubernetes.nodes, key=lambda node: node.ready)
    return {node.instance_id: node for node in nodes}


def _pools_with_anonymous_nodes(snapshot: Snapshot) -> set[str]:
    """Without a provider id, a node may be any instance's."""
    return {node.pool for node in snapshot.kubernetes.nodes if node.instance_id is None}


@pool_rule(
    "nodes-not-joining",
    priority=210,
    uses=(ResourceType.KUBERNETES, ResourceType.NODE_GROUPS),
    title="Instances do not join the cluster",
    meaning="Instances have run 15 minutes without a Ready node, or EKS reports "
    "NodeCreationFailure for instances that still run.",
    evidence="The instances, and the words of EKS or of the kubelet.",
    fix="Read the boot log. Check the route to the cluster, the node role and the user data.",
)
def nodes_not_joining(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not pool.live or pool.node is None or "delet" in (pool.status or "").lower():
        return
    nodes = snapshot.derived(_nodes_by_instance)
    running = _running(snapshot, pool)
    unready = [i for i in running if i not in nodes or not nodes[i].ready]
    issue = next((i for i in pool.health_issues if i.code == "NodeCreationFailure"), None)
    # An instance whose node has since appeared did join, whatever became of it later.
    reported = [i for i in unready if issue and i not in nodes and _named(snapshot, pool, issue, i)]
    anonymous = pool.name in snapshot.derived(_pools_with_anonymous_nodes)
    judged = pool.ready is not None and not anonymous
    overdue = [i for i in unready if judged and _overdue(snapshot, pool, i, nodes.get(i))]
    if stuck := sorted({*reported, *overdue}):
        yield _finding(snapshot, pool, stuck, len(running), issue if reported else None)
    elif running and not judged:
        yield _not_checked(snapshot, pool)
    elif unread := unready and lacking(
        snapshot, nodes_not_joining.id, pool.name, ResourceType.INSTANCES
    ):
        yield unread
    elif judged:
        yield RuledOut(
            nodes_not_joining.id, pool.name, "no instance has run 15 minutes without a Ready node"
        )


def _running(snapshot: Snapshot, pool: Pool) -> list[str]:
    """Without those that the group is ending or has set aside."""
    states = {member.instance_id: member for member in pool.members}
    ids = dict.fromkeys([*states, *(instance.id for instance in pool.instances)])
    return [
        i
        for i in ids
        if (i not in states or states[i].in_service or states[i].booting)
        and (i not in snapshot.instances or snapshot.instances[i].state == "running")
    ]


def _named(snapshot: Snapshot, pool: Pool, issue: HealthIssue, instance: str) -> bool:
    """EKS does not always name instances. Then only a group that never came up is in trouble."""
    if any(resource.startswith("i-") for resource in issue.resource_ids):
        return instance in issue.resource_ids
    return pool.status == "CREATE_FAILED" and _overdue(snapshot, pool, instance, None)


def _launched_at(snapshot: Snapshot, pool: Pool, instance: str) -> datetime | None:
    if instance in snapshot.instances:
        return snapshot.instances[instance].launched_at
    return next((a.at for a in pool.attempts if instance in a.instance_ids), None)


def _overdue(snapshot: Snapshot, pool: Pool, instance: str, node: Node | None) -> bool:
    launched = _launched_at(snapshot, pool, instance)
    if launched is None:
        return False
    return snapshot.at - max(launched, (node and node.since) or launched) >= PATIENCE


def _not_checked(snapshot: Snapshot, pool: Pool) -> NotChecked:
    reason = f"the nodes of cluster {pool.cluster or 'unknown'} are not in the input"
    return lacking(
        snapshot, nodes_not_joining.id, pool.name, ResourceType.KUBERNETES
    ) or NotChecked(nodes_not_joining.id, reason, pool.name, (ResourceType.KUBERNETES,))


def _finding(
    snapshot: Snapshot, pool: Pool, stuck: list[str], running: int, issue: HealthIssue | None
) -> Finding:
    nodes = snapshot.derived(_nodes_by_instance)
    absent = [instance for instance in stuck if instance not in nodes]
    evidence = []
    if issue:
        evidence.append(Evidence(f"{issue.code}: {issue.message}", quoted=True, ref=pool.name))
    if absent:
        how = "Still running" if pool.ready is None else "Running, with no node in the cluster"
        evidence.append(Evidence(f"{how}: {few(absent)}"))
    for node in [nodes[instance] for instance in stuck if instance in nodes][:3]:
        words = node.message or f"Node {node.name} is not Ready"
        evidence.append(Evidence(words, quoted=bool(node.message), at=node.since, ref=node.name))

    instances = [snapshot.instances[i] for i in stuck if i in snapshot.instances]
    rates = [
        snapshot.type_rate(i.instance_type, i.platform) for i in instances if i.market != "spot"
    ]
    priced = [rate for rate in rates if rate]
    whole_cost = len(priced) == len(stuck)
    waiting = {member.instance_id for member in pool.members if not member.in_service}
    starts = [
        (nodes[i].since if i in nodes else None) or _launched_at(snapshot, pool, i) for i in stuck
    ]
    trusted = issue or not absent or not pool.traits.may_not_join
    outcome = "failed to join the cluster" if issue else "had no Ready node for 15 minutes or more"
    return Finding(
        rule=nodes_not_joining.id,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED if trusted else Confidence.LIKELY,
        summary=f"{len(stuck)} of {counted(running, 'running instance')} {outcome}",
        evidence=tuple(evidence),
        fix=_look_into(snapshot, absent[0]) if absent else _describe(nodes[stuck[0]]),
        usd_per_hour=round(sum(rate.usd_per_hour for rate in priced), 2) if whole_cost else None,
        rate=priced[0] if whole_cost else None,
        since=min(filter(None, starts), default=None),
        explains=CausePriority.SYMPTOM if waiting & {*stuck} else CausePriority.NOTHING,
    )


def _look_into(snapshot: Snapshot, instance: str) -> Fix:
    command = ["aws", "ec2", "get-console-output", "--instance-id", instance, "--output", "text"]
    return Fix(
        "Read the boot log. Check that the subnet reaches the cluster's endpoint and ECR, that the "
        "node role has an access entry, and that the user data starts the kubelet",
        join([*command, *(["--region", snapshot.region] if snapshot.region else [])]),
    )


def _describe(node: Node) -> Fix:
    return Fix(
        "Read the node's conditions; a network plugin that has not started is a common cause",
        join(["kubectl", "describe", "node", node.name]),
    )
