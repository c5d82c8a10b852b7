"""Will it launch? Asks a pool for a count at a time, plays its launches, and runs the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from capacity.analysis import engine
from capacity.analysis.preflight import doubts, setting
from capacity.analysis.preflight.answer import Preflight, Slots, Verdict
from capacity.analysis.shortfall import drain_start, named_reservations
from capacity.analysis.what_if import Outcome, state_at, try_out
from capacity.analysis.what_if.limits import Stop
from capacity.core.changes import PoolChange
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Finding, Severity
from capacity.core.pools import Pool
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.wording import utc

__all__ = ["MOST_NODES", "Preflight", "Stop", "TooMany", "Verdict", "preflight"]

MOST_NODES = 10_000
# These speak of the count that a pool asks for, which the question replaces.
_ABOUT_THE_REQUEST = {"below-intended", "request-lowered", "unexplained-shortfall", "work-waiting"}
_NODES_DO_NOT_WORK = {
    "nodes-not-joining",
    "node-claim-not-registering",
    "node-group-issue",
    "launch-loop",
}


class TooMany(ValueError):
    pass


def preflight(
    rules: Sequence[Rule],
    snapshot: Snapshot,
    pool: Pool,
    count: int | None = None,
    when: datetime | None = None,
) -> Preflight:
    """`count` is the pool's whole size, in its own unit. `snapshot` stays as it is."""
    count = default_count(pool) if count is None else count
    if snapshot.instances_for(pool, pool.launch_of(None).instance_type, count) > MOST_NODES:
        raise TooMany(f"At most {MOST_NODES:,} nodes can be checked.")
    question = Preflight(pool, count, max(when or snapshot.at, snapshot.at))
    if not pool.live:
        return _of_config(rules, snapshot, question)
    if pool.obtained is None:
        reasons = [*doubts.unread(snapshot, ResourceType.GROUPS, ResourceType.INSTANCES)]
        reason = f"The nodes of {pool.name} could not be counted."
        return replace(question, unknown=count, not_checked=(reason, *reasons))
    return _Play(rules, snapshot, question, watched=True).answer()


def default_count(pool: Pool) -> int:
    """A pool that has no desired capacity is asked for one more node than it has."""
    one_more = (pool.obtained or 0) + 1 if pool.live and pool.requested_is_lower_bound else 0
    return max(pool.requested or 0, pool.intended or 0, one_more) or pool.max_size or 1


def _of_config(rules: Sequence[Rule], snapshot: Snapshot, question: Preflight) -> Preflight:
    declared = question.pool
    created, pool = setting.as_created(snapshot, declared)
    answer = _Play(rules, created, replace(question, pool=pool), watched=False).answer()
    # A reservation that the config has yet to create takes its slots from AWS's stock.
    held = tuple(s for s in answer.slots if not snapshot.reservations[s.reservation].location)
    planned = answer.assured - sum(slots.count for slots in held)
    answer = replace(answer, pool=declared, slots=held, assured=answer.assured - planned)
    answer = replace(answer, on_stock=answer.on_stock + planned)

    change = PoolChange(declared.name, declared.location, desired=question.count - answer.stopped)
    found = try_out(rules, snapshot, [change]).findings
    in_file = [f for f in found if f.subject == declared.name and f.location]
    refused = [f for f in in_file if f.severity is Severity.ERROR and f.rule not in answer.rules]
    known = {*answer.rules, *(f.rule for f in (*answer.warnings, *refused))}
    more = [f for f in in_file if f.severity is Severity.WARNING and f.rule not in known]
    warnings = [f for f in answer.warnings if f.rule not in {r.rule for r in refused}]
    answer = replace(answer, warnings=(*warnings, *more))
    if refused:
        stops = (*map(_stop, refused), *answer.stops)
        return replace(_none_launches(answer), stops=stops)
    return answer


def _stop(finding: Finding) -> Stop:
    return Stop(finding.rule, finding.summary)


def _none_launches(answer: Preflight) -> Preflight:
    stopped = answer.count - answer.running
    return replace(answer, assured=0, on_stock=0, unknown=0, slots=(), stopped=stopped)


