"""Reads Kubernetes clusters into a collection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from capacity.core.documents import Collection

if TYPE_CHECKING:
    from capacity.collect.access import Access


def add_clusters(collection: Collection, access: Access, kubeconfig: str | None = None) -> None:
    """Append each cluster's state and set its coverage. A failed call never raises."""
