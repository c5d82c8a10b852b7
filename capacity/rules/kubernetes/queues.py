"""Kueue's quotas, against the nodes behind them and the jobs before them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from capacity.analysis.kubernetes.allocatable import Band
from capacity.analysis.kubernetes.fit import Fitter
from capacity.analysis.kubernetes.node_templates import NodeTemplate
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.quantities import describe, spell, spelled_exactly, total
from capacity.core.kubernetes.scheduling import selector_of
from capacity.core.kubernetes.state import ClusterQueue, Quota, Workload
from capacity.core.pools import Tool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.kubernetes.node_supply import FIT_DATA, other_node_sources, scheduler_message


class _Unknown(Exception):
    """Why a flavor's capacity cannot be added up."""


@snapshot_rule(
    "queue-quota-exceeds-nodes",
    priority=160,
    uses=FIT_DATA,
    title="The queue's quota exceeds its nodes",
    meaning="A Kueue quota is more than its pools can allocate at their maximum size, so Kueue "
    "admits jobs that then wait for nodes.",
    evidence="The quota and its line, and each pool's maximum and allocatable.",
    fix="Lower the quota, or raise the pools' maximum.",
)
def queue_oversold(snapshot: Snapshot) -> Iterator[RuleResult]:
    sharing: dict[tuple[str | None, str, str], dict[str, Quota]] = defaultdict(dict)
    for queue in snapshot.kubernetes.cluster_queues:
        for quota in () if queue.remote else queue.quotas:
            if result := _judge_quota(
                snapshot, queue.cluster, f"clusterqueue/{queue.name}", [quota]
            ):
                yield result
            else:
                sharing[queue.cluster, quota.flavor, quota.resource][queue.name] = quota
    for (cluster, flavor, _), quotas in sharing.items():
        name = f"resourceflavor/{flavor}"
        if len(quotas) > 1 and (
            result := _judge_quota(snapshot, cluster, name, [*quotas.values()])
        ):
            yield result


def _judge_quota(
    snapshot: Snapshot, cluster: str | None, name: str, quotas: list[Quota]
) -> RuleResult | None:
    """Queues that share a flavor may all be full at once, so their quotas add up."""
    subject = f"{cluster}/{name}" if cluster else name
    promised = sum(quota.nominal for quota in quotas)
    try:
        capacities = _capacities(snapshot, cluster, quotas[0]) if promised else {}
    except _Unknown as unknown:
        return NotChecked(queue_oversold.id, str(unknown), subject)
    if promised > sum(band.high for band, _ in capacities.values()):
        return _oversold(subject, quotas, capacities)
    return None


def _capacities(
    snapshot: Snapshot, cluster: str | None, quota: Quota
) -> dict[str, tuple[Band, str]]:
    """For each pool of the flavor: what it holds at its maximum, and how that comes about."""
    flavor = snapshot.kubernetes.flavor(quota.flavor, cluster)
    if flavor is None:
        raise _Unknown(
            f"ResourceFlavor {quota.flavor} is not in the input, or differs between files"
        )
    offers = snapshot.derived(Fitter).offers_in(cluster)
    by_pool = defaultdict(list)
    for offer in offers:
        if offer.labels.match_all(selector_of(flavor.labels)):
            by_pool[offer.pool].append(offer)
    if not by_pool:
        raise _Unknown(f"no pool in the input has the labels of flavor {flavor.name}")
    if reason := other_node_sources(snapshot, cluster, offers):
        raise _Unknown(reason)
    return {
        pool: max(
            (_at_maximum(snapshot, offer, quota.resource) for offer in kinds),
            key=lambda capacity: capacity[0].high,
        )
        for pool, kinds in by_pool.items()
    }


