"""Whether a change is fit to be offered as the fix of a finding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from capacity.analysis.what_if import Allocation, Outcome, try_out
from capacity.analysis.what_if.apply import SECOND_POOL_SUFFIX
from capacity.analysis.what_if.scope import around
from capacity.core.changes import Change, PoolChange
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import CausePriority, Check, Finding, Severity
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.wording import FIX_WORKS

_Key = tuple[str, str, bool]


def _key(finding: Finding) -> _Key:
    return finding.rule, finding.subject, finding.location is not None


def is_same(one: Finding, other: Finding) -> bool:
    """A rule may report on a pool once for each reservation."""
    ids = {one.reservation_id, other.reservation_id} - {None}
    return _key(one) == _key(other) and len(ids) < 2


def launching_pools(snapshot: Snapshot, finding: Finding) -> list[str]:
    live = (pool.name for pool in snapshot.pools if pool.live and not finding.location)
    return [name for name in live if name == finding.subject]


class Checker:
    def __init__(self, rules: Sequence[Rule], diagnosis: Diagnosis) -> None:
        self._rules, self._snapshot = rules, diagnosis.snapshot
        self._severity = {_key(f): f.severity for f in reversed(diagnosis.findings)}
        self._done: dict[tuple[_Key, str | None, Change], Check] = {}

    def check(self, finding: Finding, change: Change) -> Check:
        key = (_key(finding), finding.reservation_id, change)
        if key not in self._done:
            scope = around(self._snapshot, [change], [finding.subject, finding.reservation_id])
            self._done[key] = _Trial(self._rules, scope, self._severity, finding, change).verdict()
        return self._done[key]


class _Trial:
    def __init__(
        self,
        rules: Sequence[Rule],
        scope: Snapshot,
        severity: dict[_Key, Severity],
        finding: Finding,
        change: Change,
    ) -> None:
        self._rules, self._scope, self._severity = rules, scope, severity
        self._finding, self._change = finding, change
        self._pools = launching_pools(scope, finding)
        self._after = try_out(rules, scope, [change], pools=self._pools)

    def verdict(self) -> Check:
        after = self._after
        if new := next(filter(self._is_new, after.errors), None) or self._error_at_first_node():
            return Check(False, f"it leads to a new error on {new.subject}: {_sentence(new)}")
        for name, nodes in after.allocations.items():
            if nodes.missing and nodes.obtained < nodes.had:
                return Check(
                    False,
                    f"{name} has {nodes.had} now, and could launch only {nodes.obtained} once its "
                    "nodes are replaced.",
                )
        if any(is_same(f, self._finding) and self._still_counts(f) for f in after.findings):
            return Check(False, "it does not fix this problem.")
        return Check(True, " ".join(self._account()))

    def _error_at_first_node(self) -> Finding | None:
        """A pool that asks for nothing shows no error, so it is also tried with one node."""
        change = self._change
        if not isinstance(change, PoolChange) or change.location or not change.alters_launches:
            return None
        name = change.pool + (SECOND_POOL_SUFFIX if change.split_off is not None else "")
        if self._after.allocations[name].obtained or self._after.allocations[name].missing:
            return None
        one = try_out(self._rules, self._scope, [replace(change, desired=1)])
        return next((f for f in one.blockers if _key(f) not in self._severity), None)

    def _still_counts(self, remnant: Finding) -> bool:
        return remnant.severity is not Severity.INFO or self._finding.severity is Severity.INFO

    @cached_property
    def _before(self) -> Outcome:
        """The same trial with no change shows faults that the root cause has been hiding."""
        return try_out(self._rules, self._scope, pools=self._pools)

    def _is_new(self, finding: Finding) -> bool:
        known = self._severity.get(_key(finding))
        if known in (Severity.ERROR, finding.severity):
            return False
        # On a short pool, every fault but the root cause is shown as a warning.
        short = any(pool.name == finding.subject and pool.gap for pool in self._scope.pools)
        if known is Severity.WARNING and short and not finding.location:
            return False
        if short and self._is_the_old_shortage(finding):
            return False
        earlier = (
            self._before.errors if finding.severity is Severity.ERROR else self._before.findings
        )
        return _key(finding) not in map(_key, earlier)

    def _is_the_old_shortage(self, finding: Finding) -> bool:
        """The pool gains nodes, and the rest fail as they did before."""
        nodes = self._after.allocations.get(finding.subject)
        from_old_failures = finding.explains is CausePriority.SYMPTOM and not any(
            blocker.subject == finding.subject for blocker in self._after.blockers
        )
        return bool(nodes and nodes.obtained > nodes.had and from_old_failures)

    def _account(self) -> Iterable[str]:
        after, finding = self._after, self._finding
        unsure = [
            e for e in after.diagnosis.unchecked_for(finding.subject) if e.rule == finding.rule
        ]
        if unsure:
            yield (
                "The change causes no new error. Whether it fixes this problem is not known: "
                f"{unsure[0].reason}."
            )
        else:
            yield FIX_WORKS
        for name, nodes in after.allocations.items():
            if nodes.reserved or nodes.bought or nodes.missing:
                yield _launches(name, nodes)
        own = {finding.subject, *after.allocations}
        if isinstance(self._change, PoolChange):
            own.add(self._change.pool)
        # A config file beside the live pool has the same fault, which the same change mends.
        others = (f for f in after.errors if (f.subject, f.rule) != (finding.subject, finding.rule))
        if left := next((f for f in others if f.subject in own), None):
            yield f"Still to fix on {left.subject}: {_sentence(left)}"
        warnings = (
            f for f in after.findings if f.severity is Severity.WARNING and f.subject in own
        )
        if warning := next(filter(self._is_new, warnings), None):
            yield f"A new warning on {warning.subject}: {_sentence(warning)}"


def _launches(name: str, nodes: Allocation) -> str:
    parts = (
        (nodes.kept, "already running"),
        (nodes.reserved, "in reserved slots"),
        (nodes.bought, "if AWS has the capacity"),
    )
    shares = [(number, how) for number, how in parts if number]
    when = "After its nodes are replaced, " if nodes.had and not nodes.kept else ""
    gets = f"{when}{name} gets {nodes.obtained} of {nodes.obtained + nodes.missing}"
    if len(shares) > 1:
        return f"{gets}: {', '.join(f'{number} {how}' for number, how in shares)}."
    return "".join([gets, *(f", {how}" for _, how in shares), "."])


def _sentence(finding: Finding) -> str:
    return finding.summary.rstrip(".") + "."
