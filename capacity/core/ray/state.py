"""A Ray cluster: the nodes that it may start, those that it has, and the requests that wait."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from capacity.core.documents import Location

Bundle = tuple[tuple[str, float], ...]  # sorted by resource


@dataclass
class NodeType:
    name: str
    resources: dict[str, float] = field(default_factory=dict)
    # By name pattern, the most that it may have of a resource that its config leaves open.
    ceilings: dict[str, float] = field(default_factory=dict)
    min_workers: int = 0
    max_workers: int | None = None  # None: no limit, or not known
    is_head: bool = False
    instance_type: str | None = None
    spot: bool = False
    location: Location | None = None

    def most(self, resource: str) -> float:
        if resource in self.resources:
            return self.resources[resource]
        bounds = (most for pattern, most in self.ceilings.items() if fnmatchcase(resource, pattern))
        return max(bounds, default=0)


@dataclass(frozen=True)
class Gang:
    """A pending placement group, or a task or actor, which is a gang of one bundle."""

    bundles: tuple[tuple[Bundle, int], ...]  # sorted, each with its count
    strategy: str | None = None  # None: not known
    waiting: int = 1  # how many of this shape
    is_group: bool = True
    selects_labels: bool = False
    quote: str = ""  # Ray's own line
    location: Location | None = None
    created_at: datetime | None = None  # of a listed group
    seen_for: timedelta | None = None  # in a log, how long every report has shown it

    @property
    def key(self) -> str:
        """Ray gives each retry a new id, so the shape is what stays the same."""
        digest = hashlib.sha256(repr(self.bundles).encode()).hexdigest()[:8]
        return f"{'placement-group' if self.is_group else 'task'}-{digest}"

    @property
    def resource_names(self) -> list[str]:
        return sorted({name for bundle, _ in self.bundles for name, _ in bundle})


@dataclass(frozen=True)
class RayNode:
    resources: dict[str, float]
    is_head: bool = False
    type_name: str | None = None


@dataclass(frozen=True)
class LaunchFailure:
    """A line under "Recent failures". Its time is the head node's, so only its age is known."""

    node_type: str
    code: str  # EC2's, or "LaunchFailed" from autoscaler v2
    age: timedelta  # when the status was printed
    quote: str
    ref: str


@dataclass
class RayStatus:
    """What `ray status` printed."""

    printed_at: str = ""
    nodes: dict[str, int] = field(default_factory=dict)  # by type: active, idle and starting
    idle: dict[str, int] | None = None  # None: this Ray does not tell them apart
    used: dict[str, float] = field(default_factory=dict)
    totals: dict[str, float] = field(default_factory=dict)
    gangs: list[Gang] = field(default_factory=list)
    starting: dict[str, int] = field(default_factory=dict)  # by type; these are among `nodes`
    failures: list[LaunchFailure] = field(default_factory=list)
    asked_for: dict[str, float] = field(default_factory=dict)  # through request_resources()

    @property
    def clock(self) -> datetime | None:
        """`printed_at`, as if the head node kept UTC."""
        try:
            return datetime.fromisoformat(self.printed_at).replace(tzinfo=UTC)
        except ValueError:
            return None


@dataclass
class RayCluster:
    name: str
    node_types: list[NodeType] = field(default_factory=list)  # empty: not known
    max_workers: int | None = None
    on_kubernetes: bool = False
    location: Location | None = None
    status: RayStatus | None = None
    listed_gangs: list[Gang] | None = None  # None: the list was not read
    nodes: list[RayNode] = field(default_factory=list)

    @property
    def gangs(self) -> list[Gang]:
        """Each waiting shape once. Only the status has strategies, and only the list labels."""
        shown = self.status.gangs if self.status else []
        listed = {gang.key: gang for gang in self.listed_gangs or ()}
        known = {gang.key for gang in shown}
        return [*shown, *(gang for key, gang in listed.items() if key not in known)]


def describe(resources: Mapping[str, float]) -> str:
    """As in "{CPU: 4, memory: 8 GiB}"."""
    return "{" + ", ".join(f"{name}: {amount(name, n)}" for name, n in resources.items()) + "}"


def amount(resource: str, value: float) -> str:
    if resource in ("memory", "object_store_memory") and value >= 2**20:
        return f"{value / 2**30:.5g} GiB"
    return f"{value:.10g}"
