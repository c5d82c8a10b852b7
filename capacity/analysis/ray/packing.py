"""Can these bundles be placed on these nodes? "No" is said only with a proof."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

BUDGET = 200_000  # nodes looked at, not seconds, so that every poll gives the same answer
PRECISION = 10_000  # Ray counts resources in ten-thousandths

Vector = tuple[int, ...]
Bundles = Sequence[tuple[Mapping[str, float], int]]
# Bundles placed, room left on started nodes, nodes left of each kind, workers left.
_State = tuple[int, tuple[Vector, ...], tuple[int, ...], int]


@dataclass(frozen=True)
class Supply:
    """Nodes of one kind. An amount may be infinite."""

    resources: Mapping[str, float]
    count: int | None  # None: no limit
    worker: bool = True  # whether the limit on all workers counts it


@dataclass(frozen=True)
class Verdict:
    fits: bool | None  # None: the budget ran out
    proof: Literal["", "bundle", "sum", "spread", "total", "slots", "search"] = ""
    bundle: Mapping[str, float] | None = None  # the one at fault
    resource: str = ""
    needed: float = 0
    available: float = 0


def pack(
    bundles: Bundles,
    supplies: Sequence[Supply],
    strategy: str | None = None,
    max_workers: int | None = None,
    budget: int = BUDGET,
) -> Verdict:
    """PACK and SPREAD are preferences, so they and an unknown strategy are plain bin packing."""
    bundles = [(bundle, count) for bundle, count in bundles if count > 0]
    if not bundles:
        return Verdict(True)
    problem = _Problem(bundles, supplies, strategy == "STRICT_SPREAD", max_workers)
    for (bundle, _), need in zip(bundles, problem.needs, strict=True):
        if not problem.has_node_for(need):
            return Verdict(False, "bundle", bundle)
    if strategy == "STRICT_PACK":
        if problem.has_node_for(problem.total):
            return Verdict(True)
        whole = {name: problem.total[i] / PRECISION for i, name in enumerate(problem.names)}
        return Verdict(False, "sum", whole)
    if refuted := problem.refute_by_counting():
        return refuted
    fits = len(bundles) == 1 or problem.search(budget)  # counting is exact for equal bundles
    return Verdict(fits, "search" if fits is False else "")


def _holds(room: Vector, need: Vector) -> bool:
    return all(have >= want for have, want in zip(room, need, strict=True))


def _minus(room: Vector, need: Vector) -> Vector:
    return tuple(have - want for have, want in zip(room, need, strict=True))


class _Problem:
    """Vectors end in a count of bundles, of which a node takes one under STRICT_SPREAD.

    Needs are rounded down and room up, so rounding never makes a proof.
    """

    def __init__(
        self, bundles: Bundles, supplies: Sequence[Supply], spread: bool, max_workers: int | None
    ) -> None:
        self.bundles = bundles
        self.names = sorted({name for bundle, _ in bundles for name in bundle})
        self.needs = [
            (*(int(bundle.get(name, 0) * PRECISION) for name in self.names), 1)
            for bundle, _ in bundles
        ]
        self.total = tuple(
            sum(need[i] * count for need, (_, count) in zip(self.needs, bundles, strict=True))
            for i in range(len(self.names) + 1)
        )
        size = self.total[-1]
        self.workers = size if max_workers is None else max_workers
        self.supplies = [s for s in supplies if s.count != 0 and (self.workers or not s.worker)]
        self.counts = tuple(size if s.count is None else s.count for s in self.supplies)
        self.rooms = [(*self._room(s), 1 if spread else size) for s in self.supplies]

    def _room(self, supply: Supply) -> Iterator[int]:
        for name, total in zip(self.names, self.total, strict=False):
            yield math.ceil(min(supply.resources.get(name, 0) * PRECISION, total))

    def has_node_for(self, need: Vector) -> bool:
        return any(_holds(room, need) for room in self.rooms)

    def _most(self, values: Sequence[int], counts: Sequence[int], workers: int) -> int:
        """The largest sum of a value over nodes that the limits allow together."""
        result = 0
        for kind in sorted(range(len(values)), key=lambda kind: -values[kind]):
            taken = counts[kind]
            if self.supplies[kind].worker:
                taken = min(taken, workers)
                workers -= taken
            result += taken * values[kind]
        return result

    def _capacity(self, i: int, counts: Sequence[int], workers: int) -> int:
        useful = (any(need[i] and _holds(room, need) for need in self.needs) for room in self.rooms)
        values = [room[i] * use for room, use in zip(self.rooms, useful, strict=True)]
        return self._most(values, counts, workers)

    def refute_by_counting(self) -> Verdict | None:
        if (nodes := self._capacity(-1, self.counts, self.workers)) < self.total[-1]:
            return Verdict(False, "spread", needed=self.total[-1], available=nodes)
        for i, name in enumerate(self.names):
            if (most := self._capacity(i, self.counts, self.workers)) < self.total[i]:
                needed = self.total[i] / PRECISION
                return Verdict(False, "total", None, name, needed, most / PRECISION)
        for (bundle, _), need in zip(self.bundles, self.needs, strict=True):
            # Each bundle at least this large takes one of the places for this one.
            pairs = zip(self.needs, self.bundles, strict=True)
            wanted = sum(count for other, (_, count) in pairs if _holds(other, need))
            each = [
                min(r // n for r, n in zip(room, need, strict=True) if n) for room in self.rooms
            ]
            if (slots := self._most(each, self.counts, self.workers)) < wanted:
                return Verdict(False, "slots", bundle, needed=wanted, available=slots)
        return None

    def search(self, budget: int) -> bool | None:
        """Depth first, largest bundle first, visiting each state once."""
        if self.total[-1] > budget:
            return None
        pairs = zip(self.needs, self.bundles, strict=True)
        queue = sorted((need for need, (_, n) in pairs for _ in range(n)), reverse=True)
        left = [self.total]
        for need in queue:
            left.append(_minus(left[-1], need))
        last_use = {need: position for position, need in enumerate(queue)}
        stack: list[_State] = [(0, (), self.counts, self.workers)]
        seen: set[_State] = set()
        while stack:
            state = stack.pop()
            placed = state[0]
            if placed == len(queue):
                return True
            if state in seen:
                continue
            seen.add(state)
            later = [need for need, position in last_use.items() if position > placed]
            if self._has_room(state, left[placed]):
                stack += self._moves(state, queue[placed], later)
            budget -= (len(state[1]) + len(self.rooms)) * (1 + len(self.needs) // 4)
            if budget < 0:
                return None
        return False

    def _has_room(self, state: _State, left: Vector) -> bool:
        _, started, counts, workers = state
        return all(
            sum(room[i] for room in started) + self._capacity(i, counts, workers) >= wanted
            for i, wanted in enumerate(left)
        )

    def _moves(self, state: _State, need: Vector, later: list[Vector]) -> Iterator[_State]:
        """Every way to place one bundle, the most promising last."""
        placed, started, counts, workers = state

        def after(others: tuple[Vector, ...], room: Vector) -> tuple[Vector, ...]:
            rest = _minus(room, need)
            if not any(_holds(rest, other) for other in later):
                return others
            # Outside STRICT_SPREAD the count of bundles never binds, and only hides equal states.
            return tuple(sorted((*others, (*rest[:-1], room[-1]))))

        for kind in sorted(range(len(counts)), key=self.rooms.__getitem__):
            worker = self.supplies[kind].worker
            if counts[kind] and workers >= worker and _holds(self.rooms[kind], need):
                fewer = (*counts[:kind], counts[kind] - 1, *counts[kind + 1 :])
                yield placed + 1, after(started, self.rooms[kind]), fewer, workers - worker
        for room in sorted(set(started), reverse=True):
            if _holds(room, need):
                at = started.index(room)
                yield placed + 1, after(started[:at] + started[at + 1 :], room), counts, workers
