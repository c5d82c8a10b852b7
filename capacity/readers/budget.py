"""One budget for everything that can grow faster than its input: aliases, loops, functions.

Work is charged before it is done. Each file or root module has an allowance in proportion to its
length, and beyond that draws on a reserve that all share. So the total is bounded by the size of
the input plus a constant, and one file that explodes does not starve the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# A step is about one expression: a few microseconds, or a few hundred bytes.
RESERVE_STEPS = 400_000
STEPS_PER_SOURCE_CHARACTER = 2
ITEMS_PER_STEP = 4
CHARACTERS_PER_STEP = 32
SECONDS_PER_STEP = 4e-6

TOO_COSTLY = "a value that expands past nodegap's limit on evaluation"


class OverBudget(Exception):
    """The work was not done, and nothing was charged for it."""


@dataclass
class _Reserve:
    steps: float


@dataclass
class Allowance:
    steps: float
    reserve: _Reserve
    refused: bool = False


_reserve: ContextVar[_Reserve | None] = ContextVar("reserve", default=None)
_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def shared_reserve() -> Iterator[_Reserve]:
    """Allowances opened inside share one reserve."""
    reserve = _reserve.get() or _Reserve(RESERVE_STEPS)
    token = _reserve.set(reserve)
    try:
        yield reserve
    finally:
        _reserve.reset(token)


@contextmanager
def allowance(source_characters: int) -> Iterator[Allowance]:
    with shared_reserve() as reserve:
        steps = min(source_characters * STEPS_PER_SOURCE_CHARACTER, RESERVE_STEPS)
        token = _allowance.set(own := Allowance(steps, reserve))
        try:
            yield own
        finally:
            _allowance.reset(token)


def charge(steps: float = 0, items: int = 0, characters: int = 0) -> None:
    """Pay for work that is about to be done. Outside an allowance, nothing is counted."""
    if (own := _allowance.get()) is None:
        return
    left = own.steps - steps - items / ITEMS_PER_STEP - characters / CHARACTERS_PER_STEP
    if left < 0:
        if own.reserve.steps < -left:
            own.refused = True
            raise OverBudget
        own.reserve.steps += left
        left = 0
    own.steps = left
