"""What a preflight check says."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from capacity.analysis.what_if.limits import Stop
from capacity.core.findings import Finding
from capacity.core.pools import Pool
from capacity.wording import unit_name


class Verdict(StrEnum):
    """The worst first."""

    NO_GO = "no-go"
    UNKNOWN = "unknown"
    DEPENDS_ON_STOCK = "depends-on-stock"
    GO = "go"

    @property
    def label(self) -> str:
        return "Depends on stock" if self is Verdict.DEPENDS_ON_STOCK else self.capitalize()


@dataclass(frozen=True)
class Slots:
    reservation: str
    count: int
    until: datetime | None  # its end, or for a Capacity Block the start of its drain


@dataclass(frozen=True)
class Preflight:
    """The five counts are in the pool's own unit, and add up to `count`."""

    pool: Pool
    count: int
    at: datetime
    running: int = 0
    assured: int = 0
    on_stock: int = 0
    stopped: int = 0
    unknown: int = 0
    slots: tuple[Slots, ...] = ()  # where the assured nodes go
    stops: tuple[Stop, ...] = ()
    warnings: tuple[Finding, ...] = ()  # about the pool once it has launched, but stopping no node
    not_checked: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        if self.stops:
            return Verdict.NO_GO
        if self.not_checked or self.unknown:
            return Verdict.UNKNOWN
        return Verdict.DEPENDS_ON_STOCK if self.on_stock else Verdict.GO

    @property
    def unassured(self) -> int:
        return self.count - self.running - self.assured

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(stop.rule for stop in self.stops))

    @property
    def summary(self) -> str:
        name, unit = self.pool.name, unit_name(self.pool.unit)
        asked = f"{self.count:,} {unit.removesuffix('s') if self.count == 1 else unit}"
        match self.verdict:
            case Verdict.NO_GO if self.stopped:
                return f"{name} would get at most {self.count - self.stopped:,} of {asked}."
            case Verdict.NO_GO:
                return f"{name} would not have {asked} that work."
            case Verdict.UNKNOWN:
                return f"Whether {name} would get {asked} is not known: data is missing."
            case Verdict.DEPENDS_ON_STOCK:
                return f"{name} would get {asked} only if AWS has {self.on_stock:,} in stock."
            case Verdict.GO:
                return f"{name} would have {asked}, and none depends on AWS's stock."

    @property
    def parts(self) -> list[tuple[str, int]]:
        parts = [
            ("Running already", self.running),
            ("Assured by reservations", self.assured),
            ("Depend on AWS's stock", self.on_stock),
            ("Stopped", self.stopped),
        ]
        return [*parts, ("Not known", self.unknown)] if self.unknown else parts
