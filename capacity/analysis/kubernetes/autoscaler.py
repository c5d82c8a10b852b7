"""What cluster-autoscaler makes of a group: whether it finds it, and how it pictures its nodes.

This follows cloudprovider/aws/aws_manager.go in kubernetes/autoscaler.
"""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from capacity.analysis.arrivals import LONGEST_BACKOFF
from capacity.analysis.kubernetes import node_labels
from capacity.analysis.kubernetes.allocatable import NVIDIA_GPU
from capacity.core.kubernetes.autoscaler import (
    CUTOFF,
    DEFAULT_CUTOFF,
    DELAY,
    DISCOVERY,
    NODES,
    TAG_PREFIX,
    Autoscaler,
    AutoscalerStatus,
    GroupStatus,
)
from capacity.core.kubernetes.quantities import CPU, MEMORY, MIB, Resources, amount
from capacity.core.kubernetes.scheduling import Labels, Match, Requirement
from capacity.core.kubernetes.state import Event, PodShape, same_cluster
from capacity.core.pools import Pool, PoolKind, Taint
from capacity.core.snapshot import Snapshot

NAME = "cluster-autoscaler"
LABEL, TAINT, RESOURCE = (
    f"{TAG_PREFIX}node-template/{part}/" for part in ("label", "taint", "resources")
)
STALE = timedelta(minutes=10)  # it rewrites its status every ten seconds

# An autoscaler's words for a pool that would hold the pod, and may not grow.
HELD_BACK = re.compile(r"backoff|size reached|not ready for scale-up|limits?\b")

_REFUSED = re.compile(r"Scale-up failed for group ([^:]+):")
_TAINT_VALUE = re.compile(r"(.*):(NoSchedule|NoExecute|PreferNoSchedule)")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_BUILT_IN = (  # labels that it works out from the group itself
    *("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch"),
    *(node_labels.INSTANCE_TYPE, node_labels.OLD_INSTANCE_TYPE, node_labels.HOSTNAME),
    *("topology.kubernetes.io/region", *node_labels.ZONES),
)


def autoscalers_of(snapshot: Snapshot, cluster: str | None) -> list[Autoscaler]:
    """Those that run in the cluster, or else its manifests."""
    found = [a for a in snapshot.kubernetes.autoscalers if same_cluster(a.cluster, cluster)]
    return [autoscaler for autoscaler in found if autoscaler.running is not None] or found


def statuses_of(snapshot: Snapshot, cluster: str | None) -> list[AutoscalerStatus]:
    return [s for s in snapshot.kubernetes.autoscaler_statuses if same_cluster(s.cluster, cluster)]


def fresh_statuses(snapshot: Snapshot, cluster: str | None) -> list[AutoscalerStatus]:
    return [s for s in statuses_of(snapshot, cluster) if not s.at or snapshot.at - s.at < STALE]


def group_status(snapshot: Snapshot, pool: Pool) -> GroupStatus | None:
    listed = (s.groups.get(pool.group_name or "") for s in fresh_statuses(snapshot, pool.cluster))
    return next(filter(None, listed), None)


def refused_scale_up(snapshot: Snapshot, pool: Pool) -> Event | None:
    """Its latest failed call to raise the desired size, which leaves no scaling activity."""
    for event in snapshot.derived(_refusals).get(pool.group_name, ()):
        if same_cluster(event.cluster, pool.cluster) and event.last_at:
            overcome = pool.scaled_at and pool.scaled_at > event.last_at
            recent = snapshot.at - event.last_at <= LONGEST_BACKOFF + STALE
            return event if recent and not overcome else None
    return None


def _refusals(snapshot: Snapshot) -> dict[str | None, list[Event]]:
    by_group: dict[str | None, list[Event]] = defaultdict(list)
    for event in snapshot.kubernetes.events:
        if event.reason == "FailedToScaleUpGroup" and (named := _REFUSED.match(event.message)):
            by_group[named[1]].append(event)
    return by_group


def is_present(snapshot: Snapshot, cluster: str | None) -> bool:
    heard = any(same_cluster(other, cluster) for other in snapshot.derived(_clusters_with_events))
    return heard or bool(autoscalers_of(snapshot, cluster) or fresh_statuses(snapshot, cluster))


def was_heard_lately(snapshot: Snapshot, cluster: str | None) -> bool:
    """Then an old status only means that the ConfigMap was saved before the Events."""
    events = (e for e in snapshot.kubernetes.events if same_cluster(e.cluster, cluster))
    return any(e.source == NAME and e.last_at and snapshot.at - e.last_at < STALE for e in events)


def _clusters_with_events(snapshot: Snapshot) -> set[str | None]:
    return {event.cluster for event in snapshot.kubernetes.events if event.source == NAME}


def priority_cutoff(snapshot: Snapshot, cluster: str | None) -> int:
    """It adds no node for a pod whose priority is below this."""
    values = (v for a in autoscalers_of(snapshot, cluster) for v in a.values(CUTOFF))
    return next((int(v) for v in values if re.fullmatch(r"-?[0-9]{1,12}", v)), DEFAULT_CUTOFF)


