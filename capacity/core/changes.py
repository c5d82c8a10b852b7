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
    # How the tool makes the change. The launcher sets these.
    falls_back: bool = False  # a launch that finds the targeted reservation full buys On-Demand
    on_group: bool = False  # the target is set on the Auto Scaling group, above its template
    also_reaches: tuple[str, ...] = ()  # other pools that get the edited launch template

    instance_types: tuple[str, ...] | None = None  # in order of priority
    prioritized: bool | None = None  # True: On-Demand purchases follow that order
    subnets: tuple[str, ...] | None = None
    placement_group: str | None = None  # "" for none
    reservation_id: str | None = None  # the one to target; "" for any open one
    market: str | None = None
    spot_price_cap: str | None = None  # "" for none
    resume_launches: bool | None = None
    desired: int | None = None
    max_size: int | None = None
    limit: tuple[str, str] | None = None  # of a NodePool: a resource and a Kubernetes quantity
    # The settings are for a second pool of so many nodes, and the first asks for that many fewer.
    split_off: int | None = None

    @property
    def settings(self) -> frozenset[str]:
        """The names of the fields that it sets."""
        names = (field.name for field in fields(self) if field.name not in _NOT_SETTINGS)
        return frozenset(name for name in names if getattr(self, name) is not None)

    @property
    def alters_launches(self) -> bool:
        """Whether new nodes will differ from those that run."""
        return bool(self.settings - _SIZES)


_NOT_SETTINGS = ("pool", "location", "of_type", "falls_back", "on_group", "also_reaches")
_SIZES = {"desired", "max_size", "limit", "resume_launches"}


@dataclass(frozen=True)
class ReservationChange:
    reservation: str
    total: int | None = None
    targeted: bool | None = None


@dataclass(frozen=True)
class QuotaChange:
    quota: str  # its code
    value: int


Change = PoolChange | ReservationChange | QuotaChange


class Topic(StrEnum):
    LAUNCH_SETTINGS = "launch-settings"
    LAUNCH_HISTORY = "launch-history"


@dataclass(frozen=True)
class Inspection:
    """What to look at, where only the user knows the right value."""

    pool: str
    location: Location | None
    topic: Topic


@dataclass(frozen=True)
class Proposal:
    summary: str
    change: Change
