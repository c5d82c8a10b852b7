"""What AWS says when asked for the nodes that no reservation assures."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from capacity.wording import utc


@dataclass(frozen=True)
class BlockOffering:
    id: str
    instance_type: str
    count: int
    zone: str
    starts_at: datetime
    hours: int
    fee: str  # with its currency
    in_pool_zone: bool


@dataclass(frozen=True)
class SpotScore:
    zone_id: str
    zone: str | None
    score: int  # from 1 to 10
    in_pool_zone: bool


@dataclass
class Offers:
    blocks: list[BlockOffering] = field(default_factory=list)
    scores: list[SpotScore] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        blocks = [
            f"Capacity Block {b.id} is for sale: {b.count} × {b.instance_type} in {b.zone}"
            f"{_outside(b.in_pool_zone)}, {b.hours} hours from {utc(b.starts_at)}, for {b.fee}."
            for b in self.blocks
        ]
        scores = [
            f"Spot placement score in {s.zone or s.zone_id}{_outside(s.in_pool_zone)}: "
            f"{s.score} of 10."
            for s in self.scores
        ]
        return [*blocks, *scores, *self.notes]


def _outside(in_pool_zone: bool) -> str:
    return "" if in_pool_zone else " (not a zone of the pool)"