def scale_up_delay(snapshot: Snapshot, cluster: str | None) -> timedelta:
    value = next((v for a in autoscalers_of(snapshot, cluster) for v in a.values(DELAY)), "")
    parts = re.findall(r"([0-9]{1,6}(?:\.[0-9]+)?)(h|m(?!s)|s)", value)
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))


@dataclass(frozen=True)
class Undiscovered:
    flags: tuple[str, ...] = ()  # that say which groups it manages; empty: only its status tells
    missing_tags: tuple[tuple[str, str], ...] = ()  # for the nearest flag; "" takes any value


def undiscovered(snapshot: Snapshot, pool: Pool) -> Undiscovered | None:
    """None if it manages the group, or if that is not known."""
    if not pool.group_name or pool.uncounted or group_status(snapshot, pool):
        return None
    flags = [
        (name, value)
        for autoscaler in autoscalers_of(snapshot, pool.cluster)
        for name, value in autoscaler.flags
        if name in (DISCOVERY, NODES)
    ]
    named = any(name == NODES and v.split(":", 2)[-1] == pool.group_name for name, v in flags)
    missing = [_missing_tags(pool, value) for name, value in flags if name == DISCOVERY]
    if named or () in missing:
        return None
    if flags and not any(re.search(r"\$|\{\{", value) for _, value in flags):
        written = dict.fromkeys(f"--{name}={value}" for name, value in flags)
        return Undiscovered(tuple(written), min(missing, key=len, default=()))
    return Undiscovered() if any(s.groups for s in fresh_statuses(snapshot, pool.cluster)) else None


def _missing_tags(pool: Pool, spec: str) -> tuple[tuple[str, str], ...]:
    wanted = (tag.partition("=")[::2] for tag in spec.removeprefix("asg:tag=").split(","))
    return tuple((k, v) for k, v in wanted if k not in pool.tags or v not in ("", pool.tags[k]))


@dataclass(frozen=True)
class TemplateMismatch:
    """Why a pod does not fit the node that it builds from the tags of an empty group."""

    labels: tuple[Requirement, ...]
    taints: tuple[Taint, ...]
    resources: tuple[str, ...]


def template_mismatch(
    snapshot: Snapshot, pool: Pool, shape: PodShape, refusal: str = ""
) -> TemplateMismatch | None:
    """It copies a real node where the group has one, and asks EKS for a managed group's labels.

    Its `refusal` of the pod shows when it may not ask EKS.
    """
    self_managed = pool.kind is PoolKind.AUTO_SCALING_GROUP
    tagged = self_managed and any(key.startswith(TAG_PREFIX) for key in pool.tags)
    empty = pool.group_name and pool.requested == 0 and not pool.has_nodes
    if not empty or not (tagged or is_present(snapshot, pool.cluster)):
        return None
    offered = _resources(snapshot, pool)
    found = TemplateMismatch(
        labels=_unmet_labels(pool, shape) if self_managed or _is_only_about_labels(refusal) else (),
        taints=tuple(shape.placement.untolerated(_taints(pool))),
        resources=tuple(
            name
            for name, request in shape.requests.items()
            if (room := offered.get(name, 0)) is not None and request > room
        ),
    )
    return found if found.labels or found.taints or found.resources else None


def _is_only_about_labels(refusal: str) -> bool:
    return "node affinity/selector" in refusal and not HELD_BACK.search(refusal)


def tagged(pool: Pool, prefix: str) -> dict[str, str]:
    return {k.removeprefix(prefix): v for k, v in pool.tags.items() if k.startswith(prefix)}


def _unmet_labels(pool: Pool, shape: PodShape) -> tuple[Requirement, ...]:
    values = dict.fromkeys(_BUILT_IN, ()) | {k: (v,) for k, v in tagged(pool, LABEL).items()}
    labels, placement = Labels(values, observed=True), shape.placement
    terms = [
        tuple(r for r in (*placement.selector, *term) if labels.match(r) is Match.NO)
        for term in placement.terms or [()]
    ]
    return min(terms, key=len)


def _taints(pool: Pool) -> list[Taint]:
    values = {key: _TAINT_VALUE.fullmatch(value) for key, value in tagged(pool, TAINT).items()}
    return [Taint(key, found[1], found[2]) for key, found in values.items() if found]


def _resources(snapshot: Snapshot, pool: Pool) -> dict[str, int | None]:
    """Of the first type that the group lists. None: not known."""
    info = snapshot.type_info(next(iter(pool.instance_types), None))
    from_tags: Resources = {}
    for name, written in tagged(pool, RESOURCE).items():
        with suppress(ValueError):  # it ignores such a tag too
            from_tags[name] = amount(name, written)
    return {
        CPU: info.vcpus * 1000 if info and info.vcpus else None,
        MEMORY: info.memory_mib * MIB if info and info.memory_mib else None,
        NVIDIA_GPU: info.gpus if info else None,
        **from_tags,
    }
