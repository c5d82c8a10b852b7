"""Changes to a NodePool and its node class, as fragments for `kubectl edit` or a manifest."""

from __future__ import annotations

from dataclasses import replace
from shlex import join
from typing import Any

from capacity.analysis.kubernetes import node_pools
from capacity.analysis.kubernetes.node_labels import CAPACITY_TYPE, INSTANCE_TYPE
from capacity.core.changes import Topic
from capacity.core.kubernetes.karpenter import (
    AUTO_MODE_NODE_CLASS,
    EC2_NODE_CLASS,
    ON_DEMAND,
    RESERVED,
    SPOT,
    NodeClass,
)
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers.wording import PLAIN_WORD, Edit, Wording, yaml_snippet
from capacity.wording import listed

AUTO_MODE_POOL_TAG = "eks:kubernetes-node-pool-name"
_CLASS_TAGS = ("karpenter.k8s.aws/ec2nodeclass", "eks:kubernetes-node-class-name")
_WORDED = (
    *("reservation_id", "market", "placement_group", "subnets"),
    *("instance_types", "prioritized", "desired", "limit"),
)
_DRIFT = "Karpenter replaces the nodes that no longer match, as its disruption budgets allow."


def word(edit: Edit) -> Wording:
    change, parts = edit.change, _Parts(edit)
    if change.split_off is not None or not edit.only(*_WORDED):
        return Wording(replaces_nodes=edit.pool.has_nodes and change.alters_launches)
    if change.reservation_id:
        parts.select(change.reservation_id)
    if change.placement_group is not None:
        parts.set_placement_group(change.placement_group)
    if change.subnets is not None:
        parts.set_subnets(change.subnets)
    if change.instance_types is not None:
        parts.set_types(change.instance_types)
    if change.desired is not None:
        parts.set_replicas(change.desired)
    if change.limit:
        parts.in_node_pool({"limits": dict([change.limit])})
    replaces = edit.pool.has_nodes and change.alters_launches
    drifts = replaces and bool(change.settings & {"placement_group", "subnets"})
    return Wording(
        "\n---\n".join(parts.snippets),
        "yaml",
        note=" ".join(parts.notes),
        replaces_nodes=replaces,
        consequences=(*parts.consequences, *([_DRIFT] if drifts else [])),
        made=replace(change, falls_back=parts.falls_back) if change.reservation_id else None,
    )


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    node_class, name = _class_of(snapshot, pool), pool.name.rpartition("/")[2]
    if not pool.live or not all(map(_is_name, (name, node_class.name or name))):
        return Wording()
    if topic is Topic.LAUNCH_HISTORY:
        commands = [
            ["describe", "nodeclaims", "-l", f"karpenter.sh/nodepool={name}"],
            ["get", "events", "-A", "--field-selector", "involvedObject.kind=NodeClaim"],
        ]
    else:
        of_class = ["describe", node_class.kind.lower(), *filter(None, [node_class.name])]
        commands = [["describe", "nodepool", name], of_class]
    return Wording("\n".join(join(["kubectl", *words]) for words in commands))


def _is_name(text: str) -> bool:
    return bool(PLAIN_WORD.fullmatch(text)) and not text.startswith("-")


def _class_of(snapshot: Snapshot, pool: Pool) -> NodeClass:
    """From the NodePool, or else from the tags of its instances."""
    if (node_pool := node_pools.node_pool_of(snapshot, pool)) and node_pool.node_class.name:
        return node_pool.node_class
    kind = AUTO_MODE_NODE_CLASS if AUTO_MODE_POOL_TAG in pool.tags else EC2_NODE_CLASS
    return NodeClass(next(filter(None, map(pool.tags.get, _CLASS_TAGS)), ""), kind)


