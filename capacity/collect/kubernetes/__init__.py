"""Reads Kubernetes clusters into a collection. One that fails harms nothing else."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from capacity.collect.access import Access, open_session
from capacity.collect.kubernetes.api import Api, Refused
from capacity.collect.kubernetes.connection import Connection, Kubeconfig, eks_token, to_eks
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from capacity.core.kubernetes.state import CLUSTER_KEY, POLLED

_KUEUE = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
_KARPENTER = ("karpenter.sh/v1", "karpenter.sh/v1beta1")
# These are absent from a cluster that lacks their controller. The newest version comes first.
CUSTOM_KINDS = {
    **dict.fromkeys(("ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload"), _KUEUE),
    **dict.fromkeys(("NodePool", "NodeClaim"), _KARPENTER),
    "EC2NodeClass": ("karpenter.k8s.aws/v1", "karpenter.k8s.aws/v1beta1"),
}
_AT_ONCE = 8
_MALFORMED = (LookupError, TypeError, AttributeError)
_FAILURES = (
    *_MALFORMED,
    *(Refused, HTTPError, OSError, ValueError, subprocess.SubprocessError),
    *(BotoCoreError, ClientError),
)


@dataclass
class _Outcome:
    name: str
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
            outcomes = list(threads.map(_read_cluster, ways_in, ways_in.values()))
    for outcome in outcomes:
        collection.documents += (
            Document(f"{POLLED}{outcome.name}:{data['kind']}", {CLUSTER_KEY: outcome.name, **data})
            for data in outcome.listings
        )
    listed = collection.coverage.get(ResourceType.CLUSTERS)
    if not kubeconfig and listed and listed.status not in (Status.OK, Status.ABSENT):
        outcomes.append(_Outcome("EKS", error=ValueError("its clusters could not all be listed")))
    if outcomes:
        collection.coverage[ResourceType.KUBERNETES] = _reading(outcomes, collection)


def _by_kubeconfig(collection: Collection, path: str) -> dict[str, Callable[[], Connection]]:
    config = Kubeconfig(path)
    return {config.name: config.connect} if config.region in (None, collection.region) else {}


def _by_eks(collection: Collection, access: Access) -> dict[str, Callable[[], Connection]]:
    described = (d.data.get("cluster") for d in collection.documents if isinstance(d.data, dict))
    records = [
        record
        for record in described
        if isinstance(record, dict)
        and record.get("endpoint")
        and record.get("status") != "DELETING"
    ]
    if not records:
        return {}
    sts = open_session(access, collection.region).create_client("sts")
    return {
        record["name"]: partial(
            to_eks, record, eks_token(sts, record["id" if record.get("outpostConfig") else "name"])
        )
        for record in records
    }


def _read_cluster(name: str, connect: Callable[[], Connection]) -> _Outcome:
    """Nodes are of use alone. Pods are not: without its NodePools, any pod might look too large."""
    outcome = _Outcome(name)
    try:
        with closing(Api(connect())) as api:
            outcome.listings.append(api.listing("v1", "Node"))
            custom = [_custom(api, kind, versions) for kind, versions in CUSTOM_KINDS.items()]
            rest = [api.listing("apps/v1", "DaemonSet"), api.listing("v1", "Pod")]
            outcome.listings += filter(None, [*custom, *rest])
    except _FAILURES as error:
        outcome.error = error
    return outcome


def _custom(api: Api, kind: str, versions: tuple[str, ...]) -> dict[str, Any] | None:
    for version in versions:
        try:
            return api.listing(version, kind)
        except Refused as refusal:
            if refusal.code != 404:
                raise
    return None


def _reading(outcomes: list[_Outcome], collection: Collection) -> FetchStatus:
    errors = {outcome.name: outcome.error for outcome in outcomes if outcome.error}
    if not errors:
        return FetchStatus(Status.OK, collection.at)
    detail = "; ".join(f"{name}: {_explain(error)}" for name, error in errors.items())
    if any(outcome.listings for outcome in outcomes):
        return FetchStatus(Status.PARTIAL, collection.at, detail=detail)
    first = next(iter(errors.values()))
    return FetchStatus(first.status if isinstance(first, Refused) else Status.FAILED, detail=detail)


def _explain(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"not reachable ({type(error).__name__})"
    if isinstance(error, subprocess.SubprocessError):  # its text has the plugin's arguments
        return "the credential plugin did not finish"
    return f"not in the expected form ({error})" if isinstance(error, _MALFORMED) else str(error)
