"""The kinds that a poll lists. deploy/cluster-role.yaml allows exactly these."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lightkube.operators import not_in

from capacity.core.coverage import ResourceType
from capacity.core.kubernetes.access import AWS_AUTH
from capacity.core.kubernetes.autoscaler import STATUS_CONFIG_MAP


@dataclass(frozen=True)
class Kind:
    name: str
    versions: tuple[str, ...] = ("v1",)  # the newest first
    selectors: tuple[dict[str, Any] | None, ...] = (None,)  # by field; one request for each

    @property
    def plural(self) -> str:
        return self.name.lower() + ("es" if self.name.endswith("s") else "s")

    @property
    def custom(self) -> bool:
        """A cluster without its controller lacks it."""
        return "." in self.versions[0]


_KUEUE = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
_KARPENTER = ("karpenter.sh/v1", "karpenter.sh/v1beta1")
# Most of a cluster's Events. A field selector can leave reasons out, and cannot list them.
_ROUTINE = [
    *("Scheduled", "Pulling", "Pulled", "Created", "Started", "Killing", "Unhealthy", "BackOff"),
    *("SuccessfulCreate", "SuccessfulDelete", "Completed", "SawCompletedJob", "ScalingReplicaSet"),
]

NODES = Kind("Node")
# Nodes are of use alone. These are not: without its NodePools, any pod might look too large.
WORKLOAD_KINDS = (
    *(Kind(name, _KUEUE) for name in ("ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload")),
    *(Kind(name, _KARPENTER) for name in ("NodePool", "NodeClaim")),
    Kind("EC2NodeClass", ("karpenter.k8s.aws/v1", "karpenter.k8s.aws/v1beta1")),
    Kind("DaemonSet", ("apps/v1",)),
    Kind("Pod", selectors=({"status.phase": not_in(["Succeeded", "Failed"])},)),
)
# Each has its own coverage, since a ClusterRole from 0.1.0 does not allow it.
OPTIONAL_KINDS = {
    ResourceType.AUTO_MODE_NODE_CLASSES: Kind("NodeClass", ("eks.amazonaws.com/v1",)),
    ResourceType.KUBERNETES_CONFIG_MAPS: Kind(
        "ConfigMap",
        selectors=(
            {"metadata.name": AWS_AUTH, "metadata.namespace": "kube-system"},
            {"metadata.name": STATUS_CONFIG_MAP},
        ),
    ),
    ResourceType.KUBERNETES_EVENTS: Kind("Event", selectors=({"reason": not_in(_ROUTINE)},)),
}
