"""Diagnoses files that someone pasted or uploaded. Nothing of them is stored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import InputError
from capacity.readers import aws
from capacity.readers.assemble import assemble
from capacity.readers.assemble.missing import missing_commands
from capacity.readers.load import Loaded, load_bytes
from capacity.reports.diagnosis.result import Result
from capacity.rules import diagnose
from dashboard.models import Scope
from dashboard.services.polling import snapshots


def load(files: Iterable[tuple[str, bytes]]) -> Loaded:
    loaded = Loaded()
    for name, data in files:
        loaded.add(load_bytes(name, data))
    if not loaded.documents and loaded.notes:
        raise InputError("Nothing could be read", "; ".join(loaded.notes))
    return loaded


def on_their_own(loaded: Loaded, at: datetime | None = None) -> Result:
    found = assemble(loaded.documents, at)
    found[0].unresolved += loaded.unresolved
    diagnoses = [diagnose(snapshot) for snapshot in found]
    notes = [*loaded.notes, *(note for snapshot in found for note in snapshot.notes)]
    notes = [note.partition(". To choose, pass --at")[0] for note in notes]  # the page has a field
    commands = [c for d in diagnoses for c in missing_commands(d, loaded.documents)]
    return Result(diagnoses, notes=list(dict.fromkeys(notes)), commands=commands)


def against(scope: Scope, loaded: Loaded) -> Result:
    """Diagnose the files with a source's latest state, leaving out its existing findings."""
    if dump := next(filter(aws.recognises, loaded.documents), None):
        raise InputError(dump.origin, "it is AWS output, which cannot be mixed with a source's")
    assemble(loaded.documents, None)  # refuses input that no reader knows
    snapshot = snapshots.latest(scope, loaded.documents)
    if snapshot is None:
        raise InputError(str(scope), "it has not been read yet. Check the files on their own")
    snapshot.unresolved += loaded.unresolved
    files = {document.origin for document in loaded.documents}
    standing = set(scope.findings.values_list("subject", "rule"))
    diagnosis = _caused_by(diagnose(snapshot), files, standing)
    return Result([diagnosis], notes=[*loaded.notes, *snapshot.notes])


def _caused_by(diagnosis: Diagnosis, files: set[str], standing: set[tuple[str, str]]) -> Diagnosis:
    pools = [p for p in diagnosis.snapshot.pools if p.location and p.location.file in files]
    others = {pool.name for pool in diagnosis.snapshot.pools} - {pool.name for pool in pools}
    findings = [
        finding
        for finding in diagnosis.findings
        if (finding.location and finding.location.file in files)
        or (finding.subject, finding.rule) not in standing
    ]
    return replace(
        diagnosis,
        snapshot=replace(diagnosis.snapshot, pools=pools),
        findings=findings,
        not_checked=[entry for entry in diagnosis.not_checked if entry.subject not in others],
        health={},
    )
