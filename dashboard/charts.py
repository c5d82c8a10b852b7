"""Plotly step charts, as plain dicts. The colours work on both themes; chart.js does the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from textwrap import wrap
from typing import Any

from dashboard.services.fleet.series import Sample, Series

Figure = dict[str, Any]
GRID = "rgba(135,145,160,0.2)"
CLEAR = "rgba(0,0,0,0)"
HATCHED: Figure = {
    "fillcolor": CLEAR,
    "fillpattern": {
        "shape": "/",
        "size": 8,
        "solidity": 0.1,
        "fgcolor": "#8791a0",
        "fgopacity": 0.5,
    },
}
RED, AMBER = "#e5534b", "#d29922"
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
    known = [value for s in series.samples for value in s.values or () if value is not None]
    if not known:
        return None
    top = max(1, *known)
    drawn = sorted(enumerate(lines), key=lambda entry: -entry[1].width)  # thin ones on top
    times = [*(_x(sample.at) for sample in series.samples), _x(series.end)]
    traces = [
        _band(series, "Not observed", lambda sample: sample.values is None) | HATCHED,
        _band(series, "Reconstructed", lambda sample: sample.reconstructed),
        _shortfall(series, shortfall),
        *(_line(series, times, index, line) for index, line in drawn),
        _failures(series),
        _changes(series),
    ]
    return {
        "data": [trace for trace in traces if any(y is not None for y in trace["y"])],
        "layout": _layout(series, top, unit) | {"annotations": _last_values(series, top)},
    }


def _x(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()[:19]


def _periods(series: Series) -> Iterator[tuple[Sample, datetime]]:
    ends = [*(sample.at for sample in series.samples[1:]), series.end]
    return zip(series.samples, ends, strict=True)


def _line(series: Series, times: list[str], index: int, line: Line) -> Figure:
    xs: list[str] = []
    ys: list[int | None] = []
    for sample, x in zip([*series.samples, Sample(series.end, None)], times, strict=True):
        value = sample.values[index] if sample.values else None
        if value is None and ys and ys[-1] is not None:  # carry the last value up to the gap
            xs += [x, x]
            ys += [ys[-1], None]
        elif value is not None:
            xs.append(x)
            ys.append(value)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": escape(line.name),
        "legendrank": index + 1,
        "x": xs,
        "y": ys,
        "line": {"shape": "hv", "color": line.colour, "dash": line.dash, "width": line.width},
    }


def _boxes(name: str, boxes: list[tuple[datetime, datetime, float, float]]) -> Figure:
    merged: list[tuple[datetime, datetime, float, float]] = []
    for left, right, low, high in boxes:
        joins = merged and merged[-1][1:] == (left, low, high)
        merged.append((merged.pop()[0] if joins else left, right, low, high))
    merged = [box for box in merged if box[0] < box[1]]
    edges = [(_x(left), _x(right)) for left, right, _, _ in merged]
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
    boxes = [(s.at, until, 0.0, 1.0) for s, until in _periods(series) if holds(s)]
    return _boxes(name, boxes) | {"yaxis": "y2", "fillcolor": "rgba(135,145,160,0.14)"}


def _shortfall(series: Series, name: str) -> Figure:
    boxes: list[tuple[datetime, datetime, float, float]] = []
    for sample, until in _periods(series):
        wanted, had = (sample.values or (None, None))[:2]
        if wanted is not None and had is not None and had < wanted:
            boxes.append((sample.at, until, had, wanted))
    return _boxes(name, boxes) | {"fillcolor": "rgba(229,83,75,0.2)", "legendrank": 10}


def _failures(series: Series) -> Figure:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "Failed launches",
        "legendrank": 11,
        "x": [_x(at) for at, _ in series.failures],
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
        "x": [_x(at) for at in lines],
        "y": [0.97] * len(lines),
        "yaxis": "y2",
        "customdata": ["<br>".join(text) for text in lines.values()],
        "hovertemplate": "%{customdata}<extra></extra>",
        "cliponaxis": False,
        "marker": {"symbol": "triangle-down", "size": 10, "color": AMBER},
    }


def _last_values(series: Series, top: int) -> list[Figure]:
    shown: list[int] = []
    for value in series.samples[-1].values or ():
        if value is not None and all(abs(value - other) > LABEL_SPACING * top for other in shown):
            shown.append(value)
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "showarrow": False}
    bold = {"font": {"weight": 700}}  # <b> would need a style attribute, which the CSP forbids
    return [beside | bold | {"y": value, "text": f"{value:,}"} for value in shown]


def _layout(series: Series, top: int, unit: str) -> Figure:
    return {
        "margin": {"l": 8, "r": 20 + 8 * len(f"{top:,}"), "t": 8, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "showlegend": True,
        "xaxis": {
            "type": "date",
            "range": [_x(series.start), _x(series.end)],
            "showgrid": False,
            "automargin": True,
            "hoverformat": "%b %-d, %H:%M",
        },
        "yaxis": {
            "title": {"text": escape(unit), "standoff": 6, "font": {"size": 11}},
            "range": [-0.02 * top, 1.1 * top],
            "fixedrange": True,
            "automargin": True,
            "gridcolor": GRID,
            "zerolinecolor": GRID,
            "tickformat": ",d",
            **({"dtick": 1} if top < 6 else {}),
        },
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    }
