"""What a fix changes, as data. Launchers word a change, and `analysis.what_if` tries it out."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import StrEnum

from capacity.core.documents import Location


@dataclass(frozen=True)
class PoolChange:
    """New values for some settings of one pool. A setting that is None stays as it is."""

    pool: str
    location: Location | None = None  # the pool's own, if a config file declares it
    of_type: str | None = None  # where types have their own templates, the type whose is meant

    instance_types: tuple[str, ...] | None = None  # in order of priority
    subnets: tuple[str, ...] | None = None
    placement_group: str | None = None  # "" for none
    reservation_id: str | None = None  # the one to target; "" for none
    market: str | None = None
    desired: int | None = None
    max_size: int | None = None
    limit: tuple[str, str] | None = None  # of a NodePool: a resource and a Kubernetes quantity

    @property
    def settings(self) -> frozenset[str]:
        """The names of the fields that it sets."""
        names = (field.name for field in fields(self) if field.name not in _NOT_SETTINGS)
        return frozenset(name for name in names if getattr(self, name) is not None)


_NOT_SETTINGS = ("pool", "location", "of_type")

Change = PoolChange


class Topic(StrEnum):
    LAUNCH_SETTINGS = "launch-settings"
    LAUNCH_HISTORY = "launch-history"


@dataclass(frozen=True)
class Inspection:
    """What to look at, where only the user knows the right value."""

    pool: str
    location: Location | None
    topic: Topic
