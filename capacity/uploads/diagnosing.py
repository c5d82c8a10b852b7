"""An upload to as much of its diagnosis as a page shows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from capacity.core.diagnosis import Health
from capacity.core.documents import Collection, InputError
from capacity.core.findings import Finding, NotChecked, RuledOut, Severity
from capacity.core.pools import Pool
from capacity.readers import aws
from capacity.readers.assemble import assemble, read_collection
from capacity.readers.assemble.missing import missing_commands
from capacity.readers.load import Loaded
from capacity.readers.load.uploaded import load_uploaded
from capacity.reports.diagnosis.result import Result, distinct_pools, scope_label
from capacity.rules import diagnose

MAX_FINDINGS_SHOWN = 200
MAX_POOLS_SHOWN = 500
_SKIPPED = ": skipped: "


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, bytes]]  # a name with a slash is a file of a folder
    max_bytes: int  # unpacked
    at: datetime | None = None
    source: Collection | None = None  # the latest poll, to check the files against
    standing: frozenset[tuple[str, str]] = frozenset()  # its findings, as subject and rule


@dataclass(frozen=True)
class Summary:
    verdict: str
    tone: Severity
    notes: list[str]
    skipped: list[str]  # a repository has many such notes, so they stand apart
    findings: list[tuple[Finding, list[RuledOut] | None]]
    more_findings: int
    pools: list[tuple[Pool, Health | None, str]]  # with its account and region
    more_pools: int
    not_checked: list[NotChecked]
    commands: str


def summarise(upload: Upload) -> Summary:
    loaded = load_uploaded(upload.files, upload.max_bytes)
    if not loaded.documents:
        raise InputError("Nothing could be read", "; ".join(loaded.notes[:10]) or "no files")
    if upload.source is None:
        result = _on_their_own(loaded, upload.at)
        shown = [(d, pool) for d in result.diagnoses for pool in distinct_pools(d.snapshot)]
    else:
        result = _against(upload.source, upload.standing, loaded)
        files = {document.origin for document in loaded.documents}
        shown = [(d, p) for d in result.diagnoses for p in d.snapshot.pools if _is_in(p, files)]
    findings = [
        (finding, d.ruled_out.get(finding.subject) if finding.severity == "error" else None)
        for d, finding in result.findings()
    ]
    pools = [
        (_without_history(p), d.health.get(p.name) if p.live else None, scope_label(d.snapshot))
        for d, p in shown
    ]
    notes = dict.fromkeys(result.notes)
    worst = findings[0][0].severity if findings else Severity.INFO
    return Summary(
        verdict=result.verdict(),
        tone=Severity.WARNING if result.commands and worst is Severity.INFO else worst,
        notes=[note for note in notes if _SKIPPED not in note],
        skipped=[note for note in notes if _SKIPPED in note],
        findings=findings[:MAX_FINDINGS_SHOWN],
        more_findings=len(findings[MAX_FINDINGS_SHOWN:]),
        pools=sorted(pools, key=lambda row: row[1] == "healthy")[:MAX_POOLS_SHOWN],
        more_pools=len(pools[MAX_POOLS_SHOWN:]),
        not_checked=[entry for d in result.diagnoses for entry in d.not_checked],
        commands="\n".join(result.commands),
    )


def _without_history(pool: Pool) -> Pool:
    return replace(pool, members=[], instances=[], activities=[], attempts=[], terminations=[])


def _is_in(item: Pool | Finding, files: set[str]) -> bool:
    return item.location is not None and item.location.file in files


def _on_their_own(loaded: Loaded, at: datetime | None) -> Result:
    found = assemble(loaded.documents, at)
    found[0].unresolved += loaded.unresolved
    diagnoses = [diagnose(snapshot) for snapshot in found]
    notes = [*loaded.notes, *(note for snapshot in found for note in snapshot.notes)]
    notes = [note.partition(". To change that")[0] for note in notes]  # the page has a field
    commands = [c for d in diagnoses for c in missing_commands(d, loaded.documents)]
    return Result(diagnoses, notes=notes, commands=commands)


def _against(source: Collection, standing: frozenset[tuple[str, str]], loaded: Loaded) -> Result:
    """Diagnose the files with a source's latest state, leaving out its existing findings."""
    if dump := next(filter(aws.recognises, loaded.documents), None):
        raise InputError(
            dump.origin,
            "the file is AWS output, and only config files can be checked against a source",
        )
    assemble(loaded.documents, None)  # refuses input that no reader knows
    snapshot = read_collection(source, loaded.documents)
    snapshot.unresolved += loaded.unresolved
    whole, files = diagnose(snapshot), {document.origin for document in loaded.documents}
    own = {pool.name for pool in snapshot.pools if _is_in(pool, files)}
    others = {pool.name for pool in snapshot.pools} - own
    caused = replace(
        whole,
        findings=[
            f for f in whole.findings if _is_in(f, files) or (f.subject, f.rule) not in standing
        ],
        not_checked=[entry for entry in whole.not_checked if entry.subject not in others],
        health={},
    )
    return Result([caused], notes=[*loaded.notes, *snapshot.notes])
