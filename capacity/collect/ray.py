"""Reads a Ray cluster through its dashboard's HTTP API."""

from __future__ import annotations

import json
from typing import Any

import urllib3

from capacity.collect.ray_token import TokenError, find_token, split_url
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document

MAX_BYTES = 32 * 2**20
TIMEOUT = urllib3.Timeout(connect=5, read=20)
REFUSED = (401, 403)
TOKEN_ADVICE = (
    "Save the output of `ray get-auth-token` on the head node, and pass it with "
    "--ray-token-file, RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH"
)
LISTS = {
    "placement_groups": ("!=", "REMOVED"),
    "nodes": ("=", "ALIVE"),
}


class _UnreadError(Exception):
    def __init__(self, detail: str, status: Status = Status.FAILED) -> None:
        super().__init__(detail)
        self.status = status


def add_ray(collection: Collection, url: str, token_file: str | None = None) -> None:
    """Append the cluster's placement groups, nodes and status. A failure only marks coverage."""
    try:
        with urllib3.PoolManager(timeout=TIMEOUT, retries=False) as http:
            dashboard = _Dashboard(http, url, token_file)
            lists = {name: _list(dashboard, name) for name in LISTS}
            status = dashboard.get("/api/cluster_status", {"format": "1"}).get("clusterStatus")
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


def _list(dashboard: _Dashboard, name: str) -> dict[str, Any]:
    predicate, state = LISTS[name]
    query = {"detail": "True", "limit": "10000", "filter_keys": "state"}
    query |= {"filter_predicates": predicate, "filter_values": state}
    page = dashboard.get(f"/api/v0/{name}", query).get("result")
    if not isinstance(page, dict) or not isinstance(page.get("result"), list):
        raise _UnreadError("the answer is not that of Ray's state API")
    return page


def _is_cut_short(page: dict[str, Any]) -> bool:
    return bool(
        page.get("partial_failure_warning")
        or page.get("total") != page.get("num_after_truncation")
        or page.get("num_filtered", len(page["result"])) != len(page["result"])
    )


class _Dashboard:
    """No message repeats the URL, which may hold a token."""

    def __init__(self, http: urllib3.PoolManager, url: str, token_file: str | None) -> None:
        self._http, self._token_file, self._token = http, token_file, ""
        try:
            self._url, self._token_in_url = split_url(url)
        except ValueError:
            self._url = ""
        if not self._url.lower().startswith(("http://", "https://")):
            raise _UnreadError("the Ray dashboard's URL must start with http:// or https://")

    def get(self, path: str, query: dict[str, str]) -> dict[str, Any]:
        """The token is sent only once it is asked for: Ray refuses one that it does not need."""
        code, body = self._request(path, query)
        if code in REFUSED and not self._token:
            try:
                self._token = find_token(self._token_file, self._token_in_url)
            except TokenError as error:
                raise _UnreadError(str(error), Status.DENIED) from None
            if self._token:
                code, body = self._request(path, query)
        answered = f"the Ray dashboard answered HTTP {code}"
        if code in REFUSED:
            why = "refused the token" if self._token else "wants a token"
            raise _UnreadError(f"{answered} and {why}. {TOKEN_ADVICE}", Status.DENIED)
        if code != 200:
            raise _UnreadError(answered)
        return _data(body)

    def _request(self, path: str, query: dict[str, str]) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            with self._http.request(
                "GET",
                self._url + path,
                fields=query,
                headers=headers,
                redirect=False,
                preload_content=False,
            ) as response:
                return response.status, response.read(MAX_BYTES + 1)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise _UnreadError(
                f"the Ray dashboard did not answer: {type(error).__name__}"
            ) from None


def _data(body: bytes) -> dict[str, Any]:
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
