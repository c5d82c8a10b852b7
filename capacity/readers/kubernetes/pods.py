"""A pod spec, reduced to what the scheduler counts. Nothing else of it is kept."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from capacity.core.documents import KeyPath
from capacity.core.kubernetes.quantities import CPU, MEMORY, Resources, amount, greatest, total
from capacity.core.kubernetes.scheduling import Placement, Toleration, selector_of
from capacity.core.kubernetes.state import PodShape
from capacity.readers.kubernetes.fields import (
    Record,
    record,
    records,
    requirements,
    resources,
    texts,
    tolerations,
)
from capacity.readers.kubernetes.objects import Object
from capacity.readers.nested import dig

_REQUIRED = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
_COUNTS = ("parallelism", "replicas", "count")
_DEEPEST = 12


def shapes_in(source: Object) -> list[PodShape]:
    """Every pod template under `spec`, wherever its kind keeps them."""
    return [
        _shape(source, path, spec, count)
        for path, spec, count in _pod_specs(source.get("spec"), ("spec",), 1)
    ]


def _pod_specs(value: Any, path: KeyPath, count: int) -> Iterator[tuple[KeyPath, Record, int]]:
    if len(path) > _DEEPEST:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _pod_specs(item, (*path, index), count)
    elif isinstance(value, dict) and "containers" in value:
        yield path, value, count
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _pod_specs(item, (*path, key), count * _copies(value))


def _copies(spec: Record) -> int:
    """The fewest that must run together."""
    stated = next((spec[key] for key in _COUNTS if isinstance(spec.get(key), int)), 1)
    caps = (spec[key] for key in ("completions", "minCount") if isinstance(spec.get(key), int))
    return max(0, int(min([stated, *caps])))


def _shape(source: Object, path: KeyPath, spec: Record, count: int) -> PodShape:
    requests = _requests(spec)
    shape = PodShape(requests, _placement(spec, requests), count=count)
    largest: Resources = {}
    for where, written in _written(spec):
        name = str(where[-1])
        if amount(name, written) >= largest.get(name, 0):
            largest[name] = amount(name, written)
            shape.written[name] = str(written)
            if location := source.locate(*path, *where):
                shape.locations[name] = location
    return shape


def _requests(spec: Record) -> Resources:
    """Sidecars run beside everything that starts after them; other init containers run alone."""
    sidecars: Resources = {}
    starting: Resources = {}
    for container in records(spec.get("initContainers")):
        with_sidecars = total(sidecars, _asked(container))
        starting = greatest(starting, with_sidecars)
        if container.get("restartPolicy") == "Always":
            sidecars = with_sidecars
    running = total(sidecars, *map(_asked, records(spec["containers"])))
    containers = greatest(starting, running)
    # A limit on the pod stands in only where no container asks for the resource.
    limits, whole = (resources(dig(spec, "resources", key)) for key in ("limits", "requests"))
    whole = {k: v for k, v in whole.items() if k in (CPU, MEMORY) or k.startswith("hugepages-")}
    return total(limits | containers | whole, resources(spec.get("overhead")))


def _asked(container: Record) -> Resources:
    stated = record(container.get("resources"))
    return resources(record(stated.get("limits")) | record(stated.get("requests")))


def _written(spec: Record) -> Iterator[tuple[KeyPath, object]]:
    holders: list[tuple[KeyPath, Record]] = [
        ((key, index), container)
        for key in ("initContainers", "containers")
        for index, container in enumerate(records(spec.get(key)))
    ]
    asked: set[str] = set()
    for path, holder in [*holders, ((), spec)]:
        limits, requests = (record(dig(holder, "resources", k)) for k in ("limits", "requests"))
        for name, written in (limits | requests).items():
            if path or name in requests or name not in asked:
                yield (
                    (*path, "resources", "requests" if name in requests else "limits", name),
                    written,
                )
        asked |= {*limits, *requests}


def _placement(spec: Record, requests: Resources) -> Placement:
    terms = records(dig(record(spec.get("affinity")), *_REQUIRED))
    # EKS runs the ExtendedResourceToleration admission plugin, which adds these.
    for_devices = (Toleration(name, "Exists", "", "NoSchedule") for name in requests if "/" in name)
    return Placement(
        selector=selector_of(texts(spec.get("nodeSelector"))),
        terms=tuple(
            requirements(term.get("matchExpressions")) + requirements(term.get("matchFields"))
            for term in terms
        ),
        tolerations=(*tolerations(spec.get("tolerations")), *for_devices),
    )
