"""Pods that fit no node, or may not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.kubernetes.fit import Fitter, Judgement, Verdict
from capacity.core.findings import Finding, NotChecked, RuleResult, Severity
from capacity.core.kubernetes.state import PodShape, Workload
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.kubernetes import misfits
from capacity.rules.kubernetes.misfits import EXCEEDS, NEAR
from capacity.rules.kubernetes.node_supply import FIT_DATA, only_nodes, other_node_sources
from capacity.rules.managed.batch import jobs_too_large
from capacity.wording import few

_NO_POOLS = (
    "no node pools in the input: add an eksctl, Terraform, CloudFormation or Karpenter config, "
    "add `kubectl get nodes -o json`, or read the account with --live"
)


def _results(snapshot: Snapshot) -> list[RuleResult]:
    """One for each subject, however many pods it has: the most severe."""
    results: dict[tuple[str | None, str], RuleResult] = {}
    workloads = sorted(snapshot.kubernetes.workloads, key=lambda w: not w.unschedulable)
    stuck = {workload.subject for workload in workloads if workload.unschedulable}
    for workload in workloads:
        queue = snapshot.kubernetes.queue_of(workload)
        for shape in () if queue and queue.remote else workload.shapes:
            if result := _judge(snapshot, workload, shape):
                # Files for several environments may each define the same name.
                apart = (
                    workload.location if result.subject and result.subject not in stuck else None
                )
                key = (result.subject, apart.file if apart else "")
                results[key] = min(results.get(key, result), result, key=_severity_rank)
    return list(results.values())


def _severity_rank(result: RuleResult) -> int:
    return list(Severity).index(result.severity) if isinstance(result, Finding) else len(Severity)


def _judge(snapshot: Snapshot, workload: Workload, shape: PodShape) -> RuleResult | None:
    fitter = snapshot.derived(Fitter)
    offers = fitter.offers_in(workload.cluster)
    if not offers:
        return NotChecked(EXCEEDS, _NO_POOLS)
    judgement = fitter.judge(workload, shape)
    if judgement.verdict is Verdict.FITS:
        return None
    doubt = _unknown(judgement) or other_node_sources(snapshot, workload.cluster, offers)
    from_nodes = only_nodes(snapshot, offers)
    if not doubt and not judgement.fits:
        doubt = _may_be_elsewhere(workload, shape, judgement, from_nodes)
    if doubt:
        return NotChecked(EXCEEDS, doubt, workload.subject, location=workload.location)
    if not judgement.fits:
        finding = misfits.shut_out(workload, shape, judgement)
    elif judgement.verdict is Verdict.NEVER:
        finding = misfits.too_large(workload, shape, judgement, from_nodes)
    else:
        finding = misfits.near_limit(workload, shape, judgement)
    idle = workload.dormant or not shape.count
    return replace(finding, severity=Severity.WARNING) if idle else finding


def _unknown(judgement: Judgement) -> str | None:
    fit = next((fit for fit in judgement.fits if fit.verdict is Verdict.UNKNOWN), None)
    if fit is None:
        return None
    offer = fit.offer
    if offer.instance_type is None and not offer.nodes:
        return f"the instance types of {offer.pool} are not known: add its config or its NodePool"
    if not offer.allocatable:
        return f"{offer.instance_type} is not in the catalogue: read the account with --live"
    if silent := sorted(offer.unreported.intersection(fit.tight)):
        return (
            f"the nodes of {offer.pool} do not report {few(silent)}: is its device plugin running?"
        )
    advice = "add `kubectl get nodes -o json` while it has a node"
    if fit.tight:
        return f"how much {few(fit.tight)} {offer.pool} offers is not known: {advice}"
    return f"the labels or taints of {offer.pool} are not all known: {advice}"


def _may_be_elsewhere(
    workload: Workload, shape: PodShape, judgement: Judgement, from_nodes: bool
) -> str | None:
    """A pod that no pool here takes may be meant for a pool that the input lacks."""
    if workload.unschedulable and not from_nodes:
        return None
    if judgement.tainted:
        return None
    wanted = few([str(r) for r in shape.placement.requirements]) or "its queue's flavors"
    return f"no pool in the input matches {wanted}: add the pool that it is meant for"


@snapshot_rule(
    EXCEEDS,
    priority=180,
    uses=FIT_DATA,
    about_demand=True,
    title="The request fits no node",
    meaning="A pod or job is too large for the nodes of every pool that it can use, after system "
    "reservations and DaemonSets. A real node's allocatable is used where one was seen, and "
    "otherwise an estimate. For Batch, the error is on the pool. It also covers a job that is too "
    "large for the hosts that `minvCpus` keeps running, if Batch adds no larger host.",
    evidence="The request and its line, what each pool offers, and the scheduler's message.",
    fix="Ask for no more than the largest request that fits, or add a pool of a larger type.",
)
def request_exceeds_node(snapshot: Snapshot) -> Iterator[RuleResult]:
    yield from (result for result in snapshot.derived(_results) if result.rule == EXCEEDS)
    yield from jobs_too_large(snapshot, EXCEEDS)


@snapshot_rule(
    NEAR,
    priority=170,
    uses=FIT_DATA,
    title="The request may not fit",
    meaning="A request is so close to a node's estimated allocatable that it may not fit, or "
    "Karpenter's own estimate of the node is too small for it.",
    evidence="The request and its line, and the estimate with its range.",
    fix="Ask for no more than the largest safe request, or add a real node to the input.",
)
def request_near_limit(snapshot: Snapshot) -> Iterator[RuleResult]:
    return (result for result in snapshot.derived(_results) if result.rule == NEAR)
