"""A change that somebody made to a pool or a reservation. A change that we suggest is a `Fix`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

NOT_LISTED = "not listed"  # the state of a reservation that AWS's answer lacks


class Setting(StrEnum):
    """Of several changes made together, the one listed first says the most."""

    RESERVATION_STATE = "state"
    RESERVATION_SIZE = "instance count"
    RESERVATION_END = "end date"
    MATCH_CRITERIA = "instance match criteria"
    PLACEMENT_GROUP = "placement group"
    TARGET = "reservation target"
    MARKET = "market type"
    INSTANCE_TYPES = "instance types"
    SUBNETS = "subnets"
    LAUNCH_PROCESS = "Launch process"
    TEMPLATE = "launch template"
    MAX_SIZE = "maximum size"
    MIN_SIZE = "minimum size"
    DESIRED = "desired capacity"

    @property
    def is_pool_size(self) -> bool:
        """These change how many launches are tried, and not whether one succeeds."""
        return self in (Setting.MAX_SIZE, Setting.MIN_SIZE, Setting.DESIRED)


@dataclass(frozen=True)
class SettingChange:
    subject: str  # a pool's name, or a reservation's id
    setting: Setting
    before: str
    after: str
    at: datetime  # when it was made or, where AWS gives no time, when a poll first saw it
    not_before: datetime  # when the old value was last seen

    @property
    def text(self) -> str:
        if self.before == NOT_LISTED:
            return f"reservation {self.subject} appeared ({self.after})"
        if self.after == NOT_LISTED:
            return f"reservation {self.subject} disappeared (was {self.before})"
        after = self.after
        if self.setting is Setting.TEMPLATE and "," not in after:  # name one template once
            after = after.removeprefix(f"{self.before.partition(' ')[0]} ")
        return f"{self.setting} of {self.subject} went from {self.before} to {after}"
