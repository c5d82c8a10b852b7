"""A reservation's pools as they will be just after its start, and what the rules find then."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from math import ceil

from capacity.analysis.preflight import MOST_NODES, doubts, preflight
from capacity.analysis.readiness.checks import CheckResult, Verdict, combined
from capacity.analysis.what_if import state_at
from capacity.core.findings import Severity
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot

START_GRACE = timedelta(minutes=15)
# Other lines judge the sizes, and add up the pools that share the reservation.
_ABOUT_SIZES = {"pool-at-max", "reservation-exhausted"}


class Start:
    """The reservation is taken to start, since its payment has a line of its own."""

    def __init__(self, snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> None:
        self.reservation, self.pools = reservation, pools
        self.at = max(reservation.starts_at or snapshot.at, snapshot.at)
        paid = {reservation.id: replace(reservation, state="scheduled", starts_at=self.at)}
        self.now = replace(snapshot, reservations=snapshot.reservations | paid, _derived={})
        self.then = state_at(replace(self.now, pools=pools, _derived={}), self.at + START_GRACE)
        self.pools_then = self.then.pools

    def held_by(self, pool: Pool) -> int:
        """Running nodes move into an open reservation that they match."""
        return sum(i.alive and i.reservation_id == self.reservation.id for i in pool.instances)

    def slots_at(self, pool: Pool, size: int | None) -> int | None:
        """How many slots the pool fills at that size, beside its nodes that run elsewhere."""
        units = self.then.units_of(pool, self.reservation.instance_type)
        if size is None or pool.obtained is None or not units:
            return None
        return max(0, self.held_by(pool) + (size - pool.obtained) // units)

    def by_the_rules(self, rules: Sequence[Rule]) -> CheckResult:
        pairs = zip(self.pools, self.pools_then, strict=True)
        return combined(self._judged(rules, pool, then) for pool, then in pairs)

    def _count(self, pool: Pool) -> int:
        """The size at which the pool takes its share of the slots, and at least one."""
        total, name = self.reservation.total, self.reservation.instance_type
        share = None if pool.requested_is_lower_bound else self.slots_at(pool, pool.requested)
        share = min(total, ceil(total / len(self.pools)) if share is None else share)
        new = max(0, max(1, share) - self.held_by(pool))
        return (pool.obtained or 0) + new * (self.then.units_of(pool, name) or 1)

    def _judged(self, rules: Sequence[Rule], pool: Pool, then: Pool) -> CheckResult:
        count = self._count(then)
        if self.then.instances_for(pool, pool.launch_of(None).instance_type, count) > MOST_NODES:
            return Verdict.UNKNOWN, f"Not checked: {pool.name} has over {MOST_NODES:,} nodes."
        answer = preflight(rules, self.now, pool, count, self.then.at)
        faults = [(s.rule, s.summary) for s in answer.stops if s.rule not in _ABOUT_SIZES]
        faults += [
            (finding.rule, finding.summary)
            for finding in answer.warnings
            if finding.severity is Severity.ERROR and finding.reservation_id == self.reservation.id
        ]
        if faults:
            return Verdict.NO_GO, " ".join(f"{pool.name} ({rule}): {text}" for rule, text in faults)
        on_schedule = {*doubts.about_schedule(self.now, pool, self.then.at)}
        if reasons := [reason for reason in answer.not_checked if reason not in on_schedule]:
            return Verdict.UNKNOWN, " ".join(reasons)
        return Verdict.GO, f"No rule finds a fault that would stop {pool.name}."
