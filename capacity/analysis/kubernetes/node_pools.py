"""What a Karpenter NodePool allows, and which reservations its node class selects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from capacity.analysis.kubernetes import node_labels
from capacity.analysis.kubernetes.node_labels import CAPACITY_TYPE, INSTANCE_TYPE, ZONE_ID, ZONES
from capacity.core.kubernetes.karpenter import NodeClaim, NodeClass
from capacity.core.kubernetes.scheduling import Labels, Match, Requirement
from capacity.core.kubernetes.state import NodePool, Workload, same_cluster
from capacity.core.pools import Pool
from capacity.core.resources import InstanceType, Reservation, SubnetOrZone
from capacity.core.snapshot import Snapshot

_FAMILY_LABELS = ("karpenter.k8s.aws/instance-family", "eks.amazonaws.com/instance-family")


def node_pool_of(snapshot: Snapshot, pool: Pool) -> NodePool | None:
    return snapshot.derived(_node_pools).get((pool.name, pool.live))


def _node_pools(snapshot: Snapshot) -> dict[tuple[str, bool], NodePool]:
    return {(each.pool, each.live): each for each in snapshot.kubernetes.node_pools}


def claims_of(snapshot: Snapshot, pool: Pool) -> list[NodeClaim]:
    return snapshot.derived(_claims).get(pool.name, []) if pool.live else []


def _claims(snapshot: Snapshot) -> dict[str, list[NodeClaim]]:
    claims = defaultdict(list)
    for claim in snapshot.kubernetes.node_claims:
        claims[claim.pool].append(claim)
    return claims


def allows(requirements: Iterable[Requirement], capacity_type: str) -> bool:
    """With no requirement on the capacity type, Karpenter takes any."""
    return all(r.accepts(capacity_type) for r in requirements if r.key == CAPACITY_TYPE)


def listed_values(requirements: Iterable[Requirement], *keys: str) -> list[str]:
    return [v for r in requirements if r.key in keys and r.operator == "In" for v in r.values]


def listed_types(requirements: Sequence[Requirement]) -> list[str]:
    return listed_values(requirements, INSTANCE_TYPE, node_labels.OLD_INSTANCE_TYPE)


def allows_type(snapshot: Snapshot, requirements: Sequence[Requirement], name: str) -> bool:
    info = snapshot.type_info(name)
    if info and info.vcpus:
        values = node_labels.of_karpenter_type(info)
    else:  # of a type that we do not know, only the name can be judged
        described = node_labels.of_karpenter_type(InstanceType(name))
        by_name = ("type", "family", "size", "category", "generation")
        values = {key: value for key, value in described.items() if key.endswith(by_name)}
    return Labels(values, complete=False).match_all(requirements) is not Match.NO


def names_type(requirements: Sequence[Requirement], name: str) -> bool:
    """By itself or by its family. A NodePool that allows nearly anything shows no such intent."""
    families = listed_values(requirements, *_FAMILY_LABELS)
    return name in listed_types(requirements) or name.partition(".")[0] in families


def stands_in(snapshot: Snapshot, node_pool: NodePool, name: str | None, bought: str) -> bool:
    """Whether a node of one type would hold the pods of another, and is not far too large."""
    new, old = snapshot.type_info(name), snapshot.type_info(bought)
    if not (new and old and new.vcpus and old.vcpus):
        return name == bought
    return (
        ("arm64" in new.architectures) == ("arm64" in old.architectures)
        and new.vcpus >= old.vcpus
        and (new.memory_mib or 0) >= (old.memory_mib or 0)
        and new.gpus >= old.gpus
        and (bool(new.gpus), bool(new.neuron_devices)) == (bool(old.gpus), bool(old.neuron_devices))
        and (new.vcpus <= 2 * old.vcpus or new.name in listed_types(node_pool.requirements))
    )


def allows_zone(requirements: Sequence[Requirement], place: SubnetOrZone) -> bool:
    values = dict.fromkeys(ZONES, (place.zone,) if place.zone else ())
    values[ZONE_ID] = (place.zone_id,) if place.zone_id else ()
    return Labels(values, complete=False).match_all(requirements) is not Match.NO


def allows_slots(
    snapshot: Snapshot, requirements: Sequence[Requirement], reservation: Reservation
) -> bool:
    """By type, zone and Karpenter's labels for reservations. The capacity type is asked apart."""
    facts = {"id": reservation.id, "type": "capacity-block" if reservation.is_block else "default"}
    values = {
        f"{domain}/capacity-reservation-{name}": (value,)
        for domain in ("karpenter.k8s.aws", "eks.amazonaws.com")
        for name, value in facts.items()
    }
    return (
        allows_type(snapshot, requirements, reservation.instance_type or "")
        and allows_zone(requirements, reservation.place)
        and Labels(values, complete=False).match_all(requirements) is not Match.NO
    )


def selected(snapshot: Snapshot, node_class: NodeClass) -> list[Reservation]:
    """In any state. Its status lists only active ones, and lags, so its terms count too."""
    if not (node_class.terms or node_class.resolved):
        return []
    return [
        reservation
        for reservation in snapshot.reservations.values()
        if reservation.id in (node_class.resolved or ())
        or any(term.selects(reservation) for term in node_class.terms)
    ]


def accepts(node_pool: NodePool, workload: Workload) -> bool:
    """Whether selectors and taints let the pods onto its nodes. Their size is not asked."""
    values: dict[str, tuple[str | None, ...]] = {r.key: () for r in node_pool.requirements}
    values |= {r.key: r.values for r in node_pool.requirements if r.operator == "In"}
    values |= {node_labels.NODE_GROUP: (None,), **node_labels.of_settings(node_pool.settings)}
    labels = Labels(values, complete=False)
    return same_cluster(node_pool.cluster, workload.cluster) and any(
        shape.placement.match(labels) is not Match.NO
        and not shape.placement.untolerated(node_pool.settings.taints)
        for shape in workload.shapes
    )


def waiting_for(snapshot: Snapshot, node_pool: NodePool) -> list[Workload]:
    """The pods with no node that it accepts."""
    return [w for w in snapshot.kubernetes.workloads if w.unschedulable and accepts(node_pool, w)]
