"""Lists objects from one API server with lightkube."""

from __future__ import annotations

import ssl
import time
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from lightkube import ApiError, Client, SingleConfig
from lightkube.config.client_adapter import verify_cluster
from lightkube.config.models import User
from lightkube.generic_resource import GenericGlobalResource, create_global_resource

from capacity.collect.kubernetes.connection import Connection
from capacity.collect.kubernetes.kinds import Kind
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


class _Transport(httpx2.HTTPTransport):
    """Adds what lightkube lacks: `proxy-url`, `tls-server-name` and a limit on the whole read."""

    def __init__(self, config: SingleConfig, cluster: dict[str, Any]) -> None:
        tls = verify_cluster(config.cluster, config.user or User(), config.abs_file)
        # Python 3.13 turns this on, and the authorities of older EKS clusters do not pass it.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if config.cluster.insecure:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        server = urlsplit(config.cluster.server)
        usual = None if proxy_bypass(server.hostname or "") else getproxies().get(server.scheme)
        super().__init__(verify=tls, proxy=cluster.get("proxy-url") or usual)
        self._server_name = cluster.get("tls-server-name")
        self._deadline = time.monotonic() + CLUSTER_SECONDS

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"reading it took over {CLUSTER_SECONDS} s")
        timeout = httpx2.Timeout(min(READ_SECONDS, left), connect=CONNECT_SECONDS)
        request.extensions |= {"timeout": timeout.as_dict(), "sni_hostname": self._server_name}
        request.headers["User-Agent"] = "nodegap"
        return super().handle_request(request)


class Api:
    def __init__(self, connection: Connection) -> None:
        config = connection.kube_config().get()
        assert config
        self._client = Client(config, transport=_Transport(config, connection.cluster))

    def close(self) -> None:
        self._client.close()

    def listing(self, kind: Kind) -> dict[str, Any] | None:
        """None if the cluster lacks a custom kind. Each page is slimmed as it comes."""
        for version in kind.versions:
            try:
                kept = [slim(kind.name, item) for item in self._items(kind, version)]
                return {"apiVersion": version, "kind": f"{kind.name}List", "items": kept}
            except ApiError as error:
                if error.response.status_code != 404 or not kind.custom:
                    raise Refused(error.response.status_code, kind.plural) from None
        return None

    def _items(self, kind: Kind, version: str) -> Iterator[dict[str, Any]]:
        resource = _resource(version, kind.name, kind.plural)
        for fields in kind.selectors:
            listed = self._client.list(resource, chunk_size=PAGE_SIZE, fields=fields)
            yield from (item for item in listed if matters(kind.name, item))


@cache
def _resource(api_version: str, kind: str, plural: str) -> type[GenericGlobalResource]:
    """A generic resource is a plain mapping, and a global one is listed in every namespace."""
    group, _, version = api_version.rpartition("/")
    return create_global_resource(group, version, kind, plural)
