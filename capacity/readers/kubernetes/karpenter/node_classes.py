"""Karpenter's EC2NodeClass, and the NodeClass of EKS Auto Mode."""

from __future__ import annotations

from capacity.core.kubernetes.karpenter import (
    AUTO_MODE_NODE_CLASS,
    EC2_NODE_CLASS,
    NodeClass,
    SelectorTerm,
)
from capacity.core.kubernetes.state import same_cluster
from capacity.core.resources import SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.fields import Record, plain, record, records, text, texts
from capacity.readers.kubernetes.karpenter.conditions import faults
from capacity.readers.kubernetes.objects import Object

KINDS = {"karpenter.k8s.aws": EC2_NODE_CLASS, "eks.amazonaws.com": AUTO_MODE_NODE_CLASS}


def find_class(node_pool: Object, reference: Record, classes: list[Object]) -> Object | None:
    """A cluster's NodePool takes the cluster's class, and a manifest one from its own file."""
    found = [
        source
        for source in classes
        if source.name == reference.get("name")
        and reference.get("kind") in (None, source.kind)
        and same_cluster(source.cluster, node_pool.cluster)
    ]
    found = [source for source in found if source.live == node_pool.live] or found
    found = [c for c in found if c.document.origin == node_pool.document.origin] or found
    return found[0] if found and all(c.get("spec") == found[0].get("spec") for c in found) else None


def read_class(source: Object | None, reference: Record, snapshot: Snapshot) -> NodeClass:
    if source is None:
        auto_mode = reference.get("kind") == AUTO_MODE_NODE_CLASS
        kind = AUTO_MODE_NODE_CLASS if auto_mode else EC2_NODE_CLASS
        return NodeClass(plain(reference.get("name")), kind)
    try:
        terms = tuple(map(_term, records(source.get("spec", "capacityReservationSelectorTerms"))))
    except ValueError:  # a placeholder hides what it selects, and the rest of it still counts
        return NodeClass(source.name, source.kind)
    group = record(source.get("spec", "placementGroupSelector"))
    return NodeClass(
        name=source.name,
        kind=source.kind,
        was_read=True,
        terms=terms,
        resolved=_resolved(source),
        subnets=_subnets(source, snapshot),
        placement_group_name=plain(group.get("name")) or None,
        placement_group_id=plain(group.get("id")) or None,
        faults=faults(source),
    )


def _term(term: Record) -> SelectorTerm:
    return SelectorTerm(
        id=text(term.get("id")),
        tags=tuple(texts(term.get("tags")).items()),
        owner=text(term.get("ownerID") or term.get("owner")),
        match_criteria=text(term.get("instanceMatchCriteria")),
    )


def _resolved(source: Object) -> dict[str, str | None] | None:
    listed = source.get("status", "capacityReservations")
    if listed is None and not source.condition("CapacityReservationsReady"):
        return None
    return {plain(r.get("id")): plain(r.get("instanceType")) or None for r in records(listed)}


def _subnets(source: Object, snapshot: Snapshot) -> tuple[SubnetOrZone, ...]:
    subnets = records(source.get("status", "subnets") or source.get("spec", "subnetSelectorTerms"))
    if not all(subnet.get("id") for subnet in subnets):
        return ()
    places = []
    for subnet in subnets:
        subnet_id, zone = plain(subnet["id"]), plain(subnet.get("zone"))
        zone_id = plain(subnet.get("zoneID")) or snapshot.zone_ids.get(zone)
        known = snapshot.subnets.get(subnet_id)
        places.append(known.place if known else SubnetOrZone(subnet_id, zone or None, zone_id))
    return tuple(places)
