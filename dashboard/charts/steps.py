"""Step charts of requested against obtained, for a pool, a reservation and the fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from html import escape
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

from capacity.wording import counted
from dashboard.charts import frame
from dashboard.charts.frame import AMBER, CLEAR, RED, Figure, x_of
from dashboard.services.fleet.samples import Series, Values, gap_of

HOVER_WIDTH = 50  # characters
LABEL_SPACING = 0.055  # of the axis; labels that are closer would overlap


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    dash: str = "solid"
    width: float = 2


POOL_LINES = (
    Line("Requested", "#7d8794", "dash"),
    Line("Obtained", "#3b76e0", width=2.5),
    Line("Reserved", "rgba(163,113,230,0.35)", width=8),
    Line("Ready", "#2fa866", "dot"),
)
RESERVATION_LINES = (Line("Reserved", "#a371e6", "dash"), Line("Used", "#3b76e0", width=2.5))


def step_chart(
    series: Series, lines: Sequence[Line], unit: str, shortfall: str = "Shortfall"
) -> Figure | None:
    """One line for each of the series' values, shaded between the first two. None if no data."""
    return _Chart(series, lines, shortfall).figure(unit)


def fleet_chart(series: Series, unit: str) -> Figure | None:
    return _FleetChart(series, POOL_LINES[:2], "Shortfall").figure(unit)


class _Reading(NamedTuple):
    """What one sample says. Many samples say the same."""

    counts: tuple[int | None, ...]  # one for each line
    at_least: tuple[bool, ...]  # for each count
    missing: int
    left_out: tuple[str, ...]  # what a sum does not count
    text: str


@dataclass(frozen=True)
class _Chart:
    series: Series
    lines: Sequence[Line]
    shortfall: str  # its name

    def gap(self, values: Values) -> int | None:
        return gap_of(values)

    def may_want_more(self, values: Values) -> bool:
        return self.series.open_ended and (gap_of(values) or 0) > 0

    def left_out(self, values: Values, reconstructed: bool) -> tuple[str, ...]:
        return ()

    def figure(self, unit: str) -> Figure | None:
        series, read = self.series, cache(self._read)
        readings = [read(*sample[1:]) for sample in series.samples]
        known = [n for reading in set(readings) for n in reading.counts if n is not None]
        if not known:
            return None
        top = max(1, *known)
        drawn = sorted(enumerate(self.lines), key=lambda entry: -entry[1].width)  # thin ones on top
        times = [*(x_of(sample.at) for sample in series.samples), x_of(series.end)]
        both = list(zip(series.samples, readings, strict=True))
        partial = (
            bool(s.values and (None in r.counts[:2] or self.left_out(s.values, False)))
            for s, r in both
        )
        traces = [
            _band("Not observed", times, (s.values is None for s, _ in both)) | _hatched("/"),
            _band("Partly observed", times, partial) | _hatched("."),
            _band("Reconstructed", times, (s.reconstructed for s, _ in both)),
            _shading(self.shortfall, times, readings),
            *(_line(line, index, times, readings) for index, line in drawn),
            _failures(series),
            _changes(series),
        ]
        # For hovering: when each sample begins, its text, and its shortfall.
        periods = [(x, r.text, r.missing) for x, r in zip(times, readings, strict=False)]
        more = {"annotations": _last_values(readings[-1], top), "meta": {"periods": periods}}
        return {
            "data": [trace for trace in traces if any(y is not None for y in trace["y"])],
            "layout": _layout(series, top, unit) | more,
        }

    def _read(self, values: Values | None, reconstructed: bool, typical: bool) -> _Reading:
        count = len(self.lines)
        notes = ["Reconstructed from past launches"] * reconstructed
        notes += ["Typical for this time; zoom in for each change"] * typical
        if not values:
            text = "<br>".join(["Not observed", *notes])
            return _Reading((None,) * count, (False,) * count, 0, (), text)
        missing, left_out = max(0, self.gap(values) or 0), self.left_out(values, reconstructed)
        at_least = (bool(left_out) or self.may_want_more(values), *[bool(left_out)] * (count - 1))
        named = [*zip([line.name for line in self.lines], values, at_least, strict=False)]
        named.append((self.shortfall, missing or None, at_least[0]))
        rows = [
            f"{name}: {'unknown' if n is None else 'at least ' * least + format(n, ',')}"
            for index, (name, n, least) in enumerate(named)
            if n is not None or index < 2
        ]
        text = "<br>".join(map(escape, [*rows, *left_out, *notes]))
        return _Reading(values[:count], at_least, missing, left_out, text)


class _FleetChart(_Chart):
    """The values are those of `fleet.sums`."""

    def gap(self, values: Values) -> int | None:
        """Summed by pool, so that one pool's surplus hides no other's shortfall."""
        return values[2]

    def may_want_more(self, values: Values) -> bool:
        return bool(values[3])

    def left_out(self, values: Values, reconstructed: bool) -> tuple[str, ...]:
        pools, scopes = values[4:]
        return (
            *([f"Leaves out {counted(pools, 'pool')} with unknown counts"] if pools else []),
            *([f"Leaves out {counted(scopes, 'account region')} not observed"] if scopes else []),
            *["Leaves out pools with no recorded launches"] * reconstructed,
        )


