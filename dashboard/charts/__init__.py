"""Plotly figures, as plain dicts. The colours work on both themes; chart.js does the rest."""

from dashboard.charts.ledger import ledger_chart
from dashboard.charts.outcomes import outcome_map
from dashboard.charts.sparklines import sparkline
from dashboard.charts.steps import POOL_LINES, RESERVATION_LINES, Line, fleet_chart, step_chart

__all__ = [
    "POOL_LINES",
    "RESERVATION_LINES",
    "Line",
    "fleet_chart",
    "ledger_chart",
    "outcome_map",
    "sparkline",
    "step_chart",
]
