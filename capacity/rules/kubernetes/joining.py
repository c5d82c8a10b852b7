"""Instances that run without a Ready node in their cluster."""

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
from capacity.core.resources import Rate
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import waste
from capacity.rules.kubernetes.node_roles import role_problem
from capacity.rules.launch.public_addresses import with_address_fault
from capacity.rules.managed.batch import hosts_not_registering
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
    "NodeCreationFailure for instances that still run, or Batch's hosts "
    "have not registered with ECS in that time.",
    evidence="The instances, the message from EKS or the kubelet, and a node role that aws-auth "
    "or the access entries lack.",
    fix="Read the boot log. Check the route to the cluster, the node role and the user data.",
)
def nodes_not_joining(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if pool.traits.managed_by and pool.node is None:
        yield from hosts_not_registering(snapshot, nodes_not_joining.id, pool)
    if not pool.live or pool.node is None or "delet" in (pool.status or "").lower():
        return
    rule, running, unready = (
        nodes_not_joining.id,
        _running(snapshot, pool),
        _unready(snapshot, pool),
    )
    anonymous = pool.name in snapshot.derived(_pools_with_anonymous_nodes)
    nodes_known = pool.ready is not None and not anonymous
    issue, reported = _reported_by_eks(snapshot, pool, unready)
    overdue = [i for i in unready if nodes_known and _overdue(snapshot, pool, i)]
    if stuck := sorted({*reported, *overdue}):
        finding = _finding(snapshot, pool, stuck, len(running), issue)
        has_other_lead = pool.ready or role_problem(snapshot, pool)
        yield finding if has_other_lead else with_address_fault(snapshot, pool, finding)
    elif running and not nodes_known:
        yield _not_checked(snapshot, pool)
    elif unread := unready and lacking(snapshot, rule, pool.name, ResourceType.INSTANCES):
        yield unread
    elif nodes_known:
        yield RuledOut(rule, pool.name, "no instance has run 15 minutes without a Ready node")


def _unready(snapshot: Snapshot, pool: Pool) -> list[str]:
    nodes = snapshot.derived(_nodes_by_instance)
    return [i for i in _running(snapshot, pool) if i not in nodes or not nodes[i].ready]


def _reported_by_eks(
    snapshot: Snapshot, pool: Pool, unready: list[str]
) -> tuple[HealthIssue | None, list[str]]:
    nodes = snapshot.derived(_nodes_by_instance)
    issue = next((i for i in pool.health_issues if i.code == "NodeCreationFailure"), None)
    # An instance whose node has since appeared did join, whatever became of it later.
    reported = [i for i in unready if issue and i not in nodes and _named(snapshot, pool, issue, i)]
    return issue if reported else None, reported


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
    return pool.status == "CREATE_FAILED" and _overdue(snapshot, pool, instance)


def _launched_at(snapshot: Snapshot, pool: Pool, instance: str) -> datetime | None:
    if instance in snapshot.instances:
        return snapshot.instances[instance].launched_at
    return next((a.at for a in pool.attempts if instance in a.instance_ids), None)


def _overdue(snapshot: Snapshot, pool: Pool, instance: str) -> bool:
    node = snapshot.derived(_nodes_by_instance).get(instance)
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
    not_ready = [nodes[instance] for instance in stuck if instance in nodes]
    waiting = {member.instance_id for member in pool.members if not member.in_service}
    trusted = issue or not absent or not pool.traits.may_not_join
    outcome = "failed to join the cluster" if issue else "had no Ready node for 15 minutes or more"
    usd_per_hour, rate = _cost(snapshot, stuck)
    barred = role_problem(snapshot, pool) if absent else None
    because = f": {barred.summary}" if barred and barred.certain else ""
    fix = _look_into(snapshot, absent[0]) if absent else _describe(not_ready[0])
    return Finding(
        rule=nodes_not_joining.id,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED if trusted or because else Confidence.LIKELY,
        summary=f"{len(stuck)} of {counted(running, 'running instance')} {outcome}{because}.",
        evidence=(
            *_evidence(pool, issue, absent, not_ready),
            *(barred.evidence if barred else ()),
            *waste(usd_per_hour, f"for {counted(len(stuck), 'instance')} that cannot run pods"),
        ),
        fix=barred.fix if barred else fix,
        usd_per_hour=usd_per_hour,
        rate=rate,
        since=_since(snapshot, pool, stuck),
        explains=CausePriority.SYMPTOM if waiting & {*stuck} else CausePriority.NOTHING,
    )


def _evidence(
    pool: Pool, issue: HealthIssue | None, absent: list[str], not_ready: list[Node]
) -> Iterator[Evidence]:
    if issue:
        yield Evidence(f"{issue.code}: {issue.message}", quoted=True, ref=pool.name)
    if absent:
        how = (
            "Running, but not joined"
            if pool.ready is None
            else "Running, with no node in the cluster"
        )
        yield Evidence(f"{how}: {few(absent)}")
    for node in not_ready[:3]:
        words = node.message or f"Node {node.name} is not Ready"
        yield Evidence(words, quoted=bool(node.message), at=node.since, ref=node.name)


def _cost(snapshot: Snapshot, stuck: list[str]) -> tuple[float | None, Rate | None]:
    """Unknown unless every instance has a price, which Spot instances do not."""
    instances = [snapshot.instances[i] for i in stuck if i in snapshot.instances]
    on_demand = (instance for instance in instances if instance.market != "spot")
    rates = [rate for i in on_demand if (rate := snapshot.type_rate(i.instance_type, i.platform))]
    if len(rates) < len(stuck):
        return None, None
    return round(sum(rate.usd_per_hour for rate in rates), 2), rates[0]


def _since(snapshot: Snapshot, pool: Pool, stuck: list[str]) -> datetime | None:
    nodes = snapshot.derived(_nodes_by_instance)
    starts = (
        (nodes[i].since if i in nodes else None) or _launched_at(snapshot, pool, i) for i in stuck
    )
    return min(filter(None, starts), default=None)


def _look_into(snapshot: Snapshot, instance: str) -> Fix:
    command = ["aws", "ec2", "get-console-output", "--instance-id", instance, "--output", "text"]
    return Fix(
        "Read the boot log. Check that the subnet reaches the cluster's endpoint and ECR, that the "
        "node role has an access entry, and that the user data starts the kubelet.",
        join([*command, *(["--region", snapshot.region] if snapshot.region else [])]),
    )


def _describe(node: Node) -> Fix:
    return Fix(
        "Read the node's conditions. A common cause is a network plugin that has not started.",
        join(["kubectl", "describe", "node", node.name]),
    )
