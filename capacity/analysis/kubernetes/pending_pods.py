"""Whether a new node would help a pending pod at all, and what its autoscaler last said."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import datetime, timedelta

from capacity.analysis.arrivals import JOIN_PATIENCE
from capacity.analysis.kubernetes import autoscaler, node_labels
from capacity.core.kubernetes.scheduling import NODE_NAME
from capacity.core.kubernetes.state import Event, Workload, same_cluster
from capacity.core.snapshot import Snapshot

GRACE = timedelta(minutes=5)  # pods wait that long in any rollout

# A scheduler's or an autoscaler's words for what no new node would cure.
_NOT_ABOUT_ROOM = re.compile(
    r"persistent ?volume|\bpvcs?\b|volume node affinity|volume zone|ephemeral volume|storage ?class"
    r"|resourceclaim|allocate all claims|match pod affinity|\bqueue\b.*\bquota",
    re.IGNORECASE,
)
# From an autoscaler, which has tried the pod on a new node, these say the same.
_NOT_ON_A_NEW_NODE = re.compile(r"topology (spread )?constraint|pod anti-affinity")
_IN_ANOTHER_ZONE = re.compile(r"volume('s)? node affinity|volume zone", re.IGNORECASE)
_REFUSALS = ("NotTriggerScaleUp", "FailedScheduling")
_PROMISES = ("TriggeredScaleUp", "Nominated")
NOMINATED_CLAIM = re.compile(r"nodeclaim/([\w.-]+)")


def wants_a_node(snapshot: Snapshot, workload: Workload) -> bool:
    cluster, words = workload.cluster, refusal_of(snapshot, workload)
    delay = autoscaler.scale_up_delay(snapshot, cluster)
    refused = _NOT_ABOUT_ROOM.search(words) or _NOT_ON_A_NEW_NODE.search(words)
    return (
        workload.priority >= autoscaler.priority_cutoff(snapshot, cluster)
        and not (delay and workload.since and snapshot.at - workload.since < delay + GRACE)
        and (
            not _NOT_ABOUT_ROOM.search(workload.message)
            or _needs_node_by_volume(snapshot, workload)
        )
        and not (refused and not autoscaler.HELD_BACK.search(words))
        and not (workload.one_for_each_zone and "anti-affinity" in workload.message)
        and not _is_pinned(workload)
    )


def _needs_node_by_volume(snapshot: Snapshot, workload: Workload) -> bool:
    """Its volume is in one zone, and an autoscaler has found that a new node would serve it."""
    return bool(_IN_ANOTHER_ZONE.search(workload.message)) and any(
        event.reason in _PROMISES
        and same_cluster(event.cluster, workload.cluster)
        and bool(event.last_at and workload.since and event.last_at >= workload.since)
        for event in snapshot.derived(_events_by_pod).get((workload.namespace, workload.pod), ())
    )


def _is_pinned(workload: Workload) -> bool:
    """To nodes that it names."""
    placement = workload.shapes[0].placement
    return all(
        any(
            r.key in (node_labels.HOSTNAME, NODE_NAME) and r.operator == "In"
            for r in (*placement.selector, *term)
        )
        for term in placement.terms or [()]
    )


def _events_by_pod(snapshot: Snapshot) -> dict[tuple[str, str], list[Event]]:
    events = defaultdict(list)
    for event in snapshot.kubernetes.events:
        by_autoscaler = "scheduler" not in event.source and not event.message.startswith("0/")
        if event.kind == "Pod" and event.reason in (*_REFUSALS, *_PROMISES) and by_autoscaler:
            events[event.namespace or "default", event.name].append(event)
    return events


def _last_event(snapshot: Snapshot, workload: Workload) -> Event | None:
    """An autoscaler's. A StatefulSet uses a pod's name again, so earlier ones do not count."""
    for event in snapshot.derived(_events_by_pod).get((workload.namespace, workload.pod), ()):
        earlier = event.last_at and workload.since and event.last_at < workload.since
        if same_cluster(event.cluster, workload.cluster) and not earlier:
            return event
    return None


def refusal_of(snapshot: Snapshot, workload: Workload) -> str:
    event = _last_event(snapshot, workload)
    return event.message if event and event.reason in _REFUSALS else ""


def is_promised(snapshot: Snapshot, workload: Workload) -> bool:
    """A new promise, that is: an autoscaler repeats one for as long as its launches fail."""
    event = _last_event(snapshot, workload)
    first = event and event.reason in _PROMISES and (event.first_at or event.last_at)
    made = [
        other.first_at or other.last_at or snapshot.at
        for other in snapshot.derived(_events_by_pod).get((workload.namespace, workload.pod), ())
        if other.reason in _PROMISES
    ]
    # Karpenter goes on naming a claim whose node is of no use, and its Events expire.
    named = NOMINATED_CLAIM.findall(event.message) if event else []
    made += filter(None, map(snapshot.derived(_claim_times).get, named))
    return bool(first) and snapshot.at - min(made) < JOIN_PATIENCE


def _claim_times(snapshot: Snapshot) -> dict[str, datetime | None]:
    return {claim.name: claim.created_at for claim in snapshot.kubernetes.node_claims}
