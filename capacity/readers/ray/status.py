"""The text that `ray status` prints, with the headings of old and new releases."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from capacity.core.documents import Document, Location
from capacity.core.findings import NotChecked
from capacity.core.ray.state import Bundle, Gang, LaunchFailure, RayStatus
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import number

HEADER = re.compile(r"={4} Autoscaler status: ([^=]*)")
HEADING = re.compile(r"([A-Z][A-Za-z_ ]*):")
DEMANDS = re.compile(r"^[ \t]*(Pending |Total )?Demands:[ \t\r]*$", re.MULTILINE)
NODES = re.compile(r"(\d{1,9}) (\S+)")
STARTING = re.compile(r"(?:\S+: )?(\S+), (?:(\d{1,9}) launching|[\w -]+)")
USAGE = re.compile(r"(\d+(?:\.\d+)?)/(\d+(?:\.\d+)?) (\S+)")
GROUP = re.compile(r"(.*) \((\w+)\): (\d{1,9})\+ pending placement groups?")
BUNDLE = re.compile(r"(\{[^{}]*\}) \* (\d{1,9})")
TASK = re.compile(r"(\{[^{}]*\}): (\d{1,9})\+ pending tasks/actors")
FAILURE = re.compile(r"(\S+): (\S+) \(latest_attempt: (\d\d?):(\d\d):(\d\d)\)(?: - .*)?")
ASKED_FOR = re.compile(r"(\{[^{}]*\}): (\d{1,9})\+? from request_resources\(\)")
AMOUNT = re.compile(r"'([^']+)': (\d{1,20}(?:\.\d+)?)")
LONGEST_QUOTE = 600


def recognises(document: Document) -> bool:
    text = document.data
    return document.format == "text" and bool(HEADER.search(text) or DEMANDS.search(text))


def read(document: Document, snapshot: Snapshot) -> RayStatus:
    """Of several reports in one file, as in the autoscaler's log, the last counts."""
    status, before, section = RayStatus(), RayStatus(), ""
    for line_number, raw in enumerate(document.data.splitlines(), 1):
        line = raw.strip()
        if header := HEADER.search(line):
            before = _with_waits(status, before)
            status, section = RayStatus(header[1].strip()), ""
        elif line.startswith("Node: "):  # --verbose goes on to repeat the usage of each node
            section = "Node"
        elif section != "Node" and (heading := HEADING.fullmatch(line)):
            section = heading[1]
            if section == "Idle":
                status.idle = {}
        elif asked := ASKED_FOR.fullmatch(line):
            for name, value in AMOUNT.findall(asked[1]):
                total = status.asked_for.get(name, 0) + float(value) * int(asked[2])
                status.asked_for[name] = total
        elif section == "Recent failures":
            _read_failure(line, status)
        elif section.endswith("Demands"):
            _read_demand(line, document.at_line(line_number), status, snapshot)
        else:
            _read_supply(line, section, status)
    return _with_waits(status, before)


def _with_waits(status: RayStatus, before: RayStatus) -> RayStatus:
    if status.clock and before.clock and status.clock > before.clock:
        step = status.clock - before.clock
        waits = {gang.key: (gang.seen_for or timedelta()) + step for gang in before.gangs}
        status.gangs = [replace(gang, seen_for=waits.get(gang.key)) for gang in status.gangs]
    return status


def _read_failure(line: str, status: RayStatus) -> None:
    """A NodeTerminated line is no failed launch: Ray prints it for idle nodes too."""
    if found := FAILURE.fullmatch(line):
        seconds, clock = 0, status.clock
        if clock:
            hour, minute, second = map(int, found.groups()[2:])
            seconds = (clock.hour - hour) * 3600 + (clock.minute - minute) * 60
            seconds += clock.second - second
        # The report's own time is taken a moment before its failures are.
        age = timedelta(seconds=0 if -60 < seconds < 0 else seconds % 86400)
        ref = f"{found[1]} {':'.join(found.groups()[2:])}"
        status.failures.append(LaunchFailure(found[1], found[2], age, line[:LONGEST_QUOTE], ref))


def _read_supply(line: str, section: str, status: RayStatus) -> None:
    if section in ("Active", "Healthy", "Idle") and (found := NODES.fullmatch(line)):
        status.nodes[found[2]] = status.nodes.get(found[2], 0) + int(found[1])
        if section == "Idle" and status.idle is not None:
            status.idle[found[2]] = int(found[1])
    elif section == "Pending" and (found := STARTING.fullmatch(line)):
        status.nodes[found[1]] = status.nodes.get(found[1], 0) + int(found[2] or 1)
        status.starting[found[1]] = status.starting.get(found[1], 0) + int(found[2] or 1)
    elif section.endswith("Usage") and (found := USAGE.match(line)):
        reserved = re.search(r"of (\d+(?:\.\d+)?) reserved", line)
        status.used[found[3]] = max(float(found[1]), float(reserved[1]) if reserved else 0)
        status.totals[found[3]] = float(found[2])


def _read_demand(line: str, where: Location, status: RayStatus, snapshot: Snapshot) -> None:
    try:
        if found := GROUP.fullmatch(line):
            if BUNDLE.sub("", found[1]).strip(", "):
                raise ValueError(line)
            pairs = ((ast.literal_eval(text), int(n)) for text, n in BUNDLE.findall(found[1]))
            gang = Gang(tally(pairs), found[2], int(found[3]), quote=line, location=where)
        elif found := TASK.fullmatch(line):  # those "using placement groups" wait for their group
            bundles = tally([(ast.literal_eval(found[1]), 1)])
            gang = Gang(bundles, None, int(found[2]), is_group=False, quote=line, location=where)
        elif "pending placement group" in line:
            raise ValueError(line)
        else:
            return
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        reason = f"{where}: this demand is not in a form that Ray is known to print"
        snapshot.unresolved.append(NotChecked("gang-unfulfillable", reason, location=where))
    else:
        status.gangs.append(gang)


def tally(bundles: Iterable[tuple[Any, int]]) -> tuple[tuple[Bundle, int], ...]:
    """Equal bundles counted together, in a fixed order. Raises ValueError for a malformed one."""
    counts: Counter[Bundle] = Counter()
    for resources, count in bundles:
        if not isinstance(resources, dict) or None in map(number, resources.values()):
            raise ValueError(resources)
        counts[tuple(sorted((str(k), float(v)) for k, v in resources.items() if v))] += count
    return tuple(sorted(counts.items()))