def _at_maximum(snapshot: Snapshot, offer: NodeTemplate, resource: str) -> tuple[Band, str]:
    band = offer.allocatable.get(resource)
    if band and not band.high:
        return band, f"has no {resource}"
    limits = [
        p.limits.get(resource) for p in snapshot.kubernetes.node_pools if p.pool == offer.pool
    ]
    if limits and None not in limits:
        limit = max(value or 0 for value in limits)
        return Band.exactly(limit), f"is limited to {describe(resource, limit)}"
    if band is None:
        raise _Unknown(f"how much {resource} {offer.pool} offers is not known")
    sizes = [
        None if pool.max_size is None or not units else -(-pool.max_size // units)
        for pool in snapshot.pools
        if pool.name == offer.pool
        for units in [snapshot.units_of(pool, offer.instance_type)]
    ]
    if not sizes or None in sizes:
        raise _Unknown(f"{offer.pool} has no known maximum for {resource}")
    nodes = max(size or 0 for size in sizes)
    each = f"{'' if band.low == band.high else 'about '}{describe(resource, band.likely)}"
    at_most = Band(nodes * band.low, nodes * band.likely, nodes * band.high)
    return at_most, f"has at most {nodes} × {offer.instance_type}, each with {each} allocatable"


def _oversold(
    subject: str, quotas: list[Quota], capacities: dict[str, tuple[Band, str]]
) -> Finding:
    quota = quotas[0]
    promised = spelled_exactly(quota.resource, sum(each.nominal for each in quotas), quota.written)
    if quotas[1:]:
        promised += f" over {len(quotas)} queues"
    resource, bands = quota.resource, [band for band, _ in capacities.values()]
    likely = spell(resource, sum(band.likely for band in bands), quota.written)
    safe = spell(resource, sum(band.low for band in bands), quota.written)
    return Finding(
        rule=queue_oversold.id,
        subject=subject,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"The {resource} quota of flavor {quota.flavor} is {promised}, but its pools hold "
        f"only {'' if likely == safe else 'about '}{likely} at their maximum size.",
        evidence=(
            *(Evidence(f"nominalQuota is {q.written}", location=q.location) for q in quotas),
            *(Evidence(f"{pool} {how}", ref=pool) for pool, (_, how) in sorted(capacities.items())),
        ),
        fix=Fix(
            "Lower the quota, or raise the pools' maximum, so that Kueue admits only what can run.",
            f'- name: {resource}\n  nominalQuota: "{safe}"' + ("  # in all" if quotas[1:] else ""),
            "yaml",
            Tool.KUBERNETES,
        ),
        location=quota.location,
    )


@snapshot_rule(
    "workload-exceeds-quota",
    priority=150,
    uses=(ResourceType.KUBERNETES,),
    title="The job exceeds its queue's quota",
    meaning="A job needs more at once than its ClusterQueue can grant, borrowing included. An "
    "error while Kueue holds such a Workload, and a warning for a manifest.",
    evidence="The sum of the job's requests, each flavor's quota, and Kueue's message.",
    fix="Run fewer or smaller pods at once, or raise the quota.",
)
def workload_over_quota(snapshot: Snapshot) -> Iterator[RuleResult]:
    reported = set()
    for workload in sorted(snapshot.kubernetes.workloads, key=lambda w: not w.queued):
        queue = snapshot.kubernetes.queue_of(workload)
        if (
            queue is None
            or workload.subject in reported
            or not (workload.queued or workload.as_one)
        ):
            continue
        if finding := _over_quota(workload, queue):
            reported.add(workload.subject)
            yield finding


def _over_quota(workload: Workload, queue: ClusterQueue) -> Finding | None:
    """Each set of pods takes one flavor for a resource, and the sets share all of the flavors."""
    sets = [{r: value * s.count for r, value in s.requests.items()} for s in workload.shapes]
    for resource, asked in total(*sets).items():
        quotas = [quota for quota in queue.quotas if quota.resource == resource]
        ceilings = [quota.ceiling for quota in quotas if quota.ceiling is not None]
        if not quotas or len(ceilings) < len(quotas):
            continue
        largest = max(one.get(resource, 0) for one in sets)
        if largest > max(ceilings):
            return _never_admitted(workload, queue, quotas, largest, max(ceilings))
        if asked > sum(ceilings):
            return _never_admitted(workload, queue, quotas, asked, sum(ceilings))
    return None


def _never_admitted(
    workload: Workload, queue: ClusterQueue, quotas: list[Quota], asked: int, most: int
) -> Finding:
    resource, like = quotas[0].resource, quotas[0].written
    needed = spelled_exactly(resource, asked, like)
    return Finding(
        rule=workload_over_quota.id,
        subject=workload.subject,
        severity=Severity.ERROR if workload.queued else Severity.WARNING,
        confidence=Confidence.CONFIRMED if workload.queued else Confidence.LIKELY,
        summary=f"Kueue can never admit the job. The job needs {needed} {resource} at once, but "
        f"queue {queue.name} grants at most {spell(resource, most, like)}.",
        evidence=(
            *scheduler_message(workload),
            *(Evidence(f"Flavor {q.flavor} has {q.written}", location=q.location) for q in quotas),
        ),
        fix=Fix(
            "Run fewer or smaller pods at once, or raise the quota",
            f'- name: {resource}\n  nominalQuota: "{needed}"',
            "yaml",
            Tool.KUBERNETES,
        ),
        location=workload.location,
        since=workload.since,
    )
