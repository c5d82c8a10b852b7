"""Reads a Ray cluster through its dashboard's HTTP API."""

from __future__ import annotations

import json
from typing import Any

import urllib3

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document

MAX_BYTES = 32 * 2**20
TIMEOUT = urllib3.Timeout(connect=5, read=20)
LISTS = {
    "placement_groups": ("!=", "REMOVED"),
    "nodes": ("=", "ALIVE"),
}


class _UnreadError(Exception):
    def __init__(self, detail: str, status: Status = Status.FAILED) -> None:
        super().__init__(detail)
        self.status = status


def add_ray(collection: Collection, url: str) -> None:
    """Append the cluster's placement groups, nodes and status. A failure only marks coverage."""
    try:
        with urllib3.PoolManager(timeout=TIMEOUT, retries=False) as http:
            lists = {name: _list(http, url, name) for name in LISTS}
            status = _get(http, url, "/api/cluster_status", {"format": "1"}).get("clusterStatus")
    except _UnreadError as error:
        collection.coverage[ResourceType.RAY] = FetchStatus(
            error.status, detail=f"not observed: {error}"
        )
        return
    collection.documents += [
        Document(f"ray:{name}", page["result"]) for name, page in lists.items() if page["result"]
    ]
    if isinstance(status, str) and "Autoscaler status" in status:
        lines = status.splitlines()
        collection.documents.append(Document("ray:status", status, "text", source_lines=lines))
    if cut := [name for name, page in lists.items() if _is_cut_short(page)]:
        detail = f"Ray cut short its list of {' and '.join(cut).replace('_', ' ')}"
        collection.coverage[ResourceType.RAY] = FetchStatus(
            Status.PARTIAL, collection.at, detail=detail
        )
    else:
        collection.coverage[ResourceType.RAY] = FetchStatus(Status.OK, collection.at)


def _list(http: urllib3.PoolManager, url: str, name: str) -> dict[str, Any]:
    predicate, state = LISTS[name]
    query = {"detail": "True", "limit": "10000", "filter_keys": "state"}
    query |= {"filter_predicates": predicate, "filter_values": state}
    page = _get(http, url, f"/api/v0/{name}", query).get("result")
    if not isinstance(page, dict) or not isinstance(page.get("result"), list):
        raise _UnreadError("the answer is not that of Ray's state API")
    return page


def _is_cut_short(page: dict[str, Any]) -> bool:
    return bool(
        page.get("partial_failure_warning")
        or page.get("total") != page.get("num_after_truncation")
        or page.get("num_filtered", len(page["result"])) != len(page["result"])
    )


def _get(http: urllib3.PoolManager, url: str, path: str, query: dict[str, str]) -> dict[str, Any]:
    # No message repeats the URL, which may hold a password.
    if not url.lower().startswith(("http://", "https://")):
        raise _UnreadError("the Ray dashboard's URL must start with http:// or https://")
    try:
        response = http.request(
            "GET", url.rstrip("/") + path, fields=query, redirect=False, preload_content=False
        )
        with response:
            body = response.read(MAX_BYTES + 1)
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise _UnreadError(f"the Ray dashboard did not answer: {type(error).__name__}") from error
    if response.status != 200:
        status = Status.DENIED if response.status in (401, 403) else Status.FAILED
        raise _UnreadError(f"the Ray dashboard answered HTTP {response.status}", status)
    if len(body) > MAX_BYTES:
        raise _UnreadError(f"the Ray dashboard's answer is over {MAX_BYTES // 2**20} MiB")
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise _UnreadError("the Ray dashboard's answer is not JSON") from error
    data = answer.get("data") if isinstance(answer, dict) and answer.get("result") else None
    if not isinstance(data, dict):
        raise _UnreadError("the answer is not that of Ray's state API")
    return data
