"""Stores saved files as if they had been polled. It sends no alerts."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction

from capacity.core.coverage import Data
from capacity.core.documents import Collection, Document
from capacity.core.snapshot import Snapshot
from capacity.readers import aws
from capacity.readers.assemble import assemble
from capacity.readers.assemble.scopes import sort_aws
from capacity.readers.load import Loaded, saved_at
from dashboard.models import Scope, Source
from dashboard.services import snapshots, sources, storing

NO_REGION = "unknown"
CLUSTER_DATA = (Data.KUBERNETES, Data.RAY)


@transaction.atomic
def store_files(
    loaded: Loaded, at: datetime | None, name: str | None = None, region: str | None = None
) -> list[Scope]:
    """One source for each account, all stored or none. Notes are added to `loaded`."""
    found = assemble(loaded.documents, at, region, saved_at(loaded.documents))
    found[0].unresolved += loaded.unresolved
    dumps = [document for document in loaded.documents if aws.recognises(document)]
    places = {(place.account, place.region): place.documents for place in sort_aws(dumps, [])}
    several = len({snapshot.account for snapshot in found}) > 1
    scopes = []
    for snapshot in found:
        loaded.notes += snapshot.notes
        account = snapshot.account or ""
        label = name if name and not several else f"{name or 'import'} {account}".strip()
        scope = sources.scope_for(label, snapshot.region or NO_REGION, Source.Kind.IMPORT, account)
        storing.store_snapshot(scope, snapshot)
        own = places.get((snapshot.account, snapshot.region), []) if found[1:] else dumps
        snapshots.keep(scope, documents=_packed(snapshot, own))
        scopes.append(scope)
    return scopes


def _packed(snapshot: Snapshot, dumps: list[Document]) -> bytes:
    """Only AWS's answers are kept, because configs and pods may hold secrets anywhere."""
    documents = [
        replace(d, data=json.loads(json.dumps(d.data, default=str), object_hook=_without_user_data))
        for d in dumps
    ]
    coverage = {kind: x for kind, x in snapshot.coverage.items() if kind not in CLUSTER_DATA}
    region = snapshot.region or NO_REGION
    return snapshots.pack_documents(
        Collection(snapshot.account, region, snapshot.at, documents, coverage)
    )


def _without_user_data(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != "UserData"}
