"""Lists objects from one API server, page by page."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from capacity.collect.kubernetes.connection import Connection
from capacity.collect.kubernetes.slim import matters, slim
from capacity.core.coverage import Status

PAGE_SIZE = 500
CONNECT_SECONDS, READ_SECONDS, CLUSTER_SECONDS = 3, 15, 40

_STATUSES = {401: Status.DENIED, 403: Status.DENIED, 429: Status.THROTTLED}
_ADVICE = {
    401: "the cluster does not accept this identity: give it an access entry",
    403: "listing {} is forbidden: apply deploy/cluster-role.yaml",
}


class Refused(Exception):
    def __init__(self, code: int, resource: str) -> None:
        super().__init__(_ADVICE.get(code, f"listing {{}} gave HTTP {code}").format(resource))
        self.code, self.status = code, _STATUSES.get(code, Status.FAILED)


class Api:
    def __init__(self, connection: Connection) -> None:
        self._server = connection.server.rstrip("/")
        self._deadline = time.monotonic() + CLUSTER_SECONDS
        headers = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "nodegap"}
        if connection.token:
            headers["Authorization"] = f"Bearer {connection.token}"
        options: dict[str, Any] = {"headers": headers, "retries": False}
        address = urlsplit(self._server)
        if address.scheme == "https":
            options |= {"ssl_context": connection.tls, "cert_reqs": connection.tls.verify_mode}
            options["server_hostname"] = connection.server_name
        proxy = None if proxy_bypass(address.hostname or "") else getproxies().get(address.scheme)
        self._http = (
            urllib3.ProxyManager(proxy, **options) if proxy else urllib3.PoolManager(**options)
        )

    def close(self) -> None:
        self._http.clear()

    def listing(self, version: str, kind: str) -> dict[str, Any]:
        """Slimmed as each page comes, since a large cluster's pods run to hundreds of megabytes."""
        resource = kind.lower() + ("es" if kind.endswith("s") else "s")
        kept = [slim(kind, item) for item in self._items(version, resource) if matters(kind, item)]
        return {"apiVersion": version, "kind": f"{kind}List", "items": kept}

    def _items(self, version: str, resource: str) -> Iterator[dict[str, Any]]:
        url = f"{self._server}/{'apis' if '/' in version else 'api'}/{version}/{resource}"
        query = {"limit": str(PAGE_SIZE)}
        if resource == "pods":
            query["fieldSelector"] = "status.phase!=Succeeded,status.phase!=Failed"
        while True:
            left = self._deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"reading it took over {CLUSTER_SECONDS} s")
            timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=min(READ_SECONDS, left))
            answer = self._http.request("GET", url, fields=query, timeout=timeout, redirect=False)
            if answer.status != 200:
                raise Refused(answer.status, resource)
            page = answer.json()
            yield from page["items"] or []
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token
