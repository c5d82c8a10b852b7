"""The head node's slurm_resume and clustermgtd logs, as text and as JSON events."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from capacity.analysis.launch_errors import without_encoded_message
from capacity.core.attempts import (
    AttemptSource,
    LaunchAttempt,
    Outcome,
    Termination,
    TerminationReason,
)
from capacity.core.parallelcluster import PROTECTED, SlurmNodes, SlurmReport
from capacity.readers.literal_values import items, mapping, whole
from capacity.readers.parallelcluster.node_names import nodes_in
from capacity.times import parse_time

LOG = AttemptSource("ParallelCluster log")
LONGEST_MESSAGE = 600
FAILURE_EVENT = "node-launch-failure-count"

# Releases differ in whether the process id follows the time.
_LINE = re.compile(
    r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d),\d{3} - (?:(\d+) - )?\[slurm_plugin[\w.:]*\] - \w+ - (.*)"
)
_LAUNCHING = re.compile(
    r"Launching (?:[\w-]+ )?instances for (?:the following )?(?:[Ss]lurm )?nodes"
)
_CALL_ERROR = re.compile(
    r"(?:Error in|Failed) (?:CreateFleet|RunInstances) request \(([\w-]*)\): ([\w.]+) - (.*)"
)
_EXCEPTION = re.compile(
    r"Encountered exception when launching instances for nodes ([^:]*): "
    r"An error occurred \(([\w.]+)\) when calling the \w+ operation[^:]*: (.*)"
)
_CAME = re.compile(r"Launched the following instances \(x(\d{1,5})\)")
_SUCCESS = re.compile(r"Successful(?:ly)? launched (?:and assigned \w+ instances for )?nodes")
_SET_DOWN = re.compile(r"Setting following failed nodes into DOWN state (.*) with reason: (.*)")
_GAVE_UP = re.compile(r"Failed to launch following nodes|exception when launching instances for")
_DISABLED = re.compile(r"compute resources are in down state due to insufficient capacity: (.*)")
# In {'queue': {'resource': ComputeResourceFailureEvent(timestamp=..., error_code='...')}}
_DISABLED_PART = re.compile(
    r"'([\w-]+)': \{|'([\w-]+)': \w+\(timestamp=datetime\.datetime\("
    r"(\d{4}(?:, \d\d?){4,5})[^)]*\), error_code='([\w.]+)'"
)
_BOOTSTRAP = re.compile(r"Node bootstrap error: .*")
_PROTECTED = re.compile(r"Setting cluster into protected mode|Cluster is in protected mode")
_FLEET = re.compile(r"(?:Current compute fleet status:|Updating compute fleet status from \w+ to) ")
_USED = (_LAUNCHING, _CALL_ERROR, _EXCEPTION, _CAME, _SUCCESS, _SET_DOWN, _BOOTSTRAP, _PROTECTED)
_USED_TEXT = re.compile(
    "|".join(pattern.pattern for pattern in (*_USED, _GAVE_UP, _DISABLED, _FLEET))
)
_CODE = re.compile(r"\(Code:([\w.]+)\)")


def recognises(text: str) -> bool:
    return "[slurm_plugin" in text and bool(_LINE.search(text))


def is_event(data: Any) -> bool:
    return {"datetime", "cluster-name", "event-type"} <= mapping(data).keys()


def used_lines(text: str) -> list[str]:
    """The log with every other line left empty: launch parameters and settings may be secret."""
    lines, known = [], False
    for line in text.split("\n"):
        found = _LINE.search(line)
        if found and _USED_TEXT.search(found[3]):
            lines.append(without_encoded_message(found[0]))
        else:  # one prefix stays, so that a log with nothing of use is still known for one
            lines.append(line[found.start() : found.start(3)] if found and not known else "")
        known = known or bool(found)
    return lines


def read(text: str, report: SlurmReport, now: datetime) -> None:
    launching: dict[str, _Launch] = {}  # by process, since resume programs run side by side
    launches = []
    for number, line in enumerate(text.split("\n"), 1):
        found = _LINE.search(line)
        if not found or not (at := _time(found[1])) or at > now:
            continue
        process, message, ref = found[2] or "", found[3], f"{report.file_name}:{number}"
        if _LAUNCHING.search(message):
            launching[process] = _Launch(nodes_in(message))
            launches.append(launching[process])
        elif raised := _EXCEPTION.search(message):
            launch = launching.pop(process, None)
            if not (launch and launch.errors):
                launches.append(launch := _Launch([]))
                launch.fail(at, ref, "", raised[2], raised[3])
            launch.nodes = launch.nodes or nodes_in(raised[1])
        elif error := _CALL_ERROR.search(message):
            if process not in launching:  # the log was cut, or filtered for errors
                launching[process] = _Launch([])
                launches.append(launching[process])
            launching[process].fail(at, ref, *error.groups())
        else:
            _read_outcome(message, at, ref, launching.get(process), report)
        if (_SET_DOWN.search(message) or _GAVE_UP.search(message)) and process in launching:
            ended = launching.pop(process)
            ended.nodes = ended.nodes or nodes_in(message)
    report.launches += (attempt for launch in launches for attempt in launch.attempts())


def _read_outcome(
    message: str, at: datetime, ref: str, launch: _Launch | None, report: SlurmReport
) -> None:
    if (came := _CAME.search(message)) and launch:
        launch.got += int(came[1])
    elif _SUCCESS.search(message):
        for resource, count in _counts(nodes_in(message)).items():
            # The two lines that report one success share a reference, and so count once.
            success = LaunchAttempt(at, LOG, f"{report.file_name} {at:%T}", Outcome.LAUNCHED)
            report.launches.append((resource, replace(success, asked=count, got=count)))
    elif (down := _SET_DOWN.search(message)) and (code := _CODE.match(down[2])):
        for resource, count in _counts(nodes_in(down[1])).items():
            report.codes.append((resource, _failed(at, ref, count, code[1], down[2])))
    elif error := _BOOTSTRAP.search(message):
        for nodes in nodes_in(message)[:1]:
            queue, name = nodes.resource.split("/")
            node = f"{queue}-{'st' if nodes.static else 'dy'}-{name}-{min(nodes.numbers)}"
            text = error[0][:LONGEST_MESSAGE]
            ended = Termination(node, at, TerminationReason.FAILED_BOOTSTRAP, text, ref)
            report.bootstrap_errors.append((nodes.resource, ended))
    elif disabled := _DISABLED.search(message):
        report.disabled += _disabled(disabled[1], at, ref)
    elif _PROTECTED.search(message):
        report.fleet_status, report.fleet_status_at = PROTECTED, at
    elif status := _FLEET.search(message):
        report.fleet_status = "".join(re.findall(r"^[A-Z_]+", message[status.end() :]))
        report.fleet_status_at = at


def _disabled(text: str, logged_at: datetime, ref: str) -> Iterator[tuple[str, LaunchAttempt]]:
    queue = ""
    for name, resource, numbers, code in _DISABLED_PART.findall(text):
        queue = name or queue
        if resource:
            year, *rest = (*numbers.split(", "), "0")[:6]
            at = _time(year + "{:0>2}{:0>2}T{:0>2}{:0>2}{:0>2}".format(*rest)) or logged_at
            yield f"{queue}/{resource}", _failed(min(at, logged_at), ref, 1, code, "")


class _Launch:
    """One request for nodes. The lines with EC2's errors do not repeat the nodes' names."""

    def __init__(self, nodes: list[SlurmNodes]) -> None:
        self.nodes, self.got = nodes, 0
        self.errors: list[LaunchAttempt] = []

    def fail(self, at: datetime, ref: str, request_id: str, code: str, message: str) -> None:
        ref = next((error.ref for error in self.errors if error.request_id == request_id), ref)
        self.errors.append(replace(_failed(at, ref, 0, code, message), request_id=request_id))

    def attempts(self) -> Iterator[tuple[str, LaunchAttempt]]:
        counts = _counts(self.nodes) or {"": self.got + 1}
        if len(counts) == 1:  # otherwise the log does not show whose errors these are
            ((resource, asked),) = counts.items()
            outcome = Outcome.OVERCOME if self.got >= asked else Outcome.FAILED
            for error in self.errors:
                yield resource, replace(error, asked=asked, got=self.got, outcome=outcome)


def read_event(event: dict[str, Any], report: SlurmReport, now: datetime) -> None:
    report.cluster = str(event["cluster-name"])
    at = _time(event["datetime"])
    if event["event-type"] != FAILURE_EVENT or at is None or at > now:
        return
    for code, detail in mapping(mapping(event.get("detail")).get("error-details")).items():
        names = (str(mapping(node).get("name")) for node in items(mapping(detail).get("nodes")))
        counts = _counts(nodes_in(" ".join(names)))
        for resource, count in counts.items():
            total = whole(detail.get("count")) if len(counts) == 1 else None  # long lists are cut
            ref = f"{report.file_name} {at:%T}"
            report.codes.append((resource, _failed(at, ref, total or count, str(code), "")))


def _failed(at: datetime, ref: str, asked: int, code: str, message: str) -> LaunchAttempt:
    text = message.strip()[:LONGEST_MESSAGE]
    return LaunchAttempt(at, LOG, ref, Outcome.FAILED, asked, 0, code=code, message=text)


def _counts(named: list[SlurmNodes]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for nodes in named:
        counts[nodes.resource] = counts.get(nodes.resource, 0) + len(nodes.numbers)
    return counts


def _time(text: Any) -> datetime | None:
    with suppress(ValueError):
        return parse_time(text)
    return None
