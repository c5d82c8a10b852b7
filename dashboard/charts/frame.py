"""What all charts share: a time axis that zooms, and a value axis that does not."""

from __future__ import annotations

from datetime import UTC, datetime
from html import escape
from typing import Any

Figure = dict[str, Any]
GRID = "rgba(135,145,160,0.2)"
CLEAR = "rgba(0,0,0,0)"
RED, AMBER, GREEN = "#e5534b", "#d29922", "#4c9c6a"


def x_of(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()[:19]


def layout(start: datetime, end: datetime) -> Figure:
    return {
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "showlegend": True,
        "xaxis": {
            "type": "date",
            "range": [x_of(start), x_of(end)],
            "showgrid": False,
            "spikethickness": 1,
            "automargin": True,
            "hoverformat": "%b %-d, %H:%M",
        },
    }


def value_axis(unit: str) -> Figure:
    return {
        "title": {"text": escape(unit), "standoff": 6, "font": {"size": 11}},
        "fixedrange": True,
        "automargin": True,
        "ticklabelstandoff": 4,
        "gridcolor": GRID,
        "zerolinecolor": GRID,
    }
