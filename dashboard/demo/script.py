"""The terms in which the demo's story is written. Times are hours from the demo's start."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


def made_up_id(prefix: str, *seed: object) -> str:
    return f"{prefix}-0{hashlib.sha256(repr((prefix, seed)).encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Turn:
    """From `hour` on, a group asks for `requested` nodes and has `obtained`."""

    hour: float
    requested: int
    obtained: int
    failure: str = ""  # what AWS says of the launches that fail meanwhile


@dataclass(frozen=True)
class Slots:
    """A capacity reservation."""

    name: str
    instance_type: str
    zone_id: str
    total: int
    starts: float
    ends: float | None = None
    block: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return made_up_id("cr", self.name)


@dataclass(frozen=True)
class Group:
    name: str  # "cluster/nodegroup" for an EKS node group
    types: Sequence[str]
    zone_id: str
    turns: Sequence[Turn]
    reservation: Slots | None = None
    placement_group: tuple[float, str] | None = None  # when its template gained one, and the name
    buys: str | None = None  # the type that it gets, if not the first
    max_size: int | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    per_request: bool = False  # it has no group: only instances and CloudTrail show it

    def turns_until(self, hour: float) -> list[Turn]:
        return [turn for turn in self.turns if turn.hour <= hour]

    def obtained_at(self, hour: float) -> int:
        turns = self.turns_until(hour)
        return turns[-1].obtained if turns else 0


@dataclass(frozen=True)
class Account:
    name: str  # of its source
    id: str
    region: str
    zones: Mapping[str, str]  # this account's name for each zone id
    groups: Sequence[Group]
    reservations: Sequence[Slots]
    full_subnets: Mapping[str, float] = field(default_factory=dict)  # zone id -> since when
    cluster: str | None = None  # whose nodes are read
    unobserved: tuple[float, float] | None = None

    def subnet(self, zone_id: str) -> str:
        return made_up_id("subnet", self.id, zone_id)
