"""Turns each rule's change into a fix: worded by the pool's launcher, and checked by a what-if."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

from capacity.analysis.what_if.check import Checker
from capacity.core.changes import Change, PoolChange, Proposal
from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import Location
from capacity.core.findings import Check, Finding, Fix, Variant
from capacity.core.pools import Pool, Tool
from capacity.core.rule import Rule
from capacity.launchers import BY_KIND, ec2_fixes
from capacity.launchers.base import Launcher
from capacity.launchers.wording import PLAIN_WORD, Edit, Wording

log = logging.getLogger(__name__)


def offer_fixes(rules: Sequence[Rule], diagnosis: Diagnosis) -> Diagnosis:
    offers = _Offers(rules, diagnosis)
    diagnosis.findings = [replace(found, fix=offers.fix_for(found)) for found in diagnosis.findings]
    return diagnosis


class _Offers:
    def __init__(self, rules: Sequence[Rule], diagnosis: Diagnosis) -> None:
        self._snapshot, self._checker = diagnosis.snapshot, Checker(rules, diagnosis)
        self._pools: dict[tuple[str, Location | None], Pool] = {
            (pool.name, pool.location): pool for pool in diagnosis.snapshot.pools
        }

    def fix_for(self, finding: Finding) -> Fix:
        fix = finding.fix
        try:
            if fix.change:
                fix = self._first_safe(
                    finding, [Proposal(fix.summary, fix.change), *fix.alternatives]
                )
            elif seen := fix.inspection:
                pool = self._pools[seen.pool, seen.location]
                fix = _worded(fix, _launcher(pool).inspect(self._snapshot, pool, seen.topic))
        except Exception:  # a fault here must not cost the user the diagnosis
            log.exception("the fix of %s on %r failed", finding.rule, finding.subject)
            fix = _refused(fix, "nodegap failed while checking the usual fix. Please report this.")
        return replace(fix, summary=_sentences(fix.summary, finding.fix.hint), hint="")

    def _first_safe(self, finding: Finding, proposals: list[Proposal]) -> Fix:
        refusals: list[str] = []
        for proposal in proposals:
            (tool, wording), *others = self._wordings(proposal.change)
            made = wording.made or proposal.change
            check = self._checker.check(finding, made)
            if not check.passed:
                refusals.append(check.summary)
                continue
            if refusals:
                why = f"A more direct change is not offered, because {refusals[0]}"
                check = Check(True, f"{check.summary} {why}")
            fix = _worded(Fix(proposal.summary, tool=tool, change=made, check=check), wording)
            variants = [
                _variant(other, worded)
                for other, worded in others
                if worded.snippet not in ("", wording.snippet)
                and self._checker.check(finding, worded.made or proposal.change).passed
            ]
            return replace(fix, other_tools=tuple(variants))
        reason = f"The usual fix failed its check. On a copy of the data, {refusals[0]}"
        return _refused(finding.fix, reason)

    def _wordings(self, change: Change) -> list[tuple[Tool, Wording]]:
        """For each tool that may own the pool, the likeliest first."""
        if not isinstance(change, PoolChange):
            return [(Tool.AWS_CLI, ec2_fixes.word(self._snapshot, change))]
        pool = self._pools[change.pool, change.location]
        edits = (
            Edit(self._snapshot, pool, change, tool) for tool in (pool.tool, *pool.other_tools)
        )
        return [(edit.tool, _word(edit)) for edit in edits]


def _launcher(pool: Pool) -> Launcher:
    return BY_KIND.get(pool.kind) or Launcher()


def _word(edit: Edit) -> Wording:
    change, wording = edit.change, _launcher(edit.pool).word(edit)
    values = [*(change.instance_types or ()), *(change.subnets or ()), change.reservation_id or ""]
    # Ids, types and addresses are plain words. Anything else has no place in a snippet.
    if not all(PLAIN_WORD.fullmatch(value) for value in values):
        return replace(wording, snippet="")
    if _narrows_to_one_zone(edit):
        cost = (
            "All of the pool's nodes are then in one zone, and share that zone's outages and "
            "shortages."
        )
        wording = replace(wording, consequences=(cost, *wording.consequences))
    if change.split_off is not None and wording.snippet and wording.language != "shell":
        heading = "# These settings are for the second pool. Copy the rest from the first."
        return replace(wording, snippet=f"{heading}\n{wording.snippet}")
    return wording


def _narrows_to_one_zone(edit: Edit) -> bool:
    if edit.change.subnets is None or edit.change.split_off is not None:
        return False
    subnets = (edit.snapshot.subnets.get(subnet_id) for subnet_id in edit.change.subnets)
    zones = {subnet.place.zone if subnet else None for subnet in subnets}
    return len(zones) == 1 and None not in zones and len({p.zone for p in edit.pool.places}) > 1


def _worded(fix: Fix, wording: Wording) -> Fix:
    return replace(
        fix,
        summary=_sentences(fix.summary, wording.note),
        snippet=wording.snippet,
        language=wording.language,
        tool=wording.tool or fix.tool,
        replaces_nodes=wording.replaces_nodes,
        consequences=wording.consequences,
    )


def _variant(tool: Tool, wording: Wording) -> Variant:
    consequences = tuple(filter(None, (wording.note, *wording.consequences)))
    return Variant(
        wording.tool or tool,
        wording.snippet,
        wording.language,
        wording.replaces_nodes,
        consequences,
    )


def _refused(fix: Fix, reason: str) -> Fix:
    summary = f"{reason} So this change alone is not enough, or not safe: {fix.summary}"
    return Fix(summary, tool=fix.tool, check=Check(False, reason))


def _sentences(first: str, second: str) -> str:
    return f"{first.removesuffix('.')}. {second}" if second else first
