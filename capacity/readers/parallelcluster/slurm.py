"""What `sinfo`, `sinfo -R` and `scontrol show nodes` print."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from capacity.core.parallelcluster import SlurmNodes, SlurmReport
from capacity.readers.parallelcluster.node_names import NODES, nodes_in
from capacity.times import parse_time

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?"
_HEADER = re.compile(
    r"^[ \t]*(?:REASON|PARTITION|NODELIST)\b.*\b(?:NODELIST|STATE)\b", re.MULTILINE
)
_SIGNS = re.compile(r"^[ \t]*(?:NodeName=\S+-(?:st|dy)-|(?:Reason=)?\(Code:)", re.MULTILINE)
# `sinfo -lR` puts the user's id after the name, and a state after the time.
_REASON_ROW = re.compile(rf"(.{{1,300}}?)\s+\S+\s+({_TIME})\s.*")
_REASON = re.compile(rf"\bReason=(.{{0,300}}?)\s*(?:\[[^\s@]+@({_TIME})\]|$)", re.MULTILINE)
_STATE = re.compile(r"\bState=(\S+)")
_PARTITION = re.compile(r"([\w-]+)\*?\s+(up|inact)\w*\s")
_STOPPED_REASONS = ("inactive partition", "stopping cluster")


def recognises(text: str) -> bool:
    return bool((_HEADER.search(text) or _SIGNS.search(text)) and NODES.search(text))


def read(text: str, report: SlurmReport) -> None:
    """Several commands' output may stand in one file."""
    table, *records = re.split(r"^[ \t]*(?=NodeName=)", text, flags=re.MULTILINE)
    rows = table.splitlines()
    for record in records:
        fields, *after = re.split(r"\n(?![ \t]*\w+=)", record, maxsplit=1)
        report.nodes += _of_record(fields)
        rows += "".join(after).splitlines()
    for row in map(str.strip, rows):
        if found := _PARTITION.match(row):
            (report.active_queues if found[2] == "up" else report.inactive_queues).add(found[1])
        report.nodes += _of_row(row)
    stopped = (nodes for nodes in report.nodes if nodes.down and nodes.reason in _STOPPED_REASONS)
    report.inactive_queues |= {nodes.resource.split("/")[0] for nodes in stopped}
    report.inactive_queues -= report.active_queues


def _of_record(record: str) -> list[SlurmNodes]:
    state, reason = _STATE.search(record), _REASON.search(record)
    if state and "MAINT" in state[1]:  # held back, as for a Capacity Block that has not begun
        return []
    # A node keeps its reason after it is back in service.
    down = bool(state and re.search("DOWN|DRAIN|FAIL", re.sub(r"POWER\w*_DOWN", "", state[1])))
    text, since = (reason[1], _time(reason[2])) if reason else ("", None)
    named = nodes_in(record.split(maxsplit=1)[0])
    return [replace(nodes, down=down, reason=text, since=since) for nodes in named]


def _of_row(row: str) -> list[SlurmNodes]:
    named = nodes_in(row)
    if found := _REASON_ROW.fullmatch(row):
        reason, since = found[1], _time(found[2])
    elif "(Code:" in row:  # a format of the user's own, such as -o "%E %N"
        reason, since = NODES.sub("", row[row.index("(Code:") :]).strip(" ,")[:300], None
    else:
        return [] if " maint" in row else named
    return [replace(nodes, down=True, reason=reason, since=since) for nodes in named]


def _time(text: str | None) -> datetime | None:
    with suppress(ValueError):
        return parse_time(text)
    return None
