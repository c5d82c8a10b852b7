"""The text that `ray status` prints, with the headings of old and new releases."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from capacity.core.documents import Document, Location
from capacity.core.findings import NotChecked
from capacity.core.ray.state import Bundle, Gang, RayStatus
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


def recognises(document: Document) -> bool:
    text = document.data
    return document.format == "text" and bool(HEADER.search(text) or DEMANDS.search(text))


def read(document: Document, snapshot: Snapshot) -> RayStatus:
    """Of several reports in one file, as in the autoscaler's log, the last counts."""
    status, section = RayStatus(), ""
    for line_number, raw in enumerate(document.data.splitlines(), 1):
        line = raw.strip()
        if header := HEADER.search(line):
            status, section = RayStatus(header[1].strip()), ""
        elif line.startswith("Node: "):  # --verbose goes on to repeat the usage of each node
            section = "Node"
        elif section != "Node" and (heading := HEADING.fullmatch(line)):
            section = heading[1]
            if section == "Idle":
                status.idle = {}
        elif section.endswith("Demands"):
            _read_demand(line, document.at_line(line_number), status, snapshot)
        else:
            _read_supply(line, section, status)
    return status


def _read_supply(line: str, section: str, status: RayStatus) -> None:
    if section in ("Active", "Healthy", "Idle") and (found := NODES.fullmatch(line)):
        status.nodes[found[2]] = status.nodes.get(found[2], 0) + int(found[1])
        if section == "Idle" and status.idle is not None:
            status.idle[found[2]] = int(found[1])
    elif section == "Pending" and (found := STARTING.fullmatch(line)):
        status.nodes[found[1]] = status.nodes.get(found[1], 0) + int(found[2] or 1)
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
