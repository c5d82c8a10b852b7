"""The timeline as CSV. Its columns are public: add at the end, and never rename or drop one."""

from __future__ import annotations

import csv
import io
from dataclasses import asdict

from capacity.reports.diagnosis.as_json import Json, time_json
from capacity.reports.diagnosis.wording import printable
from capacity.reports.incident import timeline, wording
from capacity.reports.incident.record import Event, Period, Report
from capacity.reports.spreadsheets import inert

COLUMNS = (
    *("time", "until", "kind", "requested", "obtained", "reserved", "ready"),
    *("nodes_missing", "usd_per_hour", "rule", "author", "text"),
)


def render(report: Report) -> str:
    rows = [*map(_period, report.periods), *map(_event, timeline.events(report))]
    out = io.StringIO()
    writer = csv.DictWriter(out, COLUMNS)
    writer.writeheader()
    writer.writerows(sorted(rows, key=lambda row: row["time"]))
    return out.getvalue()


def _period(period: Period) -> Json:
    return {
        "time": time_json(period.start),
        "until": time_json(period.end),
        "kind": period.basis,
        **asdict(period.counts),
        "nodes_missing": period.nodes_missing,
        "usd_per_hour": period.usd_per_hour,
    }


def _event(event: Event) -> Json:
    return {
        "time": time_json(event.at),
        "kind": event.kind,
        **asdict(event.counts),
        "rule": event.rule,
        "author": _text(event.author),
        "text": _text(event.text),
    }


def _text(text: str) -> str:
    return inert(printable(wording.lines(text)))