def _hatched(shape: str) -> Figure:
    pattern = {"shape": shape, "size": 8, "solidity": 0.1, "fgcolor": "#8791a0", "fgopacity": 0.5}
    return {"fillcolor": CLEAR, "fillpattern": pattern}


def _line(line: Line, index: int, times: list[str], readings: list[_Reading]) -> Figure:
    """It breaks where a sum begins to leave out something else, which is no rise or fall."""
    xs: list[str] = []
    ys: list[int | None] = []
    held: tuple[int | None, tuple[str, ...]] = (None, ())
    points = [*((r.counts[index], r.left_out) for r in readings), held]
    for x, point in zip(times, points, strict=True):
        if point == held:
            continue
        if held[0] is not None and (point[0] is None or point[1] != held[1]):
            xs += [x, x]
            ys += [held[0], None]  # carry the last value up to the break
        if point[0] is not None:
            xs.append(x)
            ys.append(point[0])
        held = point
    return {
        "type": "scatter",
        "mode": "lines",
        "name": escape(line.name),
        "legendrank": index + 1,
        "x": xs,
        "y": ys,
        "hoverinfo": "skip",
        "line": {"shape": "hv", "color": line.colour, "dash": line.dash, "width": line.width},
    }


def _boxes(name: str, times: list[str], heights: Iterable[tuple[float, float] | None]) -> Figure:
    """`heights` has the bottom and the top of each sample's box, if it has one."""
    xs: list[str | None] = []
    ys: list[float | None] = []
    first = 0
    for height, run in groupby(heights):
        last = first + len(list(run))
        if height and (left := times[first]) < (right := times[last]):
            xs += (left, right, right, left, None)
            ys += (height[0], height[0], height[1], height[1], None)
        first = last
    return {
        "type": "scatter",
        "mode": "none",
        "name": escape(name),
        "x": xs,
        "y": ys,
        "fill": "toself",
        "hoverinfo": "skip",
    }


def _shading(name: str, times: list[str], readings: list[_Reading]) -> Figure:
    tops = ((reading.counts[0] or 0, reading.missing) for reading in readings)
    heights = ((top - missing, top) if missing else None for top, missing in tops)
    return _boxes(name, times, heights) | {"fillcolor": "rgba(229,83,75,0.3)", "legendrank": 10}


def _band(name: str, times: list[str], holds: Iterable[bool]) -> Figure:
    boxes = _boxes(name, times, ((0, 1) if shown else None for shown in holds))
    return boxes | {"yaxis": "y2", "fillcolor": "rgba(135,145,160,0.14)"}


def _failures(series: Series) -> Figure:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "Failed launches",
        "legendrank": 11,
        "x": [x_of(at) for at, _ in series.failures],
        "y": [0.04] * len(series.failures),
        "yaxis": "y2",
        "customdata": [count for _, count in series.failures],
        "hovertemplate": "%{customdata}",
        "cliponaxis": False,
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": RED, "width": 1.5}},
    }


def _changes(series: Series) -> Figure:
    """A mark at the top for each time at which settings changed."""
    lines: dict[datetime, list[str]] = defaultdict(list)
    for at, text in series.changes:
        lines[at] += map(escape, wrap(text, HOVER_WIDTH))
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "Changes",
        "legendrank": 12,
        "x": [x_of(at) for at in lines],
        "y": [0.97] * len(lines),
        "yaxis": "y2",
        "customdata": ["<br>".join(text) for text in lines.values()],
        "hovertemplate": "%{customdata}<extra></extra>",
        "cliponaxis": False,
        "marker": {"symbol": "triangle-down", "size": 10, "color": AMBER},
    }


def _last_values(reading: _Reading, top: int) -> list[Figure]:
    shown: dict[int, str] = {}
    for value, at_least in zip(reading.counts, reading.at_least, strict=True):
        if value is not None and all(abs(value - other) > LABEL_SPACING * top for other in shown):
            shown[value] = f"{'≥' * at_least}{value:,}"
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "showarrow": False}
    bold = {"font": {"weight": 700}}  # <b> would need a style attribute, which the CSP forbids
    return [beside | bold | {"y": value, "text": text} for value, text in shown.items()]


def _layout(series: Series, top: int, unit: str) -> Figure:
    counts = {"range": [-0.02 * top, 1.1 * top], "tickformat": ",d"}
    return frame.layout(series.start, series.end) | {
        "margin": {"l": 8, "r": 24 + 8 * len(f"{top:,}"), "t": 8, "b": 8},
        "hoverdistance": 6,  # pixels; a mark further away is not of this moment
        "yaxis": frame.value_axis(unit) | counts | ({"dtick": 1} if top < 6 else {}),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    }
