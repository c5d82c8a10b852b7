"""PDF through typst. The report goes in as JSON, so none of its text is read as markup."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import cache
from importlib.resources import files

import typst

from capacity.reports.incident import chart
from capacity.reports.incident.outline import blocks
from capacity.reports.incident.record import Report


def render(report: Report) -> bytes:
    inputs = {
        "blocks": json.dumps([asdict(block) for block in blocks(report)]),
        "chart": chart.svg(report),
    }
    template = files(__package__).joinpath("report.typ").read_bytes()
    return typst.compile(template, font_paths=_fonts(), sys_inputs=inputs)


@cache
def _fonts() -> typst.Fonts:
    """Scanning the system's fonts takes longer than setting a report."""
    return typst.Fonts()
