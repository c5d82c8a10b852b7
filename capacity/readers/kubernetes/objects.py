"""One Kubernetes object and its place in a file. A value of the wrong shape raises ValueError."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from capacity.core.documents import Document, KeyPath, Location
from capacity.core.kubernetes.quantities import Resources, amount
from capacity.core.kubernetes.scheduling import Requirement, Toleration
from capacity.core.kubernetes.state import POLLED
from capacity.core.pools import Taint

Record = dict[str, Any]

_PLACEHOLDER = re.compile(r"\$[{(A-Za-z_]|\{\{|<[\w -]+>|%\w+%|__\w+__")


@dataclass
class Object:
    document: Document
    path: KeyPath
    data: Record
    kind: str
    group: str  # of the API; empty for the core group
    cluster: str | None = None

    def get(self, *path: str) -> Any:
        return dig(self.data, *path)

    def locate(self, *path: str | int) -> Location | None:
        """None for what a poll read, which stands in no file."""
        if self.document.origin.startswith(POLLED):
            return None
        return self.document.locate(*self.path, *path)

    @property
    def name(self) -> str:
        name = self.get("metadata", "name") or self.get("metadata", "generateName") or "unnamed"
        return str(name).rstrip("-")

    @property
    def namespace(self) -> str:
        return str(self.get("metadata", "namespace") or "default")

    @property
    def labels(self) -> dict[str, str]:
        labels = self.get("metadata", "labels")
        return {str(k): _plain(v) for k, v in labels.items()} if isinstance(labels, dict) else {}

    @property
    def live(self) -> bool:
        """Whether it came from a cluster, and not from a manifest."""
        return bool(self.get("metadata", "uid") or self.get("status"))

    @property
    def owner(self) -> tuple[str, str] | None:
        owners = records(self.get("metadata", "ownerReferences"))
        owner = next((o for o in owners if o.get("controller")), owners[0] if owners else None)
        return (str(owner.get("kind")), str(owner.get("name"))) if owner else None

    def condition(self, kind: str) -> Record:
        conditions = records(self.get("status", "conditions"))
        return next((c for c in conditions if c.get("type") == kind), {})


def objects_in(document: Document) -> Iterator[Object]:
    """The API server's own lists leave the kind off their items."""
    data = document.data
    if isinstance(data, list):
        entries: list[tuple[KeyPath, Any]] = [((index,), item) for index, item in enumerate(data)]
    elif is_list(document):
        entries = [(("items", index), item) for index, item in enumerate(data["items"] or [])]
    else:
        entries = [((), data)]
    listed = data if is_list(document) else {}
    for path, item in entries:
        if isinstance(item, dict):
            kind = item.get("kind") or listed.get("kind", "").removesuffix("List")
            version = item.get("apiVersion") or listed.get("apiVersion")
            if isinstance(kind, str) and isinstance(version, str):
                yield Object(document, path, item, kind, version.rpartition("/")[0])


def is_list(document: Document) -> bool:
    data = document.data
    return (
        isinstance(data, dict)
        and isinstance(data.get("kind"), str)
        and data["kind"].endswith("List")
        and isinstance(data.get("items", ""), list | None)
    )


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def record(value: Any) -> Record:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"{str(value)[:60]!r} is not a mapping")
    return value or {}


def sequence(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ValueError(f"{str(value)[:60]!r} is not a list")
    return value or []


def records(value: Any) -> list[Record]:
    return [record(item) for item in sequence(value)]


def text(value: Any) -> str:
    if isinstance(value, dict | list) or _PLACEHOLDER.search(_plain(value)):
        raise ValueError(f"{str(value)[:60]!r} is a placeholder")
    return _plain(value)


def texts(value: Any) -> dict[str, str]:
    return {text(key): text(item) for key, item in record(value).items()}


def resources(value: Any) -> Resources:
    return {str(name): amount(name, written) for name, written in record(value).items()}


def requirements(value: Any) -> tuple[Requirement, ...]:
    found = tuple(
        Requirement(
            text(r.get("key")), text(r.get("operator")), tuple(map(text, sequence(r.get("values"))))
        )
        for r in records(value)
    )
    for requirement in found:
        if requirement.operator not in (
            "In",
            "NotIn",
            "Exists",
            "DoesNotExist",
            "Gt",
            "Lt",
            "Gte",
            "Lte",
        ):
            raise ValueError(f"{requirement.operator!r} is not an operator")
    return found


def taints(value: Any) -> tuple[Taint, ...]:
    return tuple(
        Taint(text(t.get("key")), text(t.get("value")), text(t.get("effect")) or "NoSchedule")
        for t in records(value)
    )


def tolerations(value: Any) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(*(text(t.get(key)) for key in ("key", "operator", "value", "effect")))
        for t in records(value)
    )


def holds(condition: Record) -> bool:
    return str(condition.get("status")).lower() == "true"


def moment(value: Any) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
