"""Nodes that are Ready, and cannot do the work that they were bought for."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from shlex import join

from capacity.analysis.arrivals import nodes_of
from capacity.analysis.kubernetes import devices
from capacity.analysis.kubernetes.waiting_pods import pods_by_pool
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.waiting import nodes_needed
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
from capacity.core.kubernetes.state import Node
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.wording import counted, few

_MONITOR_START_UP = timedelta(minutes=5)  # the condition is false until DCGM answers


@pool_rule(
    "nodes-unusable",
    priority=205,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="Ready nodes lack working GPUs",
    meaning="Ready nodes offer fewer GPUs than their instance type has, or their condition "
    "`AcceleratedHardwareReady` is false. An error while pods wait for the pool, else a warning.",
    evidence="Each node's GPU count, the count for its instance type, and the condition's message.",
    fix="Drain and replace a faulty node. If no node offers a GPU, check the device plugin.",
)
def nodes_unusable(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    ready = [node for node in nodes_of(snapshot, pool) if node.ready and _runs(snapshot, node)]
    if not pool.live or not ready:
        return
    # A node that names no GPU at all may hand its GPUs out by dynamic resource allocation.
    pods = snapshot.derived(pods_by_pool).get(pool.name, ())
    expected = {name for node in ready for name, count in node.allocatable.items() if count}
    expected |= {name for pod in pods for name in pod.fit.requests}
    lacking = {
        node.name: found
        for node in ready
        if (found := devices.lacking_gpus(snapshot, node))
        and (found[0] in expected or found[0] in node.allocatable)
        and not devices.is_starting(snapshot, node)
    }
    if bad := [n for n in ready if n.name in lacking or _is_faulty(snapshot, n)]:
        yield _finding(snapshot, pool, bad, len(ready), lacking)


def _runs(snapshot: Snapshot, node: Node) -> bool:
    instance = snapshot.instances.get(node.instance_id or "")
    return instance is None or instance.alive


def _is_faulty(snapshot: Snapshot, node: Node) -> bool:
    young = node.since and snapshot.at - node.since < _MONITOR_START_UP
    return bool(node.hardware_fault) and not young


def _finding(
    snapshot: Snapshot,
    pool: Pool,
    bad: list[Node],
    ready: int,
    lacking: dict[str, tuple[str, int, int]],
) -> Finding:
    shortfall = shortfall_of(snapshot, pool)
    waiting = shortfall.waiting if not pool.gap else ()
    # They are the cause if the work would fit on them, or if new nodes are no better.
    is_cause = bool(waiting) and (len(bad) == ready or len(bad) >= nodes_needed(waiting))
    fault = "fewer GPUs than the instance type has" if lacking else "a hardware fault"
    if lacking and len(lacking) < len(bad):
        fault += ", or a hardware fault"
    return Finding(
        rule=nodes_unusable.id,
        subject=pool.name,
        severity=Severity.ERROR if waiting else Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"{len(bad)} of {counted(ready, 'Ready node')} "
        f"{'reports' if len(bad) == 1 else 'report'} {fault}.",
        evidence=tuple(_evidence(bad, lacking)),
        fix=_fix(bad, no_plugin=all(n.name in lacking and not lacking[n.name][1] for n in bad)),
        since=min((node.faulty_since for node in bad if node.faulty_since), default=None),
        explains=_priority(is_cause, failing=bool(shortfall.latest)),
    )


def _priority(is_cause: bool, failing: bool) -> CausePriority:
    return CausePriority.STOPPED if is_cause and not failing else CausePriority.NOTHING


def _evidence(bad: list[Node], lacking: dict[str, tuple[str, int, int]]) -> Iterator[Evidence]:
    for found in dict.fromkeys(lacking.values()):
        resource, offered, of_type = found
        names = few([name for name, other in lacking.items() if other == found])
        yield Evidence(f"Only {offered} of {of_type} {resource} are allocatable on {names}.")
    for fault in [*dict.fromkeys(node.hardware_fault for node in bad if node.hardware_fault)][:3]:
        faulty = [node.name for node in bad if node.hardware_fault == fault]
        yield Evidence(fault, quoted=True, ref=few(faulty), count=len(faulty))


def _fix(bad: list[Node], no_plugin: bool) -> Fix:
    advice = (
        "Read the node's conditions. Drain it and reboot the instance, and replace the instance if "
        "the fault stays. Outside a reservation, AWS may have no capacity for a replacement."
    )
    if no_plugin and not any(node.hardware_fault for node in bad):
        advice = (
            "Check that the GPU device plugin runs on these nodes and tolerates their taints, and "
            "that their image has the driver. A new node would have the same fault."
        )
    return Fix(advice, join(["kubectl", "describe", "node", bad[0].name]))
