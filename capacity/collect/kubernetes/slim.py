"""Keeps only the fields that the reader uses, so that no secret in an object is ever stored."""

from __future__ import annotations

import json
from typing import Any

import yaml

from capacity.core.kubernetes.access import NODES_GROUP, role_mappings
from capacity.core.kubernetes.autoscaler import scaling_flags
from capacity.core.kubernetes.state import EVENT_REASONS, signs_in_user_data

# True keeps a value whole. A mapping keeps those keys, of an object or of each object in a list.
Shape = bool | dict[str, Any]


def _keys(*names: str) -> dict[str, Shape]:
    return dict.fromkeys(names, True)


_METADATA = {
    **_keys("name", "generateName", "namespace", "uid", "creationTimestamp", "deletionTimestamp"),
    "ownerReferences": _keys("kind", "name", "controller"),
}
_POD_LABELS = _keys(
    "pod-template-hash", "kueue.x-k8s.io/queue-name", "eks.amazonaws.com/fargate-profile"
)
_CONDITIONS = _keys("type", "status", "reason", "message", "lastTransitionTime")
_CONTAINER = _keys("name", "image", "resources", "restartPolicy")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_POD_SPEC = {
    **_keys("nodeName", "nodeSelector", "tolerations", "overhead", "resources", "priority"),
    "affinity": {
        "nodeAffinity": _keys(_REQUIRED),
        "podAntiAffinity": {_REQUIRED: _keys("topologyKey")},
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
}
_KUBELET = _keys("maxPods", "podsPerCore", "kubeReserved", "systemReserved", "evictionHard")
_LABELLED = {**_METADATA, "labels": True}
_CLASS_SPEC = _keys(
    "capacityReservationSelectorTerms", "subnetSelectorTerms", "placementGroupSelector", "tags"
)
_CLASS_STATUS = {**_keys("subnets", "capacityReservations"), "conditions": _CONDITIONS}
_AUTOSCALER = "cluster-autoscaler"
_NODE_SUPPLY = ("NodeClaim", "NodePool", "EC2NodeClass", "NodeClass")
_SHAPES: dict[str, dict[str, Shape]] = {
    "Node": {
        "metadata": _LABELLED,
        "spec": _keys("providerID", "taints"),
        "status": {"allocatable": True, "conditions": _CONDITIONS},
    },
    "Pod": {
        "metadata": {**_METADATA, "labels": _POD_LABELS},
        "spec": _POD_SPEC,
        "status": {**_keys("phase", "nominatedNodeName"), "conditions": _CONDITIONS},
    },
    "DaemonSet": {"spec": {"template": {"spec": _POD_SPEC}}},
    "ResourceFlavor": {"spec": _keys("nodeLabels", "tolerations")},
    "ClusterQueue": {
        "spec": _keys(
            "resourceGroups", "cohort", "cohortName", "admissionChecks", "admissionChecksStrategy"
        )
    },
    "LocalQueue": {"spec": _keys("clusterQueue")},
    "Workload": {
        "spec": {
            **_keys("queueName", "active"),
            "podSets": {**_keys("name", "count", "minCount"), "template": {"spec": _POD_SPEC}},
        },
        "status": {"conditions": _CONDITIONS},
    },
    "NodePool": {
        "spec": {
            **_keys("limits", "replicas", "weight"),
            "template": {
                "metadata": _keys("labels"),
                "spec": {**_keys("requirements", "taints", "nodeClassRef"), "kubelet": _KUBELET},
            },
        },
        "status": {**_keys("resources", "nodes"), "conditions": _CONDITIONS},
    },
    "EC2NodeClass": {
        "spec": {
            **_CLASS_SPEC,
            "amiFamily": True,
            "amiSelectorTerms": _keys("alias"),
            "kubelet": _KUBELET,
        },
        "status": _CLASS_STATUS,
    },
    "NodeClass": {"spec": _CLASS_SPEC, "status": _CLASS_STATUS},
    "NodeClaim": {
        "metadata": _LABELLED,
        "spec": _keys("requirements"),
        "status": {"providerID": True, "conditions": _CONDITIONS},
    },
    "Event": {
        **_keys("reason", "message", "type", "count", "series", "reportingComponent"),
        **_keys("firstTimestamp", "lastTimestamp", "eventTime"),
        "involvedObject": _keys("kind", "name", "namespace"),
        "source": _keys("component"),
    },
    "ConfigMap": {"data": _keys("status", "mapRoles")},
}


def slim(kind: str, item: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = _keep(item, {"metadata": _METADATA} | _SHAPES[kind])
    if kind == "EC2NodeClass" and (user_data := (item.get("spec") or {}).get("userData")):
        kept["spec"]["userData"] = " ".join(signs_in_user_data(str(user_data)))
    if kind == "ConfigMap" and "mapRoles" in (kept.get("data") or ()):
        kept["data"]["mapRoles"] = _roles_only(kept["data"]["mapRoles"])
    if kind == "Pod":
        for whole, slimmed in zip(
            *(pod["spec"]["containers"] for pod in (item, kept)), strict=True
        ):
            if _is_autoscaler(whole):
                flags = scaling_flags([*whole.get("command", ()), *whole.get("args", ())])
                slimmed["command"] = [_AUTOSCALER]
                slimmed["args"] = [f"--{name}={value}" for name, value in flags]
    return kept


def matters(kind: str, item: dict[str, Any]) -> bool:
    """Of the pods that have a node, only daemons and cluster-autoscaler tell us anything."""
    if kind == "Event":
        return _event_matters(item)
    if kind != "Pod" or not item["spec"].get("nodeName"):
        return True
    owners = item["metadata"].get("ownerReferences") or []
    return any(owner.get("kind") in ("DaemonSet", "Node") for owner in owners) or any(
        map(_is_autoscaler, item["spec"]["containers"])
    )


def _event_matters(event: dict[str, Any]) -> bool:
    """The scheduler's own words stand in the pod's condition too."""
    if (event.get("involvedObject") or {}).get("kind") in _NODE_SUPPLY:
        return event.get("type") == "Warning"
    source = (event.get("source") or {}).get("component") or event.get("reportingComponent")
    return event.get("reason") in EVENT_REASONS and source != "default-scheduler"


def _roles_only(map_roles: str) -> str:
    """User names and other groups name people and teams."""
    try:
        roles = role_mappings(yaml.safe_load(map_roles))
    except (yaml.YAMLError, ValueError):
        return "[unreadable"
    return json.dumps(
        [{"rolearn": r.arn, "groups": [g for g in r.groups if g == NODES_GROUP]} for r in roles]
    )


def _is_autoscaler(container: dict[str, Any]) -> bool:
    return _AUTOSCALER in container.get("image", "")


def _keep(value: Any, shape: Shape) -> Any:
    if not isinstance(shape, dict):
        return value
    if isinstance(value, list):
        return [_keep(item, shape) for item in value]
    if not isinstance(value, dict):
        return None
    return {key: _keep(value[key], inner) for key, inner in shape.items() if key in value}