class _Parts:
    def __init__(self, edit: Edit) -> None:
        self._snapshot, self._pool = edit.snapshot, edit.pool
        self._node_pool = node_pools.node_pool_of(edit.snapshot, edit.pool)
        self._class = _class_of(edit.snapshot, edit.pool)
        self.snippets: list[str] = []
        self.notes: list[str] = []
        self.consequences: list[str] = []
        if self._node_pool:
            self.falls_back = node_pools.allows(self._node_pool.requirements, ON_DEMAND)
        else:
            self.falls_back = not all(launch.policy.required for launch in edit.pool.launches)

    def in_class(self, spec: dict[str, Any], how: str = "") -> None:
        self._add(spec, f"the {self._class.label}", how)
        sharing = [
            other.name
            for other in self._snapshot.kubernetes.node_pools
            if other.node_class.label == self._class.label
            and other.cluster == self._pool.cluster
            and other.pool != self._pool.name
        ]
        if sharing:
            self.consequences.append(f"The change also reaches the NodePools {listed(sharing)}.")

    def in_node_pool(self, spec: dict[str, Any], how: str = "") -> None:
        self._add(spec, f"the NodePool {self._pool.name.rpartition('/')[2]}", how)

    def _add(self, spec: dict[str, Any], where: str, how: str) -> None:
        comment = f"In {where}, {how}:" if how else f"In {where}:"
        self.snippets.append(yaml_snippet({"spec": spec}, comment))

    def _require(self, key: str, values: list[str]) -> None:
        requirement = {"key": key, "operator": "In", "values": values}
        how = "replacing only the requirement with this key"
        self.in_node_pool({"template": {"spec": {"requirements": [requirement]}}}, how)

    def select(self, reservation_id: str) -> None:
        selected = node_pools.selected(self._snapshot, self._class)
        if not any(reservation.id == reservation_id for reservation in selected):
            terms = {"capacityReservationSelectorTerms": [{"id": reservation_id}]}
            self.in_class(terms, "keeping any existing terms")
            self._note_first_selector()
        if self._node_pool is None:
            if any(instance.policy.opted_out for instance in self._pool.instances):
                self.notes.append(
                    "Karpenter does that once the node class selects the reservation."
                )
            self.notes.append(f"The NodePool must also allow `reserved` under {CAPACITY_TYPE}.")
        elif not node_pools.allows(requirements := self._node_pool.requirements, RESERVED):
            kept = [each for each in (SPOT, ON_DEMAND) if node_pools.allows(requirements, each)]
            self._require(CAPACITY_TYPE, [RESERVED, *kept])
        if self._node_pool and self.falls_back:
            self.notes.append("Once the slots are full, Karpenter falls back to On-Demand.")
        if any(instance.pays_on_demand for instance in self._pool.instances):
            self.notes.append(
                "Running nodes move into the reservation only when consolidation replaces them."
            )

    def _note_first_selector(self) -> None:
        if self._class.auto_mode and not self._class.terms:
            self.consequences.append(
                "Once any NodeClass selects reservations, the whole cluster stops using open "
                "reservations automatically. Select every reservation that the cluster relies on."
            )
        elif not self._class.auto_mode and any(
            instance.pays_on_demand and not instance.policy.opted_out
            for instance in self._pool.instances
        ):
            self.notes.append(
                "This needs Karpenter 1.3 or later with the ReservedCapacity feature gate. With "
                "that gate on, Karpenter no longer uses open reservations that no node class "
                "selects."
            )

    def set_subnets(self, subnets: tuple[str, ...]) -> None:
        """Those in zones that this NodePool does not allow stay, since others may use them."""
        own = {place.subnet_id for place in self._pool.places}
        unused = (p.subnet_id for p in self._class.subnets if p.subnet_id not in own)
        terms = [{"id": subnet} for subnet in dict.fromkeys([*subnets, *filter(None, unused)])]
        self.in_class({"subnetSelectorTerms": terms}, "replacing the current terms")

    def set_placement_group(self, name: str) -> None:
        self.in_class({"placementGroupSelector": {"name": name} if name else None})

    def set_types(self, types: tuple[str, ...]) -> None:
        """A list would narrow a NodePool that allows types by family, size or other labels."""
        if self._node_pool and node_pools.listed_types(self._node_pool.requirements):
            self._require(INSTANCE_TYPE, [*types])
        else:
            self.notes.append(
                "The NodePool's requirements decide which types Karpenter may launch."
            )

    def set_replicas(self, replicas: int) -> None:
        if self._node_pool and self._node_pool.replicas is not None:
            self.in_node_pool({"replicas": replicas})
        else:
            self.notes.append("Karpenter launches for waiting pods, so scale the workload.")
