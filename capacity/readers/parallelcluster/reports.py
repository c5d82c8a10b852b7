"""Reads what a running cluster reports of itself, and works out which cluster that is."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath
from typing import Any

from capacity.core.documents import Document
from capacity.core.findings import NotChecked
from capacity.core.parallelcluster import SlurmCluster, SlurmReport
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import items, mapping
from capacity.readers.parallelcluster import logs, slurm
from capacity.readers.parallelcluster.running import named_in_path, running_pools
from capacity.times import parse_time

_FLEET_STATES = (
    *("START_REQUESTED", "STARTING", "RUNNING", "PROTECTED"),
    *("STOP_REQUESTED", "STOPPING", "STOPPED", "UNKNOWN"),
)
# A log's own time, or that of a node's reason.
_EVENT_TIME = re.compile(r"(?<!=)\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_EVENT_FIELDS = ("datetime", "cluster-name", "event-type")


def recognises(document: Document) -> bool:
    data = document.data
    if document.format == "text":
        return logs.recognises(data) or slurm.recognises(data)
    return logs.is_event(data) or _is_cluster(data) or _is_fleet(data)


def _is_cluster(data: Any) -> bool:
    """`pcluster describe-cluster`."""
    return {"clusterName", "computeFleetStatus"} <= mapping(data).keys()


def _is_fleet(data: Any) -> bool:
    """`pcluster describe-compute-fleet`."""
    known = mapping(data).keys() <= {"status", "lastStatusUpdatedTime"}
    return known and mapping(data).get("status") in _FLEET_STATES


def newest_time(document: Document) -> datetime | None:
    """Of a report, so that old files are judged as of their own time."""
    if not recognises(document):
        return None
    text = document.data if document.format == "text" else str(document.data.get("datetime"))
    with suppress(ValueError):
        return parse_time(max(found.replace(" ", "T") for found in _EVENT_TIME.findall(text)))
    return None


def without_secrets(document: Document) -> list[Document]:
    """Of a log, only what rules read. Any other document comes back untouched."""
    data = document.data
    if document.format == "text" and logs.recognises(data) and not slurm.recognises(data):
        lines = logs.used_lines(data)
        return [Document(document.origin, "\n".join(lines), "text", {}, lines)]
    if logs.is_event(data):
        fields = [*_EVENT_FIELDS, *(["detail"] if data["event-type"] == logs.FAILURE_EVENT else [])]
        return [Document(document.origin, {key: data.get(key) for key in fields})]
    if _is_cluster(data):  # its clusterConfiguration is a signed URL
        fields = ["clusterName", "region", "clusterStatus", "computeFleetStatus", "failures"]
        return [Document(document.origin, {key: data.get(key) for key in fields})]
    return _from_cloudwatch(document) or [document]


def _from_cloudwatch(document: Document) -> list[Document]:
    """`pcluster get-cluster-log-events` and `aws logs` wrap each line of a log."""
    messages = [str(mapping(e).get("message")) for e in items(mapping(document.data).get("events"))]
    if logs.recognises(text := "\n".join(messages)):
        return without_secrets(Document(document.origin, text, "text"))
    events = []
    for message in messages:
        with suppress(ValueError, RecursionError):
            if logs.is_event(event := json.loads(message)):
                events += without_secrets(replace(document, data=event))
    return events


def read(documents: list[Document], snapshot: Snapshot) -> list[SlurmReport]:
    found: dict[tuple[str, Any], SlurmReport] = {}
    for document in documents:
        data = document.data
        name = str(mapping(data).get("clusterName") or mapping(data).get("cluster-name"))
        report = found.setdefault((document.origin, name), SlurmReport(document.origin))
        if document.format == "text":
            logs.read(data, report, snapshot.at)
            if slurm.recognises(data):
                slurm.read("\n".join(x for x in data.split("\n") if not logs.recognises(x)), report)
        elif logs.is_event(data):
            logs.read_event(data, report, snapshot.at)
        elif _is_cluster(data):
            report.cluster, report.region = name, data.get("region")
            report.cluster_status = str(data.get("clusterStatus") or "")
            report.fleet_status = str(data["computeFleetStatus"])
            report.cluster_failures = tuple(
                f"{failure.get('failureCode')}: {failure.get('failureReason')}"
                for failure in map(mapping, items(data.get("failures")))
            )
        else:
            report.fleet_status = data["status"]
    for report in found.values():
        if report.fleet_status == "UNKNOWN":
            report.fleet_status = ""
    return [r for r in found.values() if not snapshot.region or r.region in (None, snapshot.region)]


def assign(reports: list[SlurmReport], snapshot: Snapshot) -> None:
    """Give each report to its cluster."""
    for report in reports:
        names = [report.cluster] if report.cluster else _candidates(report, reports, snapshot)
        if len(names) > 1:
            reason = (
                f"{report.origin} could belong to the cluster {' or '.join(names)}: keep each "
                "cluster's files in a folder named after it"
            )
            snapshot.unresolved.append(NotChecked("unexplained-shortfall", reason))
        else:
            name = names[0] if names else None
            snapshot.slurm_clusters.setdefault(name, SlurmCluster(name)).reports.append(report)


def _candidates(report: SlurmReport, reports: list[SlurmReport], snapshot: Snapshot) -> list[str]:
    running = running_pools(snapshot)
    names, folder = sorted(running), PurePath(report.origin).parent
    known = {name: {*running[name], *snapshot.slurm_clusters[name].configs} for name in names}
    names = [name for name in names if known[name] & report.resources] or names
    beside = {other.cluster for other in reports if PurePath(other.origin).parent == folder}
    return named_in_path(report.origin, names) or [n for n in names if n in beside] or names
