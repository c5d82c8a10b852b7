"""Stores saved files as if they had been polled. It sends no alerts."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction

from capacity.core.coverage import BEYOND_AWS
from capacity.core.documents import Collection, Document
from capacity.core.snapshot import Snapshot
from capacity.readers import aws
from capacity.readers.assemble import assemble_with_documents
from capacity.readers.load import Loaded, saved_at
from dashboard.models import Scope, Source
from dashboard.services import sources
from dashboard.services.polling import snapshots, storing

NO_REGION = "unknown"


@transaction.atomic
def store_files(
    loaded: Loaded, at: datetime | None, name: str | None = None, region: str | None = None
) -> list[Scope]:
    """One source for each account, all stored or none. Notes are added to `loaded`."""
    # A finding would quote its line of the file, which may hold a whole pod or script.
    unquoted = [replace(document, source_lines=()) for document in loaded.documents]
    found = assemble_with_documents(unquoted, at, region, saved_at(loaded.documents))
    found[0][0].unresolved += loaded.unresolved
    several = len({snapshot.account for snapshot, _ in found}) > 1
    scopes = []
    for snapshot, documents in found:
        loaded.notes += snapshot.notes
        account = snapshot.account or ""
        label = name if name and not several else f"{name or 'import'} {account}".strip()
        scope = sources.scope_for(label, snapshot.region or NO_REGION, Source.Kind.IMPORT, account)
        storing.store_snapshot(scope, snapshot)
        snapshots.keep(scope, documents=_packed(snapshot, documents))
        scopes.append(scope)
    return scopes


@transaction.atomic
def diagnose_again(scope: Scope) -> None:
    """Apply changed settings to an import, for which no poll will come."""
    if snapshot := snapshots.latest(scope):
        storing.store_snapshot(scope, snapshot)


def can_diagnose_again(scope: Scope) -> bool:
    """Only AWS's answers were kept. Whatever else is stored would be lost."""
    snapshot = snapshots.latest(scope)
    if snapshot is None or scope.polled_at != snapshot.at:
        return False
    found = {(f.subject, f.rule) for f in storing.examine(scope, snapshot).findings}
    pools = {(p.name, p.requested, p.obtained, p.ready) for p in snapshot.pools if p.live}
    stored = scope.pools.filter(gone_at=None).values_list("name", "requested", "obtained", "ready")
    return pools == set(stored) and found == set(scope.findings.values_list("subject", "rule"))


def _packed(snapshot: Snapshot, documents: list[Document]) -> bytes:
    """Only AWS's answers are kept, because configs and pods may hold secrets anywhere."""
    kept = [
        replace(d, data=json.loads(json.dumps(d.data, default=str), object_hook=_without_user_data))
        for d in filter(aws.recognises, documents)
    ]
    coverage = {kind: x for kind, x in snapshot.coverage.items() if kind not in BEYOND_AWS}
    region = snapshot.region or NO_REGION
    return snapshots.pack_documents(
        Collection(snapshot.account, region, snapshot.at, kept, coverage)
    )


def _without_user_data(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != "UserData"}
