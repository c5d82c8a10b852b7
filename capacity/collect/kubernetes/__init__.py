"""Reads Kubernetes clusters into a collection. One that fails harms nothing else."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from httpx2 import HTTPError, InvalidURL
from lightkube import ConfigError

from capacity.collect.access import Access, open_session
from capacity.collect.kubernetes.api import Api, Refused
from capacity.collect.kubernetes.connection import Connection, current_context, eks_token, to_eks
from capacity.collect.kubernetes.kinds import NODES, OPTIONAL_KINDS, WORKLOAD_KINDS, Kind
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from capacity.core.kubernetes.state import CLUSTER_KEY, POLLED

_AT_ONCE = 8
_MALFORMED = (LookupError, TypeError, AttributeError)
_FAILURES = (
    *_MALFORMED,
    *(Refused, HTTPError, InvalidURL, ConfigError, OSError, ValueError),
    *(subprocess.SubprocessError, BotoCoreError, ClientError),
)


@dataclass
class _Outcome:
    """Of reading one kind of data from one cluster."""

    name: str
    data: ResourceType = ResourceType.KUBERNETES
    listings: list[dict[str, Any]] = field(default_factory=list)
    error: Exception | None = None


def add_clusters(collection: Collection, access: Access, kubeconfig: str | None = None) -> None:
    """Read the kubeconfig's current context, or else every EKS cluster in the collection."""
    try:
        ways_in = (
            _by_kubeconfig(collection, kubeconfig) if kubeconfig else _by_eks(collection, access)
        )
    except _FAILURES as error:
        outcomes = [_Outcome(kubeconfig or "EKS", error=error)]
    else:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            outcomes = [each for read in threads.map(_read_cluster, ways_in) for each in read]
    for outcome in outcomes:
        collection.documents += (
            Document(f"{POLLED}{outcome.name}:{data['kind']}", {CLUSTER_KEY: outcome.name, **data})
            for data in outcome.listings
        )
    listed = collection.coverage.get(ResourceType.CLUSTERS)
    if not kubeconfig and listed and listed.status not in (Status.OK, Status.ABSENT):
        outcomes.append(_Outcome("EKS", error=ValueError("its clusters could not all be listed")))
    for data in dict.fromkeys(outcome.data for outcome in outcomes):
        collection.coverage[data] = _reading([o for o in outcomes if o.data is data], collection)


def _by_kubeconfig(collection: Collection, path: str) -> list[Connection]:
    connection = current_context(path)
    return [connection] if connection.region in (None, collection.region) else []


def _by_eks(collection: Collection, access: Access) -> list[Connection]:
    described = (d.data.get("cluster") for d in collection.documents if isinstance(d.data, dict))
    records = [
        record
        for record in described
        if isinstance(record, dict)
        and record.get("endpoint")
        and record.get("status") != "DELETING"
    ]
    if not records:
        return []
    sts = open_session(access, collection.region).create_client("sts")
    return [
        to_eks(record, eks_token(sts, record["id" if record.get("outpostConfig") else "name"]))
        for record in records
    ]


def _read_cluster(connection: Connection) -> list[_Outcome]:
    main = _Outcome(connection.name)
    try:
        with closing(Api(connection)) as api:
            main.listings += filter(None, [api.listing(NODES)])
            main.listings += list(filter(None, map(api.listing, WORKLOAD_KINDS)))
            return [main, *(_read_optional(api, main.name, *row) for row in OPTIONAL_KINDS.items())]
    except _FAILURES as error:
        main.error = error
    return [main]


def _read_optional(api: Api, name: str, data: ResourceType, kind: Kind) -> _Outcome:
    try:
        return _Outcome(name, data, list(filter(None, [api.listing(kind)])))
    except _FAILURES as error:
        return _Outcome(name, data, error=error)


def _reading(outcomes: list[_Outcome], collection: Collection) -> FetchStatus:
    errors = {outcome.name: outcome.error for outcome in outcomes if outcome.error}
    if not errors:
        return FetchStatus(Status.OK, collection.at)
    detail = "; ".join(f"{name}: {_explain(error)}" for name, error in errors.items())
    if any(outcome.listings or not outcome.error for outcome in outcomes):
        return FetchStatus(Status.PARTIAL, collection.at, detail=detail)
    first = next(iter(errors.values()))
    return FetchStatus(first.status if isinstance(first, Refused) else Status.FAILED, detail=detail)


def _explain(error: Exception) -> str:
    if isinstance(error, HTTPError):
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        why = "its certificate is not trusted" if untrusted else type(error).__name__
        return f"not reachable ({why})"
    if isinstance(error, subprocess.SubprocessError):  # its text has the plugin's arguments
        return "the credential plugin did not finish"
    return f"not in the expected form ({error})" if isinstance(error, _MALFORMED) else str(error)
