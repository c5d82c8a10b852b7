"""Applies changes to a copy of a snapshot, plays the launches that follow, and diagnoses again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from capacity.analysis import engine
from capacity.analysis.what_if.apply import apply_changes, move_to
from capacity.analysis.what_if.draft import Draft
from capacity.analysis.what_if.launching import Allocation, launch_missing
from capacity.analysis.what_if.shortages import Shortages
from capacity.core.changes import Change
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding, Severity
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot

__all__ = ["Allocation", "Outcome", "state_at", "try_out"]


@dataclass
class Outcome:
    diagnosis: Diagnosis  # of the copy, after the launches
    # Errors in the settings of the pools that had to launch, found before the launches were played.
    blockers: list[Finding] = field(default_factory=list)
    allocations: dict[str, Allocation] = field(default_factory=dict)  # by the name of a live pool

    @property
    def findings(self) -> list[Finding]:
        return [*self.blockers, *self.diagnosis.findings]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]


def try_out(
    rules: Sequence[Rule],
    snapshot: Snapshot,
    changes: Sequence[Change] = (),
    *,
    at: datetime | None = None,
    pools: Sequence[str] = (),
    whole_account: bool = False,
) -> Outcome:
    """`snapshot` stays as it is. `pools` names live pools that launch though nothing changes them.

    A pool whose launch settings change is played from empty, since in time all of its nodes are
    replaced. What its latest launches failed on is taken to last, unless a change removes it.
    `pools` launch last, in their order. `whole_account` says that no instance or reservation was
    left out of the snapshot, so that quotas and other shared limits can be counted.
    """
    draft = Draft(snapshot)
    for name in pools:
        draft.pool(name)
    if at:
        move_to(draft, at)
    apply_changes(draft, changes)
    draft.restart_waits()
    launching = [pool for pool in draft.changed_pools if pool.live and pool.gap]
    shortages = {pool.name: Shortages(draft, pool, changes) for pool in launching}
    for pool in launching:
        draft.forget_failures(pool)
    blockers = _blockers(rules, draft, {*shortages}) if launching else []
    turns = {name: turn for turn, name in enumerate(pools)}
    allocations = {
        pool.name: launch_missing(draft, pool, shortages.get(pool.name), whole_account)
        for pool in sorted(draft.changed_pools, key=lambda pool: turns.get(pool.name, -1))
        if pool.live
    }
    return Outcome(engine.run(rules, draft.snapshot), blockers, allocations)


def state_at(snapshot: Snapshot, at: datetime) -> Snapshot:
    """A copy as it will be then, before any launch."""
    draft = Draft(snapshot)
    move_to(draft, at)
    return draft.snapshot


def _blockers(rules: Sequence[Rule], draft: Draft, names: set[str]) -> list[Finding]:
    """Rules call a fault an error only on a short pool, so they are asked while it still is."""
    diagnosis = engine.run([rule for rule in rules if rule.check_pool], draft.snapshot)
    errors = (finding for finding in diagnosis.findings if finding.severity is Severity.ERROR)
    return [error for error in errors if error.subject in names and not error.location]
