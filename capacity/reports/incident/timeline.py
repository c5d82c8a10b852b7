"""What happened, in order: the recorded events, and those that the evidence dates."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core.attempts import LaunchAttempt
from capacity.reports.diagnosis.wording import change_line
from capacity.reports.incident.record import CHANGED, Event, Report

LAUNCH_FAILED = "launch-failed"


def events(report: Report) -> list[Event]:
    return sorted([*_from_evidence(report), *report.events], key=lambda event: event.at)


def _from_evidence(report: Report) -> Iterator[Event]:
    if change := report.cause.template_change:
        yield Event(change.at, "template-changed", change_line(change))
    if all(report.start < event.at for event in report.events if event.kind != CHANGED):
        yield Event(report.start, "began", "The earliest sign of the trouble in the evidence.")
    for launch in reversed(report.failed_launches):
        yield Event(launch.at or report.start, LAUNCH_FAILED, f"{launch.text} ({named(launch)})")


def named(launch: LaunchAttempt) -> str:
    return f"{launch.source.removeprefix('scaling ')} {launch.ref}"
