"""Why cluster-autoscaler asks for no node although pods wait. A failed launch outranks these."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import join

from capacity.analysis.kubernetes import autoscaler
from capacity.analysis.kubernetes.autoscaler import NAME
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Evidence, Fix, RuledOut, RuleResult
from capacity.core.kubernetes.autoscaler import STATUS_CONFIG_MAP, TAG_PREFIX, GroupStatus
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.kubernetes.group_tags import add_tags
from capacity.rules.pool_findings import pool_finding
from capacity.wording import duration, listed

_DENIED = re.compile(r"not authorized to perform:? (\w+:\w+)")
_CLUSTER_LIMIT = re.compile(r"max (cluster [\w, ./-]*limits?|total nodes in cluster) reached")


def _is_unasked(snapshot: Snapshot, pool: Pool) -> bool:
    """A group at its maximum, or whose instances have not all joined, has a nearer cause."""
    has_room = pool.max_size is None or (pool.requested or 0) < pool.max_size
    all_ready = pool.ready is None or pool.ready >= sum(m.in_service for m in pool.members)
    grows = bool(pool.group_name and pool.node) and has_room and all_ready
    return grows and shortfall_of(snapshot, pool).unasked


def _read_log(snapshot: Snapshot, pool: Pool, advice: str) -> Fix:
    for found in autoscaler.autoscalers_of(snapshot, pool.cluster):
        words = ["kubectl", "logs", f"--namespace={found.namespace}", "--tail=100", found.name]
        return Fix(advice, join(words))
    return Fix(advice)


@pool_rule(
    "autoscaler-stopped",
    priority=347,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="cluster-autoscaler adds no nodes",
    meaning="Pods wait, and cluster-autoscaler is not running, has stopped writing its status, "
    "reports the cluster as unhealthy, or has reached one of its own limits.",
    evidence="cluster-autoscaler's Deployment or pod, its status ConfigMap, or its event on a pod.",
    fix="Read cluster-autoscaler's log, or raise the limit.",
)
def autoscaler_stopped(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if _is_unasked(snapshot, pool) and (found := _fault(snapshot, pool) or _limit(snapshot, pool)):
        summary, evidence, advice = found
        fix = _read_log(snapshot, pool, advice)
        yield pool_finding(
            snapshot,
            pool,
            autoscaler_stopped.id,
            summary,
            [Evidence(evidence)],
            fix,
            explains=CausePriority.STOPPED,
        )


def _fault(snapshot: Snapshot, pool: Pool) -> tuple[str, str, str] | None:
    """A summary, its evidence and advice."""
    copies = autoscaler.autoscalers_of(snapshot, pool.cluster)
    fresh = autoscaler.fresh_statuses(snapshot, pool.cluster)
    written = [s.at for s in autoscaler.statuses_of(snapshot, pool.cluster) if s.at]
    advice = f"Read the log of {NAME} to see why it stopped. Check its IAM role and its flags."
    if copies and all(copy.running is False for copy in copies):
        names = listed(f"{copy.namespace}/{copy.name}" for copy in copies)
        return f"{NAME} is not running, so no node group scales up.", f"Not ready: {names}.", advice
    if written and not fresh and not autoscaler.was_heard_lately(snapshot, pool.cluster):
        age = duration(snapshot.at - max(written))
        evidence = f"The ConfigMap {STATUS_CONFIG_MAP} was last written {age} ago."
        return f"{NAME} has not reported for {age}, so no node group scales up.", evidence, advice
    if any(status.health == "Unhealthy" for status in fresh):
        return (
            f"{NAME} has stopped scaling, because too many of the cluster's nodes are not Ready.",
            f"The ConfigMap {STATUS_CONFIG_MAP} gives the cluster's health as Unhealthy.",
            "Repair or remove the nodes that are not Ready.",
        )
    return None


def _limit(snapshot: Snapshot, pool: Pool) -> tuple[str, str, str] | None:
    status = autoscaler.group_status(snapshot, pool)
    if status and status.max_size is not None and status.max_size <= (pool.requested or 0):
        return (
            f"{NAME} limits the group to {status.max_size}, which is below the group's own "
            "maximum size.",
            f"The ConfigMap {STATUS_CONFIG_MAP} gives maxSize={status.max_size}.",
            f"Raise the maximum in the --nodes flag of {NAME}.",
        )
    for work in shortfall_of(snapshot, pool).waiting:
        if found := _CLUSTER_LIMIT.search(work.autoscaler_message):
            return (
                f"{NAME} has reached a limit for the whole cluster.",
                f"The event of {NAME} on the pods says: {found[0]}.",
                "Raise --max-nodes-total, --cores-total, --memory-total or --gpu-total.",
            )
    return None


@pool_rule(
    "autoscaler-call-fails",
    priority=348,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="cluster-autoscaler cannot raise the desired size",
    meaning="Pods wait, and cluster-autoscaler's call to grow the group fails, most often for "
    "a lack of permission. The group's activities show nothing of this.",
    evidence="The Event `FailedToScaleUpGroup`, or the error in the status ConfigMap.",
    fix="Allow the action in its IAM policy, or correct what the error names.",
)
def autoscaler_call_fails(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not _is_unasked(snapshot, pool):
        return
    status = autoscaler.group_status(snapshot, pool)
    if event := autoscaler.refused_scale_up(snapshot, pool):
        error = Evidence(event.message, quoted=True, at=event.last_at, ref=event.ref)
    elif status and _DENIED.search(status.error):
        error = Evidence(status.error, quoted=True, ref=STATUS_CONFIG_MAP)
    else:
        return
    summary = f"{NAME} tries to grow the group, and the call fails."
    fix = _read_log(snapshot, pool, "Fix the problem in the quoted error.")
    if denied := _DENIED.search(error.text):
        summary = f"{NAME} cannot grow the group: AWS does not allow its role to call {denied[1]}."
        fix = Fix(
            f"Allow {denied[1]} in the IAM role of {NAME}. If the role's policy has conditions on "
            "tags, compare their keys and values with the group's tags."
        )
    rule = autoscaler_call_fails.id
    yield pool_finding(snapshot, pool, rule, summary, [error], fix, explains=CausePriority.STOPPED)


@pool_rule(
    "autoscaler-ignores-group",
    priority=346,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="cluster-autoscaler does not manage the group",
    meaning="Pods wait for a group that cluster-autoscaler does not know. The group lacks a tag "
    "that `--node-group-auto-discovery` looks for and no `--nodes` flag names it, or the status "
    "ConfigMap does not list it.",
    evidence="The flags, and the tags that the group lacks.",
    fix="Add the tags if the group is meant to scale, or correct the flag.",
)
def autoscaler_ignores_group(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule = autoscaler_ignores_group.id
    if not _is_unasked(snapshot, pool):
        return
    if not (found := autoscaler.undiscovered(snapshot, pool)):
        if autoscaler.group_status(snapshot, pool):
            yield RuledOut(rule, pool.name, f"The status of {NAME} lists the group.")
        return
    tags = [f"{key}={value}".removesuffix("=") for key, value in found.missing_tags]
    why = "its status does not list the group"
    fix = _read_log(snapshot, pool, f"Compare the discovery flags of {NAME} with the group's tags.")
    if found.flags and not tags:
        why = "no --nodes flag names the group"
        fix = Fix(f"If the group is meant to scale, give {NAME} a --nodes flag for it.")
    elif _names_another_cluster(pool, found.missing_tags):
        why = f"it looks for the tag {listed(tags)}, which does not name this cluster"
        fix = Fix(f"Put the name {pool.cluster} into --node-group-auto-discovery.")
    elif tags:
        why = f"the group lacks the tag {listed(tags)}"
        advice = (
            f"If the group is meant to scale, add the tags. {NAME} will then also shrink the group"
        )
        wanted = {key: value or "true" for key, value in found.missing_tags}
        fix = add_tags(snapshot, pool, f"{advice}, down to its minimum of {pool.min_size}.", wanted)
    evidence = [Evidence(flag, quoted=True, ref=NAME) for flag in found.flags[:4]]
    summary = f"{NAME} never scales the group up: {why}."
    yield pool_finding(snapshot, pool, rule, summary, evidence, fix, explains=CausePriority.STOPPED)


def _names_another_cluster(pool: Pool, tags: Sequence[tuple[str, str]]) -> bool:
    """Tagging the group so could hand it to the autoscaler of that other cluster."""
    prefixes = (TAG_PREFIX, "kubernetes.io/cluster/")
    names = {key.removeprefix(p) for key, _ in tags for p in prefixes if key.startswith(p)}
    return bool(pool.cluster and names - {"enabled", pool.cluster})


@pool_rule(
    "autoscaler-backoff",
    priority=105,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="cluster-autoscaler has backed off",
    meaning="Pods wait, cluster-autoscaler has given up on the group after a failed scale-up, and "
    "no failed launch shows why.",
    evidence="cluster-autoscaler's status ConfigMap, or its event on a pod.",
    fix="Read the group's scaling activities, and check that its instances join the cluster.",
)
def autoscaler_backoff(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not (pool.group_name and shortfall_of(snapshot, pool).unasked):
        return
    status = autoscaler.group_status(snapshot, pool)
    said = " ".join(work.autoscaler_message for work in shortfall_of(snapshot, pool).waiting)
    if status:
        backed_off = status.scale_up in ("Backoff", "Unhealthy") or status.health == "Unhealthy"
    else:
        backed_off = "in backoff after failed" in said or "not ready for scale-up" in said
    if not backed_off:
        return
    advice = (
        "Read the group's scaling activities. If instances started, find out why they did not join."
    )
    finding = pool_finding(
        snapshot,
        pool,
        autoscaler_backoff.id,
        f"{NAME} has backed off from the group after a failed scale-up, and asks for no nodes.",
        list(_status_evidence(status)) if status else [],
        fixes.show_activities(snapshot, pool, advice),
        explains=CausePriority.SYMPTOM,
    )
    unnamed = ("its status ConfigMap; the event does not name the group",)
    yield replace(finding, not_seen=() if status else unnamed)


def _status_evidence(status: GroupStatus) -> Iterator[Evidence]:
    yield Evidence(
        f"The status of {NAME} gives the group's health as {status.health} and its scale-up as "
        f"{status.scale_up}."
    )
    if status.error:
        yield Evidence(status.error, quoted=True, ref=STATUS_CONFIG_MAP)
