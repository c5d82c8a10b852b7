"""One Kubernetes object and its place in a file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capacity.core.documents import Document, KeyPath, Location
from capacity.core.kubernetes.state import POLLED
from capacity.readers.kubernetes.fields import Record, plain, records
from capacity.readers.nested import dig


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
        return {str(k): plain(v) for k, v in labels.items()} if isinstance(labels, dict) else {}

    @property
    def live(self) -> bool:
        """Whether it came from a cluster, and not from a manifest."""
        return self.kind == "Event" or bool(self.get("metadata", "uid") or self.get("status"))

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
