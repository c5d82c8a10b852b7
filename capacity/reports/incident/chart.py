"""One SVG step chart for HTML and PDF. It holds numbers and fixed words, and no stored text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count, groupby
from math import ceil

from capacity.reports.incident.record import CHANGED, Basis, Period, Report
from capacity.wording import unit_name

WIDTH, RIGHT, TOP, PLOT, STRIP = 800, 780, 50, 160, 12
FONT = "Liberation Sans, Arial, Helvetica, DejaVu Sans, Libertinus Serif, sans-serif"
MUTED, GRID, SHORTFALL, ERROR, CLEAR, BLIND = (
    "#59636f #e2e5ea #f6cbc6 #c9443c #6dbb8a #eceef1".split()  # noqa: SIM905
)
LINES = {  # in the order of drawing: the wide one lies under those that share its value
    "reserved": 'stroke="#e3b34c" stroke-width="6"',
    "requested": 'stroke="#1a2029" stroke-width="1.5"',
    "obtained": 'stroke="#1f5cc7" stroke-width="2.5"',
    "ready": 'stroke="#17703b" stroke-width="1.5"',
}
DASHED = 'stroke-dasharray="6 4"'
TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
NARROWEST = 3  # so that what a single poll saw is visible


@dataclass(frozen=True)
class _Frame:
    start: datetime
    end: datetime
    step: int  # between the lines of the grid
    most: int  # 0: nothing was counted, so there is only the strip

    @property
    def left(self) -> int:
        return max(40, 14 + 7 * len(f"{self.most:,}"))

    @property
    def floor(self) -> int:
        return TOP + PLOT if self.most else TOP - 20

    def x(self, at: datetime) -> float:
        share = (min(at, self.end) - self.start) / (self.end - self.start)
        return round(self.left + share * (RIGHT - self.left), 1)

    def across(self, period: Period) -> tuple[float, float]:
        left, right = self.x(period.start), self.x(period.end)
        return (left, left + NARROWEST) if period.start == period.end else (left, right)

    def y(self, value: int) -> float:
        return round(self.floor - PLOT * value / self.most, 1)


def svg(report: Report) -> str:
    periods = _shown(report)
    frame = _frame(report, periods)
    height = frame.floor + STRIP + 50
    parts = [
        *_gaps(frame, periods),
        *(_plot(frame, periods, report) if frame.most else ()),
        *_strip(frame, periods),
        *(_mark(frame.x(at), frame.floor + 8) for at in _changes(periods, report)),
        *_time_axis(frame),
        *_legend(periods, report),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="{FONT}" font-size="12" fill="{MUTED}">{"".join(parts)}</svg>'
    )


def _shown(report: Report) -> list[Period]:
    """Months without a poll would squeeze what was seen into a line, so they are cut short."""
    periods = list(report.periods)
    if since := report.unseen_since:
        tail = max((since - periods[0].start) / 5, timedelta(minutes=5))
        periods[-1] = replace(periods[-1], end=min(periods[-1].end, since + tail))
    return periods


def _frame(report: Report, periods: list[Period]) -> _Frame:
    values = [getattr(period.counts, name) for period in periods for name in LINES]
    known = [
        value for value in (*values, *(_wanted(p, report) for p in periods)) if value is not None
    ]
    highest = max([1, *known])
    step = next(s for n in count() for s in (10**n, 2 * 10**n, 5 * 10**n) if highest <= 5 * s)
    start = periods[0].start
    end = max(periods[-1].end, start + timedelta(minutes=1))
    return _Frame(start, end, step, step * ceil(highest / step) if known else 0)


def _wanted(period: Period, report: Report) -> int | None:
    """The top of the shortfall. A pool may lack nodes that it has stopped asking for."""
    had = period.counts.obtained
    if had is None:
        return None
    missing = (period.nodes_missing or 0) if report.unit == "instances" else 0
    return max(period.counts.requested or 0, had + missing)


def _rect(left: float, right: float, top: float, bottom: float, fill: str) -> str:
    size = f'width="{max(0.5, right - left):.1f}" height="{bottom - top:.1f}"'
    return f'<rect x="{left}" y="{top}" {size} fill="{fill}" shape-rendering="crispEdges"/>'


def _label(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _gaps(frame: _Frame, periods: list[Period]) -> Iterator[str]:
    top = TOP if frame.most else frame.floor + 8
    for period in periods:
        if period.basis is Basis.NOT_OBSERVED:
            yield _rect(*frame.across(period), top, frame.floor + 8 + STRIP, BLIND)


def _plot(frame: _Frame, periods: list[Period], report: Report) -> Iterator[str]:
    yield _label(frame.left, TOP - 10, unit_name(report.unit), "start")
    for value in range(0, frame.most + 1, frame.step):
        yield f'<path d="M{frame.left} {frame.y(value)}H{RIGHT}" stroke="{GRID}"/>'
        yield _label(frame.left - 8, frame.y(value) + 4, f"{value:,}", "end")
    for period in periods:
        had, wanted = period.counts.obtained or 0, _wanted(period, report) or 0
        if wanted > had:
            yield _rect(*frame.across(period), frame.y(wanted), frame.y(had), SHORTFALL)
    for name in _drawn(periods):
        yield from _line(frame, periods, name)


def _drawn(periods: list[Period]) -> list[str]:
    """The counts that are known. Ready nodes get a line only if they tell something more."""
    counts = [period.counts for period in periods]
    known = [name for name in LINES if any(getattr(c, name) is not None for c in counts)]
    differs = any(c.ready not in (None, c.obtained) for c in counts)
    return [name for name in known if name != "ready" or differs]


def _line(frame: _Frame, periods: list[Period], name: str) -> Iterator[str]:
    """A path for each run of one basis. It breaks where the count is not known."""
    height = None
    for basis, run in groupby(periods, lambda period: period.basis):
        path = ""
        for period in run:
            value, (left, right) = getattr(period.counts, name), frame.across(period)
            before, height = height, None if value is None else frame.y(value)
            if height is not None:
                if before is None or not path:
                    path += f"M{left} {height if before is None else before}"
                path += f"V{height}H{right}"
        if path:
            dashes = DASHED if basis is Basis.RECONSTRUCTED else ""
            yield f'<path class="{name}" d="{path}" fill="none" {LINES[name]} {dashes}/>'


def _strip(frame: _Frame, periods: list[Period]) -> Iterator[str]:
    """When the error held, which counts alone do not show for every cause."""
    top = frame.floor + 8
    for period in periods:
        if period.basis is not Basis.NOT_OBSERVED:
            yield _rect(
                *frame.across(period), top, top + STRIP, ERROR if period.in_trouble else CLEAR
            )


def _changes(periods: list[Period], report: Report) -> list[datetime]:
    times = {event.at for event in report.events if event.kind == CHANGED}
    return sorted(at for at in times if periods[0].start <= at <= periods[-1].end)


def _mark(x: float, tip: float) -> str:
    return f'<path class="change" d="M{x} {tip + 6}l-5 -11h10z" fill="#1a2029"/>'


def _time_axis(frame: _Frame) -> Iterator[str]:
    least = (frame.end - frame.start) / timedelta(minutes=1) / 8
    minutes = next((m for m in TICK_MINUTES if m >= least), 1440 * ceil(least / 1440))
    top, day = frame.floor + 8 + STRIP, ""
    first = ceil(frame.start.timestamp() / 60 / minutes) * minutes
    for minute in range(first, int(frame.end.timestamp() / 60) + 1, minutes):
        at = datetime.fromtimestamp(minute * 60, UTC)
        x = frame.x(at)
        yield f'<path d="M{x} {top}v4" stroke="{MUTED}"/>'
        yield _label(x, top + 17, f"{at:%H:%M}")
        if day != (day := f"{at.day} {at:%b}"):
            yield _label(x, top + 32, day)


def _legend(periods: list[Period], report: Report) -> Iterator[str]:
    bases = {period.basis for period in periods}
    seen = [period for period in periods if period.basis is not Basis.NOT_OBSERVED]
    strokes = {name.title(): LINES[name] for name in _drawn(periods)}
    if Basis.RECONSTRUCTED in bases:
        strokes["Reconstructed"] = f'stroke="{MUTED}" stroke-width="2" {DASHED}'
    short = any((_wanted(p, report) or 0) > (p.counts.obtained or 0) for p in periods)
    for label, colour, present in (
        ("Shortfall", SHORTFALL, short),
        ("Error", ERROR, any(period.in_trouble for period in seen)),
        ("No error", CLEAR, not all(period.in_trouble for period in seen)),
        ("Not observed", BLIND, Basis.NOT_OBSERVED in bases),
    ):
        if present:
            strokes[label] = f'stroke="{colour}" stroke-width="12"'
    x = 2.0
    for label, stroke in strokes.items():
        yield f'<path d="M{x} 12h16" {stroke}/>{_label(x + 21, 16, label, "start")}'
        x += 38 + 6 * len(label)
    if _changes(periods, report):
        yield _mark(x + 8, 12) + _label(x + 21, 16, "Change", "start")
