"""What the rules on fit share: whether we see every pool, and words for nodes."""

from __future__ import annotations

from capacity.analysis.kubernetes.fit import Fit
from capacity.analysis.kubernetes.node_templates import NodeTemplate
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import Evidence
from capacity.core.kubernetes.quantities import describe
from capacity.core.kubernetes.state import Workload, same_cluster
from capacity.core.snapshot import Snapshot
from capacity.wording import few

# An error on fit rests on these, so it is not gone while one of them cannot be read.
FIT_DATA = (
    ResourceType.KUBERNETES,
    ResourceType.GROUPS,
    ResourceType.NODE_GROUPS,
    ResourceType.INSTANCES,
)


def other_node_sources(
    snapshot: Snapshot, cluster: str | None, offers: list[NodeTemplate]
) -> str | None:
    """Why the cluster may get nodes that `offers` do not show."""
    state = snapshot.kubernetes
    for other, reason in state.other_supply.items():
        if same_cluster(other, cluster):
            return reason
    for kind in (ResourceType.GROUPS, ResourceType.NODE_GROUPS):
        if _failed(snapshot, kind):
            return f"the {kind.noun} were only partly read, so there may be other pools"
    if only_nodes(snapshot, offers):
        advice = "add the node groups' config, or read the account with --live"
        if any(same_cluster(other, cluster) for other in state.autoscaled):
            return f"cluster-autoscaler may start nodes of a pool that has none now: {advice}"
        if _failed(snapshot, ResourceType.KUBERNETES):
            return f"the input shows only some nodes: {advice}"
    return None


def only_nodes(snapshot: Snapshot, offers: list[NodeTemplate]) -> bool:
    """Whether nothing but their nodes shows these pools."""
    described = {pool.name for pool in snapshot.pools if not pool.live}
    inferred = snapshot.kubernetes.inferred_pools - described
    return all(offer.pool in inferred for offer in offers)


def scheduler_message(workload: Workload) -> tuple[Evidence, ...]:
    if not workload.message:
        return ()
    return (Evidence(workload.message, quoted=True, at=workload.since, ref=workload.name),)


def room_of(fit: Fit, resource: str) -> Evidence:
    offer, band = fit.offer, fit.offer.allocatable.get(resource)
    if band is None or not band.high:
        return Evidence(f"{offer.label} has no {resource}", ref=offer.pool)
    size = describe(resource, band.likely)
    if offer.nodes:
        text = f"{offer.label} has {size} allocatable, as node {min(offer.nodes)} reports"
    elif band.low == band.high:
        text = f"{offer.label} has {size} allocatable, by EKS's formulas"
    else:
        span = f"{describe(resource, band.low)} to {describe(resource, band.high)}"
        text = f"{offer.label} has about {size} allocatable ({span}), by EKS's formulas"
    if taken := fit.room.taken(resource):
        names = sorted(d.name for d in fit.room.daemons if d.shape.requests.get(resource))
        text += f"; DaemonSets take {describe(resource, taken)} of that ({few(names)})"
    return Evidence(text, ref=offer.pool)


def _failed(snapshot: Snapshot, kind: ResourceType) -> bool:
    return snapshot.reading(kind).status not in (Status.OK, Status.ABSENT)
