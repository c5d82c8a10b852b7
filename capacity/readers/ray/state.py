"""The JSON of `ray list placement-groups` and `ray list nodes`, or of the API behind them."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from capacity.core.documents import Document
from capacity.core.findings import NotChecked
from capacity.core.ray.state import Gang, RayCluster, RayNode
from capacity.core.snapshot import Snapshot
from capacity.readers.literal_values import items, literal, mapping, number
from capacity.readers.ray.status import tally

WAITING = ("PENDING", "RESCHEDULING")


def _records(document: Document) -> list[dict[str, Any]]:
    data = document.data
    if isinstance(data, dict):
        data = mapping(mapping(data.get("data")).get("result")).get("result", [data])
    return [
        record
        for record in map(mapping, items(data))
        if {"placement_group_id", "state", "creator_job_id"} <= record.keys()
        or {"placement_group_id", "state", "bundles"} <= record.keys()
        or {"node_id", "resources_total"} <= record.keys()
    ]


def recognises(document: Document) -> bool:
    return bool(_records(document))


def read(document: Document, cluster: RayCluster, snapshot: Snapshot) -> None:
    records = _records(document)
    cluster.nodes += [
        _node(r) for r in records if "resources_total" in r and r.get("state", "ALIVE") == "ALIVE"
    ]
    groups = [(i, r) for i, r in enumerate(records) if "placement_group_id" in r]
    if not groups:
        return
    gangs = {gang.key: gang for gang in cluster.listed_gangs or ()}
    for index, record in groups:
        if record["state"] not in WAITING:
            continue
        try:
            gang = replace(_gang(record), location=document.locate(index))
        except ValueError:
            reason = (
                f"{document.origin} does not give the bundles of a pending group: "
                "save `ray list placement-groups --detail --format json`"
            )
            snapshot.unresolved.append(NotChecked("gang-unfulfillable", reason))
            continue
        first = gangs.get(gang.key)
        if first:
            oldest = min(filter(None, (first.created_at, gang.created_at)), default=None)
            gang = replace(first, waiting=first.waiting + 1, created_at=oldest)
        gangs[gang.key] = gang
    cluster.listed_gangs = list(gangs.values())


def _gang(record: dict[str, Any]) -> Gang:
    bundles = [mapping(bundle) for bundle in items(record.get("bundles"))]
    if not bundles:
        raise ValueError(record)
    return Gang(
        tally((bundle.get("unit_resources"), 1) for bundle in bundles),
        strategy=literal(record.get("strategy")),
        selects_labels=any(bundle.get("label_selector") for bundle in bundles),
        created_at=_created_at(record) if record["state"] == "PENDING" else None,
    )


def _created_at(record: dict[str, Any]) -> datetime | None:
    nanoseconds = str(mapping(record.get("stats")).get("creation_request_received_ns"))
    if len(nanoseconds) != 19 or not nanoseconds.isdecimal():
        return None
    return datetime.fromtimestamp(int(nanoseconds[:10]), UTC)


def _node(record: dict[str, Any]) -> RayNode:
    amounts = {str(k): number(v) for k, v in mapping(record["resources_total"]).items()}
    return RayNode(
        {name: value for name, value in amounts.items() if value is not None},
        is_head=bool(record.get("is_head_node")),
        type_name=literal(mapping(record.get("labels")).get("ray.io/node-group")),
    )
