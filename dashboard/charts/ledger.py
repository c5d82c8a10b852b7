"""The ledger's parts over time, as stacked bars."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from itertools import pairwise

from capacity.analysis.ledger import Part
from dashboard.charts import frame
from dashboard.charts.frame import AMBER, GREEN, RED, Figure, x_of
from dashboard.services.reservations.ledger import Bars

COLOURS = dict(zip(Part, (GREEN, RED, AMBER, "#5a8ddf", "#8791a0"), strict=True))
HOVER_FORMATS = {"hour": "%b %-d, hour from %H:00", "day": "%b %-d, %Y", "month": "%B %Y"}
BAR_WIDTH = 0.88  # of its period
UNFINISHED_OPACITY = 0.55  # or a period that has just begun would look like a fall


def ledger_chart(
    bars: Bars, unit: str, now: datetime, *, dollars: bool, unpriced: Collection[Part] = ()
) -> Figure | None:
    """`unpriced` are the parts whose dollars leave out some hours."""
    periods = list(pairwise(bars.edges))
    sign = "$" if dollars else ""
    shared = {
        "type": "bar",
        "x": [x_of(start + (end - start) / 2) for start, end in periods],
        "width": [BAR_WIDTH * 1000 * (end - start).total_seconds() for start, end in periods],
    }

    def hover(part: Part) -> list[str]:
        """Unobserved hours may belong to any other part."""
        return [
            "at least " * bool(part in unpriced or (unobserved and part is not Part.UNOBSERVED))
            + f"%{{y:{sign},.2f}}"
            + " so far" * (end > now)
            for (_, end), unobserved in zip(periods, bars.parts[Part.UNOBSERVED], strict=True)
        ]

    opacity = [UNFINISHED_OPACITY if end > now else 1 for _, end in periods]
    traces = [
        shared
        | {
            "name": part.label,
            "hovertemplate": hover(part),
            "y": [amount or None for amount in amounts],
            "marker": {"color": COLOURS[part], "opacity": opacity, "line": {"width": 0}},
        }
        for part, amounts in bars.parts.items()
        if any(amounts)
    ]
    if not traces:
        return None
    layout = frame.layout(bars.edges[0], bars.edges[-1])
    layout["xaxis"]["hoverformat"] = HOVER_FORMATS[bars.period]
    if bars.period == "month":
        ticks = shared["x"][:: 1 + len(periods) // 12]
        layout["xaxis"] |= {"tickvals": ticks, "tickformat": "%b %Y"}
    layout["legend"]["traceorder"] = "normal"
    axis = frame.value_axis(f"{unit} per {bars.period}") | {"tickprefix": sign, "tickformat": ",~f"}
    more = {"barmode": "stack", "yaxis": axis, "meta": {"calendar": True}}
    return {"data": traces, "layout": layout | more}
