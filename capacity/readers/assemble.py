"""Runs the readers over documents, giving one snapshot for each account and region."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

from capacity.core.documents import Collection, Document
from capacity.core.snapshot import Snapshot
from capacity.readers import (
    aws,
    cloudformation,
    eksctl,
    kubernetes,
    parallelcluster,
    ray,
    terraform,
)

READERS = (aws, eksctl, terraform, cloudformation, parallelcluster, ray, kubernetes)


def assemble(
    documents: Sequence[Document], at: datetime, region: str | None = None
) -> list[Snapshot]:
    zones = (z for d in documents if aws.recognises(d) for z in d.data.get("AvailabilityZones", ()))
    region = region or next((zone.get("RegionName") for zone in zones), None)
    return [_read(documents, Snapshot(at, region=region))]


def read_collection(collection: Collection, extra_documents: Iterable[Document] = ()) -> Snapshot:
    snapshot = Snapshot(
        collection.at, collection.account, collection.region, dict(collection.coverage)
    )
    return _read([*collection.documents, *extra_documents], snapshot)


def _read(documents: Sequence[Document], snapshot: Snapshot) -> Snapshot:
    for reader in READERS:
        if recognised := [d for d in documents if reader.recognises(d)]:
            reader.read(recognised, snapshot)
    return snapshot
