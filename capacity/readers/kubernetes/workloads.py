"""Pods, the kinds that make pods, and DaemonSets."""

from __future__ import annotations

import re
from dataclasses import replace

from capacity.analysis.kubernetes.node_labels import HOSTNAME
from capacity.core.kubernetes.state import Daemon, KubernetesState, Workload, same_cluster
from capacity.readers.kubernetes.fields import holds, moment, records
from capacity.readers.kubernetes.objects import Object
from capacity.readers.kubernetes.pods import shapes_in
from capacity.readers.nested import dig

CONTROLLERS = {
    "": ("ReplicationController",),
    "apps": ("Deployment", "StatefulSet", "ReplicaSet"),
    "batch": ("Job", "CronJob"),
    "argoproj.io": ("Rollout",),
    "jobset.x-k8s.io": ("JobSet",),
    "leaderworkerset.x-k8s.io": ("LeaderWorkerSet",),
    "kubeflow.org": ("PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob"),
    "ray.io": ("RayCluster", "RayJob", "RayService"),
    "batch.volcano.sh": ("Job",),
}
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_GPU_PLUGIN = re.compile(r"(nvidia|nvdp|amd|gpu).*device-plugin")
_SCHEDULED_JOB = re.compile(r"(.+)-\d{8,10}")  # a CronJob appends the minute


class Workloads:
    def __init__(self, state: KubernetesState) -> None:
        self._state = state
        self._seen_daemons: dict[tuple[str | None, str], Daemon] = {}
        self._placed: set[tuple[str | None, str]] = set()
        self._applied: list[Workload] = []

    def pod(self, pod: Object) -> None:
        if pod.get("status", "phase") in ("Succeeded", "Failed") or _leaving(pod):
            return
        node = pod.get("spec", "nodeName")
        if (owner := pod.owner) and owner[0] in ("DaemonSet", "Node"):
            if node:
                self._daemon_pod(pod, str(node), owner)
        elif node or pod.get("status", "phase") == "Running" or _on_fargate(pod):
            self._placed.add((pod.cluster, owner_name(pod)))
        else:
            self._state.workloads.append(_unbound(pod))

    def controller(self, source: Object) -> None:
        if source.owner or _leaving(source) or _has_run(source) or _is_patch(source):
            return
        workload = workload_of(source)
        workload.as_one = source.kind not in ("Deployment", "LeaderWorkerSet", "RayService")
        workload.dormant = source.kind == "CronJob" and source.get("spec", "suspend") is True
        if source.get("metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism"):
            workload.shapes = [
                replace(shape, count=min(1, shape.count)) for shape in workload.shapes
            ]
        (self._applied if source.live else self._state.workloads).append(workload)

    def daemon_set(self, source: Object) -> None:
        name = f"{source.namespace}/{source.name}"
        if not _is_patch(source):
            self._state.daemons += [Daemon(name, s, source.cluster) for s in shapes_in(source)[:1]]

    def finish(self) -> None:
        """Leave out what already runs, and count each daemon once however many files show it."""
        self._state.workloads += (
            w for w in self._applied if (w.cluster, w.name) not in self._placed
        )
        kept: list[Daemon] = []
        for daemon in [*self._state.daemons, *self._seen_daemons.values()]:
            if not any(
                other.name == daemon.name and same_cluster(other.cluster, daemon.cluster)
                for other in kept
            ):
                kept.append(daemon)
        self._state.daemons = kept

    def _daemon_pod(self, pod: Object, node: str, owner: tuple[str, str]) -> None:
        own_name = owner[1] if owner[0] == "DaemonSet" else pod.name.removesuffix(f"-{node}")
        key = (pod.cluster, f"{pod.namespace}/{own_name}")
        if _GPU_PLUGIN.search(own_name) and (
            started := moment(pod.get("metadata", "creationTimestamp"))
        ):
            self._state.plugin_starts[pod.cluster, node] = started
        if key not in self._seen_daemons:
            for shape in shapes_in(pod):
                shape.placement = replace(shape.placement, terms=())  # these name its one node
                self._seen_daemons[key] = Daemon(key[1], shape, pod.cluster, declared=False)
        if key in self._seen_daemons:
            self._seen_daemons[key].nodes.add(node)


def workload_of(source: Object) -> Workload:
    template = source.get("spec", "jobTemplate") or source.get("spec", "template")
    queue = source.labels.get(QUEUE_LABEL) or dig(template, "metadata", "labels", QUEUE_LABEL)
    return Workload(
        name=owner_name(source),
        shapes=shapes_in(source),
        cluster=source.cluster,
        location=source.locate("metadata", "name"),
        namespace=source.namespace,
        queue=str(queue) if queue else None,
    )


def owner_name(source: Object) -> str:
    """The name that stays while pods, ReplicaSets and a CronJob's Jobs come and go."""
    kind, name = source.owner or (source.kind, source.name)
    revision = source.labels.get("pod-template-hash")
    if kind == "ReplicaSet" and revision and name.endswith(f"-{revision}"):
        kind, name = "Deployment", name.removesuffix(f"-{revision}")
    elif kind == "Job" and source.owner and (scheduled := _SCHEDULED_JOB.fullmatch(name)):
        kind, name = "CronJob", scheduled[1]
    elif not source.owner and (prefix := source.get("metadata", "generateName")):
        name = str(prefix).rstrip("-")
    return f"{source.namespace}/{kind.lower()}/{name}"


def _unbound(pod: Object) -> Workload:
    workload = workload_of(pod)
    scheduled = pod.condition("PodScheduled")
    priority = pod.get("spec", "priority")
    workload.pod, workload.priority = pod.name, priority if isinstance(priority, int) else 0
    workload.expendable = workload.priority < 0
    apart = pod.get("spec", "affinity", "podAntiAffinity", _REQUIRED)
    workload.one_for_each_zone = any(term.get("topologyKey") != HOSTNAME for term in records(apart))
    if scheduled.get("reason") == "Unschedulable" and not pod.get("status", "nominatedNodeName"):
        workload.unschedulable = True
        workload.queue = None  # Kueue has already added its flavor to the pod
        workload.message = str(scheduled.get("message") or "")
        since = scheduled.get("lastTransitionTime") or pod.get("metadata", "creationTimestamp")
        workload.since = moment(since)
    return workload


def _leaving(source: Object) -> bool:
    return bool(source.get("metadata", "deletionTimestamp"))


def _on_fargate(pod: Object) -> bool:
    return "eks.amazonaws.com/fargate-profile" in pod.labels


def _has_run(source: Object) -> bool:
    """Its pods have found nodes. If a later one does not, that pod tells."""
    counts = ("readyReplicas", "availableReplicas", "ready", "succeeded", "failed")
    return any(source.get("status", count) for count in counts) or any(
        holds(source.condition(end)) for end in ("Complete", "Completed", "Succeeded", "Failed")
    )


def _is_patch(source: Object) -> bool:
    """A kustomize patch shows a part of a workload, whose base may steer it to other nodes."""
    if source.group != "apps" or source.live or source.get("spec", "selector"):
        return False
    containers = records(source.get("spec", "template", "spec", "containers"))
    return "patch" in source.document.origin.lower() or not any(
        "image" in container for container in containers
    )
