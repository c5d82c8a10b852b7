"""The report as a list of plain blocks, which Markdown, HTML and PDF each set in their own way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from capacity.core.findings import Evidence, Finding, Fix
from capacity.reports import fixes
from capacity.reports.diagnosis import wording as finding_words
from capacity.reports.incident import timeline, wording
from capacity.reports.incident.record import Basis, Event, Period, Report
from capacity.wording import duration, money, utc, without_backticks

PERIODS_SHOWN = 24
Row = tuple[str, ...]
Kind = Literal[
    "title",  # `text`, with `note` above it
    "heading",
    "paragraph",  # `text`, after `note` in bold
    "aside",
    "facts",  # rows of label and value
    "figures",  # rows of label, value and remark
    "chart",  # `text` describes it
    "bullets",  # rows of one cell
    "quote",  # `text`, with `note` below it
    "code",  # `note` is its language
    "table",  # the first row is the header
]


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str = ""
    note: str = ""
    rows: tuple[Row, ...] = ()
    widths: tuple[int, ...] = ()  # of a table's columns, in percent
    marked: tuple[int, ...] = ()  # the rows of a table that matter most


def blocks(report: Report) -> list[Block]:
    sections = (_head, _summary, _impact, _cause, _fix, _timeline, _observation, _alternatives)
    return [_printable(block) for section in sections for block in section(report)]


def _printable(block: Block) -> Block:
    def plain(text: str) -> str:
        is_prose = block.kind in ("paragraph", "aside", "bullets")
        return wording.lines(without_backticks(text) if is_prose else text)

    rows = tuple(tuple(map(plain, row)) for row in block.rows)
    return replace(block, text=plain(block.text), note=plain(block.note), rows=rows)


def _table(columns: dict[str, int], rows: Iterable[Row]) -> Block:
    return Block("table", rows=(tuple(columns), *rows), widths=tuple(columns.values()))


def _head(report: Report) -> Iterator[Block]:
    title = f"{finding_words.printable(report.subject)}: {report.title(report.cause.rule)}"
    yield Block("title", title, f"Incident report {report.id}")
    facts = {
        "Status": wording.status(report),
        "Account": _account(report),
        "Region": report.region,
        "Instance type": ", ".join(report.instance_types),
        "Reservation": report.reservation.id if report.reservation else "",
        "Report made": utc(report.generated_at),
    }
    yield Block("facts", rows=tuple((label, value) for label, value in facts.items() if value))
    if report.demo:
        yield Block("aside", "This incident is from nodegap's demo. Its data is made up.")
    if report.redacted:
        yield Block("aside", "Redacted: account ids, resource ids and names are stand-ins.")


def _summary(report: Report) -> Iterator[Block]:
    cause = report.cause
    yield Block("heading", "Summary")
    yield Block("paragraph", wording.summary(report))
    yield Block("paragraph", wording.sentence(cause.summary), f"Cause ({cause.confidence}):")
    if not report.ending:
        yield Block("paragraph", _advice(cause.fix), "Next step:")


def _impact(report: Report) -> Iterator[Block]:
    yield Block("heading", "Impact")
    yield Block("figures", rows=tuple(_figures(report)))
    yield Block("paragraph", wording.cost_basis(report))
    yield Block("chart", wording.summary(report))


def _figures(report: Report) -> Iterator[Row]:
    totals, blind = report.totals, report.spans(Basis.NOT_OBSERVED)
    state = "" if report.ending else "when last seen" if report.unseen_since else "so far"
    yield "Duration", duration(report.known_until - report.start), state
    basis = "includes reconstructed time" if report.spans(Basis.RECONSTRUCTED) else ""
    for label, value in (("Node-hours", totals.node_hours), ("GPU-hours", totals.gpu_hours)):
        if value is not None:
            yield f"{label} missing", wording.hours(value), "at least" if blind else basis
    remarks = []
    if totals.usd is not None and not totals.usd_complete:
        remarks.append("at least")
    if totals.usd is not None and report.rate and report.rate.estimate:
        remarks.append("estimate")
    if (totals.usd is None or wording.rate_says_more(report)) and report.cause.usd_per_hour:
        remarks.append(f"{money(report.cause.usd_per_hour)} an hour when last seen")
    yield wording.cost_name(report), money(totals.usd), ", ".join(remarks)


def _is_during(period: Period, report: Report) -> bool:
    if period.start == period.end:
        return period.in_trouble
    return period.start < report.end and period.end > report.start


def _period_row(period: Period, report: Report) -> Row:
    start, end = max(period.start, report.start), min(period.end, report.end)
    return (
        wording.clock(start),
        duration(end - start) if start < end else "one poll",
        wording.obtained(period.counts) or "unknown",
        wording.number(period.nodes_missing),
        money(period.usd_per_hour) if period.usd_per_hour != 0 else "none",
        period.basis.replace("-", " "),
    )


def _cause(report: Report) -> Iterator[Block]:
    cause = report.cause
    yield Block("heading", "Cause and evidence")
    yield Block(
        "paragraph",
        f"This is {cause.confidence}: {wording.CONFIDENCE[cause.confidence]}. "
        f"The evidence is from {utc(report.evidence_at)} (rule {cause.rule}).",
        f"{report.title(cause.rule)}.",
    )
    yield from _evidence(cause)
    if comparison := cause.comparison:
        rows = comparison.attributes
        table = _table(
            {"Attribute": 24, "Launch": 35, "Reservation": 29, "Verdict": 12},
            ((row.name, row.wanted, row.reserved, row.verdict) for row in rows),
        )
        obstacles = (n for n, row in enumerate(rows, 1) if row.verdict in ("mismatch", "risk"))
        yield replace(table, marked=tuple(obstacles))
    for other in report.other_findings:
        yield Block("paragraph", wording.sentence(other.summary), f"Also found ({other.severity}):")


def _evidence(cause: Finding) -> Iterator[Block]:
    facts = [_fact(item) for item in cause.evidence if not item.quoted]
    if cause.template_change:
        facts.append(finding_words.change_line(cause.template_change))
    if facts:
        yield Block("bullets", rows=tuple((fact,) for fact in facts))
    for item in cause.evidence:
        if item.quoted:
            details = [
                f"seen {item.count:,} times" if item.count > 1 else "",
                f"latest at {utc(item.at)}" if item.at else "",
                item.ref,
            ]
            yield Block("quote", item.text, ", ".join(["Exact words", *filter(None, details)]))


def _fact(item: Evidence) -> str:
    """A folder on the server means nothing to a reader."""
    where = item.location and replace(item.location, file=PurePath(item.location.file).name)
    return wording.sentence(finding_words.evidence_line(replace(item, location=where)))


def _advice(fix: Fix) -> str:
    warning = f" {fixes.REPLACES_NODES}" if fix.replaces_nodes else ""
    return wording.sentence(fix.summary) + warning


def _fix(report: Report) -> Iterator[Block]:
    fix = report.cause.fix
    yield Block("heading", "Recommended fix")
    yield Block("paragraph", wording.sentence(fix.summary))
    yield from (Block("paragraph", note) for note in fixes.notes(fix))
    if fix.snippet:
        yield Block("code", fix.snippet, fix.language)


def _timeline(report: Report) -> Iterator[Block]:
    """Retries would drown the rest, so one row stands for all failed launches."""
    events = [event for event in timeline.events(report) if event.kind != timeline.LAUNCH_FAILED]
    if launches := report.failed_launches:
        text = f"A launch failed: {timeline.named(launches[0])}."
        if len(launches) > 1:
            last = utc(launches[0].at)
            text = f"{len(launches)} failed launches are on record, from this one to {last}."
        events.append(Event(launches[-1].at or report.start, timeline.LAUNCH_FAILED, text))
    events.sort(key=lambda event: event.at)
    yield Block("heading", "Timeline")
    yield _table({"Time (UTC)": 24, "Event": 17, "Detail": 59}, map(_event_row, events))


def _event_row(event: Event) -> Row:
    counts = wording.obtained(event.counts)
    detail = f"{wording.sentence(event.text)} Obtained: {counts}." if counts else event.text
    if not event.author:  # a person's words stay exact
        detail = without_backticks(detail)
    else:
        detail = f"{event.author}: {detail}" if detail else f"By {event.author}."
    return wording.clock(event.at), event.kind.replace("-", " ").capitalize(), detail


def _observation(report: Report) -> Iterator[Block]:
    yield Block("heading", "What was observed")
    yield from (Block("paragraph", note) for note in wording.observation(report))
    periods = [p for p in report.periods if _is_during(p, report)]
    if any(period.counts.obtained is not None or period.usd_per_hour for period in periods):
        columns = {"From (UTC)": 24, "For": 14, "Obtained": 15, "Nodes missing": 16}
        columns |= {"Cost an hour": 15, "Basis": 16}
        yield _table(columns, (_period_row(p, report) for p in periods[:PERIODS_SHOWN]))
        if (more := len(periods) - PERIODS_SHOWN) > 0:
            yield Block("aside", f"The totals include {more:,} later periods, listed in the CSV.")


def _alternatives(report: Report) -> Iterator[Block]:
    yield Block("heading", "Not checked")
    titles: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in report.not_checked:
        titles[entry.reason][report.title(entry.rule)] = None
    rows = [("; ".join(names), without_backticks(reason)) for reason, names in titles.items()]
    none = Block("paragraph", "Every check had the data that it needs.")
    yield _table({"Possible cause": 42, "Why it was not checked": 58}, rows) if rows else none

    yield Block("heading", "Ruled out")
    rows = [(report.title(e.rule), without_backticks(e.reason)) for e in report.ruled_out]
    none = Block("paragraph", "No other cause was ruled out.")
    yield _table({"Possible cause": 42, "Why not": 58}, rows) if rows else none


def _account(report: Report) -> str:
    if not report.account or report.account in report.source:
        return report.source
    return f"{report.account} ({report.source})"
