"""The map of launch outcomes: a row for each instance type and zone, and time across."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from html import escape

from capacity.wording import counted, duration
from dashboard.charts import frame
from dashboard.charts.frame import AMBER, GREEN, RED, Figure, x_of
from dashboard.services.fleet.outcomes import Outcomes, Row

KINDS = {
    "Launched": GREEN,
    "Only into reservations": "#5a8ddf",
    "Some launched, some lacked capacity": AMBER,
    "No capacity": RED,
    "Failed for another reason": "#a371e6",
}
ROW_HEIGHT, FRAME_HEIGHT = 26, 130  # pixels


def outcome_map(rows: Sequence[Row], edges: Sequence[datetime]) -> Figure | None:
    """A bar for each cell, so that the legend names the colours and can hide them."""
    if not rows:
        return None
    length = edges[1] - edges[0]
    middles = [x_of(edge + length / 2) for edge in edges]
    starts = [x_of(edge) for edge in edges]
    traces: dict[str, Figure] = {
        name: {"type": "bar", "name": name, "x": [], "y": [], "base": [], "customdata": []}
        | {"width": 900 * length.total_seconds(), "marker": {"color": colour, "line": {"width": 0}}}
        | {"hovertemplate": "%{customdata[1]}<extra></extra>"}
        for name, colour in KINDS.items()
    }
    for position, row in enumerate(rows):
        for column, cell in enumerate(row.cells):
            if cell:
                trace = traces[_kind(cell)]
                trace["x"].append(middles[column])
                trace["y"].append(0.8)
                trace["base"].append(position - 0.4)
                text = f"{escape(label(row))}<br>{duration(length)} from {{time}}<br>{_text(cell)}"
                trace["customdata"].append([starts[column], text])
    axis = {"tickvals": list(range(len(rows))), "ticktext": [escape(label(row)) for row in rows]}
    axis |= {"range": [len(rows) - 0.5, -0.5]}
    return {
        "data": [trace for trace in traces.values() if trace["x"]],
        "layout": frame.layout(edges[0], edges[-1])
        | {
            "yaxis": frame.value_axis("") | axis | {"zeroline": False},
            "barmode": "overlay",
            "hovermode": "closest",
            "height": FRAME_HEIGHT + ROW_HEIGHT * len(rows),
            "meta": {"timed": True},
        },
    }


def label(row: Row) -> str:
    return f"{row.instance_type or 'Type not named'} · {row.zone}"


def _kind(cell: Outcomes) -> str:
    launched, reserved, mixed, no_capacity, other = KINDS
    if cell.no_capacity:
        return mixed if cell.launched else no_capacity
    if cell.other_failures:
        return other
    return reserved if cell.reserved == cell.launched else launched


def _text(cell: Outcomes) -> str:
    lines = [f"{counted(cell.launched, 'instance')} launched"]
    if cell.reserved:
        lines[0] += f", {cell.reserved} into reservations"
    if cell.no_capacity:
        lines.append(f"{counted(cell.no_capacity, 'attempt')} failed for lack of capacity")
    if cell.other_failures:
        lines.append(f"{counted(cell.other_failures, 'attempt')} failed for another reason")
    return "<br>".join(lines)
