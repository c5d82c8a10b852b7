"""Words for stalled work, which every root cause of its pool carries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from capacity.analysis.waiting import waiting_since
from capacity.core.findings import Evidence
from capacity.core.snapshot import Snapshot
from capacity.core.waiting import WaitingWork
from capacity.wording import counted, duration, few


def how_long(snapshot: Snapshot, waiting: Sequence[WaitingWork]) -> str:
    """As in "3 pods have waited up to 50 min"."""
    count, since = sum(work.count for work in waiting), waiting_since(waiting)
    subject = counted(count, waiting[0].noun)
    if since is None:
        return f"{subject} {'waits' if count == 1 else 'wait'}"
    verb = "has waited" if count == 1 else "have waited up to"
    return f"{subject} {verb} {duration(snapshot.at - since)}"


def evidence_of(snapshot: Snapshot, waiting: Sequence[WaitingWork]) -> Iterator[Evidence]:
    if not waiting:
        return
    names = few([work.name for work in waiting])
    yield Evidence(f"{how_long(snapshot, waiting)} for a node: {names}.")
    for work in waiting[:2]:
        if work.message:
            yield Evidence(work.message, quoted=True, at=work.since, ref=work.name)
        if work.autoscaler_message:
            yield Evidence(work.autoscaler_message, quoted=True, ref=work.name)
