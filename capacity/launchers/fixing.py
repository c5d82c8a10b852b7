"""Has each fix worded by the launcher of the pool that it changes."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.changes import PoolChange
from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import Location
from capacity.core.findings import Fix
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers import BY_KIND
from capacity.launchers.wording import Edit, Wording


def word_fixes(diagnosis: Diagnosis) -> Diagnosis:
    snapshot = diagnosis.snapshot
    diagnosis.findings = [replace(f, fix=_worded(snapshot, f.fix)) for f in diagnosis.findings]
    return diagnosis


def _pools(snapshot: Snapshot) -> dict[tuple[str, Location | None], Pool]:
    return {(pool.name, pool.location): pool for pool in snapshot.pools}


def _worded(snapshot: Snapshot, fix: Fix) -> Fix:
    pools = snapshot.derived(_pools)
    if isinstance(change := fix.change, PoolChange):
        pool = pools[change.pool, change.location]
        return _with(fix, BY_KIND[pool.kind].word(Edit(snapshot, pool, change, pool.tool)))
    if inspection := fix.inspection:
        pool = pools[inspection.pool, inspection.location]
        return _with(fix, BY_KIND[pool.kind].inspect(snapshot, pool, inspection.topic))
    return replace(fix, summary=f"{fix.summary} {fix.hint}".strip(), hint="")


def _with(fix: Fix, wording: Wording) -> Fix:
    return replace(
        fix,
        summary=" ".join(filter(None, [fix.summary, wording.note, fix.hint])),
        hint="",
        snippet=wording.snippet,
        language=wording.language,
        tool=wording.tool or fix.tool,
        replaces_nodes=wording.replaces_nodes,
    )
