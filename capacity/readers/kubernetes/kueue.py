"""Kueue's flavors, queues and workloads, in v1beta1 and v1beta2."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core.documents import Document
from capacity.core.kubernetes.quantities import amount
from capacity.core.kubernetes.scheduling import Placement, selector_of
from capacity.core.kubernetes.state import (
    ClusterQueue,
    Flavor,
    KubernetesState,
    LocalQueue,
    PodShape,
    Quota,
    Workload,
)
from capacity.readers.kubernetes.fields import (
    holds,
    moment,
    record,
    records,
    resources,
    text,
    texts,
    tolerations,
)
from capacity.readers.kubernetes.objects import Object
from capacity.readers.kubernetes.workloads import workload_of
from capacity.readers.nested import dig

GROUP = "kueue.x-k8s.io"
JOB_LIMIT = ("kueue", "maxJobResources")


def read_flavor(source: Object, state: KubernetesState) -> None:
    labels = texts(source.get("spec", "nodeLabels"))
    added = tolerations(source.get("spec", "tolerations"))
    state.flavors.append(Flavor(source.name, labels, added, source.cluster))


def read_cluster_queue(source: Object, state: KubernetesState) -> None:
    checks = source.get("spec", "admissionChecks") or source.get("spec", "admissionChecksStrategy")
    remote = "multikueue" in str(checks).lower().replace("-", "")
    state.cluster_queues.append(
        ClusterQueue(source.name, [*_quotas(source)], source.cluster, remote)
    )


def read_local_queue(source: Object, state: KubernetesState) -> None:
    target = text(source.get("spec", "clusterQueue"))
    state.local_queues.append(LocalQueue(source.namespace, source.name, target, source.cluster))


def read_workload(source: Object, state: KubernetesState) -> None:
    """Once it has quota, its pods tell the rest."""
    reserved = source.condition("QuotaReserved")
    if (
        holds(reserved)
        or holds(source.condition("Finished"))
        or source.get("spec", "active") is False
    ):
        return
    workload = workload_of(source)
    workload.queue = text(source.get("spec", "queueName")) or None
    workload.queued = bool(reserved)
    workload.message = str(reserved.get("message") or "")
    workload.since = moment(reserved.get("lastTransitionTime"))
    state.workloads.append(workload)


def has_job_limit(document: Document) -> bool:
    return isinstance(dig(document.data, *JOB_LIMIT), dict)


def read_job_limit(document: Document, state: KubernetesState) -> None:
    """A Helm value of the Platforma chart: the largest job that it will submit to Kueue."""
    written = record(dig(document.data, *JOB_LIMIT))
    written = {name: written[name] for name in ("cpu", "memory") if name in written}
    batch = record(dig(document.data, "kueue", "pools", "batch"))
    shape = PodShape(
        requests=resources(written),
        placement=Placement(
            selector_of(texts(batch.get("nodeSelector"))), (), tolerations(batch.get("tolerations"))
        ),
        written=texts(written),
        locations={name: document.locate(*JOB_LIMIT, name) for name in written},
    )
    # Without the chart's own pool settings, the taints that it tolerates are not known.
    queue = None if batch.get("tolerations") else ""
    location = document.locate(*JOB_LIMIT)
    state.workloads.append(Workload(".".join(JOB_LIMIT), [shape], location=location, queue=queue))


def _quotas(source: Object) -> Iterator[Quota]:
    in_cohort = source.get("spec", "cohort") or source.get("spec", "cohortName")
    for g, group in enumerate(records(source.get("spec", "resourceGroups"))):
        for f, flavor in enumerate(records(group.get("flavors"))):
            for r, quota in enumerate(records(flavor.get("resources"))):
                name, written = text(quota.get("name")), text(quota.get("nominalQuota", 0))
                nominal, borrowing = amount(name, written), quota.get("borrowingLimit")
                ceiling: int | None = nominal
                if in_cohort:
                    ceiling = None if borrowing is None else nominal + amount(name, borrowing)
                path = ("spec", "resourceGroups", g, "flavors", f, "resources", r, "nominalQuota")
                yield Quota(
                    text(flavor.get("name")), name, nominal, written, ceiling, source.locate(*path)
                )
