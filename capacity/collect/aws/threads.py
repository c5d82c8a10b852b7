"""Concurrency on daemon threads, so that a call which hangs holds up neither a poll nor an exit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 6


def spawn(work: Callable[[], R]) -> Future[R]:
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="nodegap-aws", daemon=True).start()
    return future


def fan_out(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results of `work`, in the order of `items`."""

    def lane(first: int) -> Future[list[R]]:
        return spawn(lambda: [work(item) for item in items[first::WIDTH]])

    lanes = [future.result() for future in [lane(n) for n in range(min(WIDTH, len(items)))]]
    return [lanes[index % WIDTH][index // WIDTH] for index in range(len(items))]
