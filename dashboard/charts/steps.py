"""Step charts of requested against obtained, for a pool, a reservation and the fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from html import escape
from textwrap import wrap

from capacity.wording import counted
from dashboard.charts import frame
from dashboard.charts.frame import AMBER, CLEAR, RED, Figure, x_of
from dashboard.services.fleet.samples import Sample, Series, Values, gap_of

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
    return _Chart(series, lines, shortfall, gap_of, lambda values: []).figure(unit)


def fleet_chart(series: Series, unit: str) -> Figure | None:
    """The shortfall is summed by pool, so that one pool's surplus hides no other's."""
    chart = _Chart(series, POOL_LINES[:2], "Shortfall", lambda values: values[2], _left_out)
    return replace(chart, not_rebuilt=("Leaves out pools with no recorded launches",)).figure(unit)


def _left_out(values: Values) -> list[str]:
    pools, scopes = values[3:]
    return [
        *([f"Leaves out {counted(pools, 'pool')} with unknown counts"] if pools else []),
        *([f"Leaves out {counted(scopes, 'account region')} not observed"] if scopes else []),
    ]


@dataclass(frozen=True)
class _Chart:
    series: Series
    lines: Sequence[Line]
    shortfall: str  # its name
    gap: Callable[[Values], int | None]
    left_out: Callable[[Values], list[str]]  # what the values do not count
    not_rebuilt: tuple[str, ...] = ()  # and what reconstructed ones do not

    def figure(self, unit: str) -> Figure | None:
        series, count = self.series, len(self.lines)
        known = [n for s in series.samples for n in (s.values or ())[:count] if n is not None]
        if not known:
            return None
        top = max(1, *known)
        drawn = sorted(enumerate(self.lines), key=lambda entry: -entry[1].width)  # thin ones on top
        times = [*(x_of(sample.at) for sample in series.samples), x_of(series.end)]
        traces = [
            _band(series, "Not observed", lambda sample: sample.values is None) | _hatched("/"),
            _band(series, "Partly observed", self._is_partial) | _hatched("."),
            _band(series, "Reconstructed", lambda sample: sample.reconstructed),
            self._shading(),
            *(_line(series, times, index, line, count) for index, line in drawn),
            _failures(series),
            _changes(series),
        ]
        last = series.samples[-1]
        labels = _last_values((last.values or ())[:count], top, "≥" * self._is_partial(last))
        more = {"annotations": labels, "meta": {"periods": self._periods(times)}}
        return {
            "data": [trace for trace in traces if any(y is not None for y in trace["y"])],
            "layout": _layout(series, top, unit) | more,
        }

    def _is_partial(self, sample: Sample) -> bool:
        return bool(sample.values and self.left_out(sample.values))

    def _missing(self, values: Values | None) -> int:
        return max(0, self.gap(values) or 0) if values else 0

    def _shading(self) -> Figure:
        boxes: list[tuple[datetime, datetime, float, float]] = []
        for sample, until in self.series.periods():
            if sample.values and (missing := self._missing(sample.values)):
                wanted = sample.values[0] or 0
                boxes.append((sample.at, until, wanted - missing, wanted))
        style = {"fillcolor": "rgba(229,83,75,0.2)", "legendrank": 10}
        return _boxes(self.shortfall, boxes) | style

    def _periods(self, times: list[str]) -> list[tuple[str, str, int]]:
        """For hovering: when each sample begins, its text, and its shortfall."""
        text = cache(self._text)
        return [
            (x, text(s.values, s.reconstructed, s.typical), self._missing(s.values))
            for x, s in zip(times, self.series.samples, strict=False)
        ]

    def _text(self, values: Values | None, reconstructed: bool, typical: bool) -> str:
        rows = ["Not observed"]
        if values:
            left_out = [*self.left_out(values), *self.not_rebuilt * reconstructed]
            counts = [(line.name, n) for line, n in zip(self.lines, values, strict=False)]
            counts.append((self.shortfall, self._missing(values) or None))
            least = "at least " if left_out else ""
            rows = [
                f"{name}: {'unknown' if n is None else f'{least}{n:,}'}"
                for index, (name, n) in enumerate(counts)
                if n is not None or index < 2
            ]
            rows += left_out
        rows += ["Reconstructed from past launches"] * reconstructed
        rows += ["Typical for this time; zoom in for each change"] * typical
        return "<br>".join(map(escape, rows))


def _hatched(shape: str) -> Figure:
    pattern = {"shape": shape, "size": 8, "solidity": 0.1, "fgcolor": "#8791a0", "fgopacity": 0.5}
    return {"fillcolor": CLEAR, "fillpattern": pattern}


def _line(series: Series, times: list[str], index: int, line: Line, count: int) -> Figure:
    """The values beyond `count` say what a sum leaves out. A change in those is no rise or fall."""
    xs: list[str] = []
    ys: list[int | None] = []
    left_out: Values = ()
    for sample, x in zip([*series.samples, Sample(series.end, None)], times, strict=True):
        value = sample.values[index] if sample.values else None
        before, left_out = left_out, (sample.values or ())[count:]
        if (value is None or left_out != before) and ys and ys[-1] is not None:
            xs += [x, x]
            ys += [ys[-1], None]  # carry the last value up to the break
        if value is not None and ys[-1:] != [value]:
            xs.append(x)
            ys.append(value)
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


def _boxes(name: str, boxes: list[tuple[datetime, datetime, float, float]]) -> Figure:
    merged: list[tuple[datetime, datetime, float, float]] = []
    for left, right, low, high in boxes:
        joins = merged and merged[-1][1:] == (left, low, high)
        merged.append((merged.pop()[0] if joins else left, right, low, high))
    merged = [box for box in merged if box[0] < box[1]]
    edges = [(x_of(left), x_of(right)) for left, right, _, _ in merged]
    return {
        "type": "scatter",
        "mode": "none",
        "name": escape(name),
        "x": [x for left, right in edges for x in (left, right, right, left, None)],
        "y": [y for _, _, low, high in merged for y in (low, low, high, high, None)],
        "fill": "toself",
        "hoverinfo": "skip",
    }


def _band(series: Series, name: str, holds: Callable[[Sample], bool]) -> Figure:
    boxes = [(s.at, until, 0.0, 1.0) for s, until in series.periods() if holds(s)]
    return _boxes(name, boxes) | {"yaxis": "y2", "fillcolor": "rgba(135,145,160,0.14)"}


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


def _last_values(values: Values, top: int, sign: str) -> list[Figure]:
    shown: list[int] = []
    for value in values:
        if value is not None and all(abs(value - other) > LABEL_SPACING * top for other in shown):
            shown.append(value)
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "showarrow": False}
    bold = {"font": {"weight": 700}}  # <b> would need a style attribute, which the CSP forbids
    return [beside | bold | {"y": value, "text": f"{sign}{value:,}"} for value in shown]


def _layout(series: Series, top: int, unit: str) -> Figure:
    counts = {"range": [-0.02 * top, 1.1 * top], "tickformat": ",d"}
    return frame.layout(series.start, series.end) | {
        "margin": {"l": 8, "r": 24 + 8 * len(f"{top:,}"), "t": 8, "b": 8},
        "hoverdistance": 6,  # pixels; a mark further away is not of this moment
        "yaxis": frame.value_axis(unit) | counts | ({"dtick": 1} if top < 6 else {}),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    }
