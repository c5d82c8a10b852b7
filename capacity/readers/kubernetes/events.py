"""Events of the core API and of events.k8s.io, which name the same things differently."""

from __future__ import annotations

from capacity.core.kubernetes.state import Event, KubernetesState
from capacity.readers.kubernetes.fields import moment, plain, record
from capacity.readers.kubernetes.objects import Object

GROUPS = ("", "events.k8s.io")


def read_event(source: Object, state: KubernetesState) -> None:
    about = record(source.get("involvedObject") or source.get("regarding"))
    first = _first(
        source,
        ("firstTimestamp",),
        ("deprecatedFirstTimestamp",),
        ("eventTime",),
        ("metadata", "creationTimestamp"),
    )
    last = _first(
        source, ("series", "lastObservedTime"), ("lastTimestamp",), ("deprecatedLastTimestamp",)
    )
    count = _first(source, ("series", "count"), ("count",), ("deprecatedCount",))
    component = _first(
        source,
        ("source", "component"),
        ("deprecatedSource", "component"),
        ("reportingComponent",),
        ("reportingController",),
    )
    state.events.append(
        Event(
            reason=plain(source.get("reason")),
            message=plain(source.get("message") or source.get("note")),
            kind=plain(about.get("kind")),
            name=plain(about.get("name")),
            namespace=plain(about.get("namespace")),
            source=plain(component),
            first_at=moment(first),
            last_at=moment(last or first),
            count=count if isinstance(count, int) else 1,
            cluster=source.cluster,
            ref=source.name,
        )
    )


def put_in_order(state: KubernetesState) -> None:
    """Newest first, and each once however many files show it."""
    oldest_first = sorted(state.events, key=lambda e: e.last_at.timestamp() if e.last_at else 0)
    distinct = {(e.cluster, e.ref, e.name, e.reason, e.message): e for e in oldest_first}
    kept = set(distinct.values())
    state.events = [event for event in dict.fromkeys(reversed(oldest_first)) if event in kept]


def _first(source: Object, *paths: tuple[str, ...]) -> object:
    return next(filter(None, (source.get(*path) for path in paths)), None)