class _Play:
    """`watched` is False for a pool that does not exist yet, and so has no record of launches."""

    def __init__(
        self, rules: Sequence[Rule], snapshot: Snapshot, question: Preflight, watched: bool
    ) -> None:
        self._rules, self._question, self._watched = rules, question, watched
        self._now = now = setting.with_rivals(snapshot, question.pool)
        self._pool, self._then = now.pools[-1], state_at(now, question.at)
        self._maximum = most = self._then.pools[-1].max_size
        self._asked = question.count if most is None else min(question.count, most)
        self._outcome: Outcome = try_out(
            rules,
            now,
            [PoolChange(self._pool.name, desired=self._asked)],
            at=question.at,
            pools=[pool.name for pool in now.pools],
            whole_account=True,
        )
        self._allocation = self._outcome.allocations[self._pool.name]
        self._present = self._own(engine.run(rules, now).findings) if watched else []

    def answer(self) -> Preflight:
        answer = self._counted()
        slots_unknown = [*doubts.about_slots(self._now, self._pool)]
        blockers = [
            blocker
            for blocker in self._own(self._outcome.blockers)
            if blocker.explains > CausePriority.SYMPTOM
        ]
        failing = self._allocation.still_failing
        stops = [*(self._timing() if self._allocation.missing else ()), *map(_stop, blockers)]
        if blockers:
            answer = _none_launches(answer)
        elif self._asked > answer.running and slots_unknown:
            beyond_doubt = self._allocation.missing if failing else 0
            stopped = answer.count - self._asked + beyond_doubt
            unknown = answer.count - answer.running - stopped
            answer = replace(_none_launches(answer), stopped=stopped, unknown=unknown)
        if self._allocation.missing and (failing or not slots_unknown):
            stops += self._why_missing()
        if answer.count > max(self._asked, answer.running):
            text = f"The maximum size of {self._pool.name} is {self._maximum:,}."
            stops.append(Stop("pool-at-max", text))
        stops += (_stop(f) for f in self._present_errors() if f.rule in _NODES_DO_NOT_WORK)
        return self._with_reasons(replace(answer, stops=tuple(dict.fromkeys(stops))), slots_unknown)

    def _counted(self) -> Preflight:
        """The last node of a weighted pool may bring more than was asked for."""
        allocation, question = self._allocation, self._question
        running = min(question.count, allocation.kept)
        left, slots = question.count - running, []
        for key, number in allocation.slots.items():
            until = drain_start(self._now.reservations[key], [self._pool])
            slots.append(Slots(key, min(number, left), until))
            left -= slots[-1].count
        on_stock = min(left, allocation.bought)
        return replace(
            question,
            running=running,
            assured=sum(each.count for each in slots),
            on_stock=on_stock,
            stopped=left - on_stock,
            slots=tuple(slots),
        )

    def _with_reasons(self, answer: Preflight, slots_unknown: list[str]) -> Preflight:
        reasons = [*self._doubts(answer, slots_unknown)]
        if unpaid := [*doubts.about_promises(self._now, (s.reservation for s in answer.slots))]:
            answer = replace(answer, assured=0, slots=(), unknown=answer.unknown + answer.assured)
        if answer.stopped and not answer.stops:
            answer = replace(answer, stopped=0, unknown=answer.unknown + answer.stopped)
            reasons.append("Some nodes could not be placed, and no rule says why.")
        findings = self._own(self._outcome.diagnosis.findings)
        warnings = [f for f in findings if f.severity is not Severity.INFO]
        return replace(
            answer,
            warnings=tuple(f for f in warnings if f.rule not in answer.rules),
            not_checked=tuple(dict.fromkeys([*unpaid, *reasons])),
        )

    def _doubts(self, answer: Preflight, slots_unknown: list[str]) -> Iterator[str]:
        now, pool = self._now, self._pool
        new = answer.count - answer.running - answer.stopped
        if new:
            yield from slots_unknown
            yield from doubts.about_launches(now, pool)
            yield from doubts.about_pods(now, pool, self._nodes(new))
            yield from doubts.about_the_present(now, pool, answer.at)
        if answer.on_stock:
            yield from doubts.about_stock(now, pool)
        if self._watched:
            yield from doubts.about_schedule(now, pool, answer.at)
            yield from doubts.unread(now, pool.attempts_from) if new else ()
        if answer.running and answer.at > now.at:  # a reservation may take them along
            yield from doubts.unread(now, ResourceType.RESERVATIONS, ResourceType.INSTANCES)
        for entry in self._outcome.diagnosis.unchecked_for(pool.name):
            if entry.crashed:
                yield f"{entry.rule}: {entry.reason}."

    def _nodes(self, units: int) -> int:
        return self._now.instances_for(self._pool, self._pool.launch_of(None).instance_type, units)

    def _own(self, findings: list[Finding]) -> list[Finding]:
        own = (finding for finding in findings if finding.subject == self._pool.name)
        return [finding for finding in own if finding.rule not in _ABOUT_THE_REQUEST]

    def _present_errors(self) -> list[Finding]:
        return [finding for finding in self._present if finding.severity is Severity.ERROR]

    def _why_missing(self) -> list[Stop]:
        stops = [*self._allocation.limits]
        causes = [f for f in self._own(self._outcome.errors) if f.explains]
        if self._allocation.still_failing:
            played = [f for f in self._own(self._outcome.diagnosis.findings) if f.explains]
            causes = played or self._present_errors() or causes
            if not causes:
                text = "The pool's latest launches failed, and nothing has changed since."
                stops.append(Stop("unexplained-shortfall", text))
        named = {stop.rule for stop in stops}
        return [*stops, *{f.rule: _stop(f) for f in causes if f.rule not in named}.values()]

    def _timing(self) -> Iterator[Stop]:
        for real in named_reservations(self._now, self._pool):
            then = self._then.reservations[real.id]
            if real.current and not then.current:
                until = utc(drain_start(real, [self._pool]))
                yield Stop("reservation-ending", f"{real.id} can be used only until {until}.")
            elif then.upcoming and not real.is_late(self._now.at):
                text = f"{real.id} starts only at {utc(real.starts_at)}."
                yield Stop("reservation-not-started", text)
