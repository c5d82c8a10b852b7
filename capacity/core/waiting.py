"""Work that waits for a node, whichever scheduler holds it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Obstacle(StrEnum):
    TOO_LARGE = "too-large"
    AT_MAXIMUM = "at-maximum"
    HOSTS_TOO_SMALL = "hosts-too-small"  # those that run only to keep a minimum


@dataclass(frozen=True)
class WaitingWork:
    """Only work that a new node of the pool would serve, and that its launcher should grow for."""

    name: str  # a workload, a job queue, or the shape of a Ray demand
    noun: str  # what one of them is called: "pod", "job", "Ray demand"
    count: int = 1
    since: datetime | None = None  # None: not known, so it counts only beside a failed launch
    message: str = ""  # the scheduler's own words
    nodes: int | None = None  # how many new nodes it needs, where that is known
    autoscaler_message: str = ""  # why the autoscaler adds no node, in its own words
    doubt: str = ""  # what was not seen, if a new node may not serve it after all
    obstacle: Obstacle | None = None  # why the pool cannot grow for it, where its launcher can tell
    detail: str = ""  # the figures behind that, as sentences
    needs_maximum: int | None = None  # the least maximum size that leaves room for it
