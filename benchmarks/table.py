"""A row of the table of results."""

from __future__ import annotations

from dataclasses import dataclass

HEADING = "| Measure | Figures | Result | At most | Met |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    measure: str
    figures: str
    value: float
    target: float
    unit: str = " ×"

    @property
    def met(self) -> bool:
        return self.value <= self.target

    def __str__(self) -> str:
        result, target = (
            f"{self.value:.{0 if self.value >= 100 else 2}f}{self.unit}",
            f"{self.target:g}{self.unit}",
        )
        cells = (self.measure, self.figures, result, target, "yes" if self.met else "NO")
        return f"| {' | '.join(cells)} |"


def ratio(measure: str, ours: float, theirs: float, unit: str, target: float) -> Row:
    digits = (1 if theirs >= 2 else 2) if unit == "s" else 0
    figures = f"{ours:.{digits}f} against {theirs:.{digits}f} {unit}"
    return Row(measure, figures, ours / theirs, target)
