"""What stands between a pool and an idle reservation."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from capacity.core.findings import Fix
from capacity.core.resources import Instance


class Obstacle(Enum):
    OPTED_OUT = auto()
    NOT_TARGETED = auto()
    TYPE_NOT_FIRST = auto()
    ZONE_BALANCE = auto()
    PASSED_OVER = auto()  # by a launcher that selects it


@dataclass(frozen=True)
class Reason:
    """The one reason why a pool leaves a reservation's slots idle."""

    obstacle: Obstacle
    because: str
    on_demand_instances: list[Instance]
    fix: Fix
    is_error: bool = True
