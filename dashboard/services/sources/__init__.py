"""Adds and removes the accounts to watch."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.models import (
    Finding,
    Incident,
    IncidentEvent,
    Pool,
    Reservation,
    Scope,
    ScopeData,
    Source,
)

_REGION = re.compile(r"[a-z]{2,4}(-[a-z]{1,12}){1,3}-\d{1,2}")
_ROLE = re.compile(r"arn:aws[a-z-]*:iam::(\d{12}):role/[!-~]{1,576}")
_EXTERNAL_ID = re.compile(r"[\w+=,.@:/-]{2,1224}", re.ASCII)


class SourceError(Exception):
    """The message says what is wrong, in words fit to show."""


@dataclass(frozen=True)
class Offer:
    account_id: str
    region: str
    profile: str = ""


def detect_default() -> Offer | None:
    """The account that the default credentials point to, for a first run to offer."""
    return None if settings.DEMO else _ask_aws(int(time.monotonic() // 60))


@lru_cache(maxsize=1)
def _ask_aws(minute: int) -> Offer | None:
    from capacity.collect.aws import identify

    found = identify()
    profile = os.environ.get("AWS_PROFILE", "")
    return Offer(found.account, found.region or "us-east-1", profile) if found.account else None


@transaction.atomic
def add(
    name: str,
    regions: Iterable[str],
    *,
    profile: str = "",
    role_arn: str = "",
    external_id: str = "",
    account_id: str = "",
    kubernetes: bool = False,
    kubeconfig: str = "",
    ray_url: str = "",
    ray_config: str = "",
    replace: bool = False,
) -> Source:
    """Calls nothing: the first poll checks the account id, or learns it. A removed name revives."""
    wanted = list(dict.fromkeys(regions))
    role = _ROLE.fullmatch(role_arn)
    fields: dict[str, Any] = {
        "profile": profile,
        "role_arn": role_arn,
        "external_id": external_id,
        "account_id": account_id or (role[1] if role else ""),
        "kubernetes": kubernetes or bool(kubeconfig),
        "kubeconfig": kubeconfig,
        "ray_url": ray_url,
        "ray_config": ray_config,
    }
    _check(Source(name=name, **fields), wanted)
    if earlier := Source.with_removed.filter(name=name).first():
        _check_successor(earlier, fields["account_id"], replace)
        fields["account_id"] = fields["account_id"] or earlier.account_id
    source, _ = Source.with_removed.update_or_create(fields | {"removed_at": None}, name=name)
    _retire(source.scopes.exclude(region__in=wanted))
    for region in wanted:
        due = {"removed_at": None, "next_poll_at": timezone.now()}
        Scope.with_removed.update_or_create(due, source=source, region=region)
    ScopeData.objects.filter(scope__source=source).update(cache=b"")
    return source


@transaction.atomic
def remove(source: Source) -> None:
    """Stop watching. Incidents and the ledger stay."""
    _retire(source.scopes.all())
    source.removed_at = timezone.now()
    source.save(update_fields=["removed_at"])


def poll_soon(source: Source) -> None:
    source.scopes.update(next_poll_at=timezone.now())


@transaction.atomic
def scope_for(name: str, region: str, kind: str, account_id: str = "") -> Scope:
    """Where to store data that is handed to us, not polled."""
    _check_name(name)
    source, _ = Source.with_removed.get_or_create(
        {"kind": kind, "account_id": account_id}, name=name
    )
    if source.kind != kind:
        raise SourceError(f"The name {name!r} is taken by a source of kind {source.kind}.")
    if account_id and source.account_id not in ("", account_id):
        raise SourceError(f"The name {name!r} is taken by account {source.account_id}.")
    source.account_id, source.removed_at = source.account_id or account_id, None
    source.save()
    return Scope.with_removed.update_or_create({"removed_at": None}, source=source, region=region)[
        0
    ]


def _check_name(name: str) -> None:
    if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
        raise SourceError("A name has 1 to 100 printable characters, and no space at either end.")


def _check(source: Source, regions: list[str]) -> None:
    _check_name(source.name)
    if not regions:
        raise SourceError("A source needs at least one region.")
    for region in regions:
        if not (_REGION.fullmatch(region) and len(region) <= 40):
            raise SourceError(f"{region!r} is not a region, such as us-east-1.")
    role = _ROLE.fullmatch(source.role_arn)
    if source.role_arn and not role:
        raise SourceError("A role's ARN looks like arn:aws:iam::111122223333:role/name.")
    if source.external_id and not (role and _EXTERNAL_ID.fullmatch(source.external_id)):
        raise SourceError("An external id needs a role, and 2 to 1224 of A-Z a-z 0-9 _+=,.@:/-.")
    if source.account_id and not re.fullmatch(r"[0-9]{12}", source.account_id):
        raise SourceError(f"{source.account_id!r} is not an account id, which has 12 digits.")
    if role and role[1] != source.account_id:
        raise SourceError(f"The role is in account {role[1]}, not {source.account_id}.")
    for name in ("profile", "kubeconfig", "ray_url", "ray_config"):
        most = 200 if name == "profile" else 1024
        if len(value := getattr(source, name)) > most or not value.isprintable():
            raise SourceError(f"The {name} must be at most {most} printable characters.")
    if source.ray_config and not source.ray_url:
        raise SourceError("A Ray config needs the URL of its cluster's dashboard.")
    if source.ray_url and not _is_plain_url(source.ray_url):
        raise SourceError("The Ray URL looks like http://host:8265, with no password in it.")


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and "@" not in url.netloc
    except ValueError:
        return False


def _check_successor(earlier: Source, account_id: str, replace: bool) -> None:
    if earlier.kind != Source.Kind.AWS or not (replace or earlier.removed_at):
        raise SourceError(f"There is already a source named {earlier.name!r}.")
    has_history = Scope.with_removed.filter(source=earlier, observed_at__isnull=False).exists()
    if has_history and account_id and earlier.account_id not in ("", account_id):
        raise SourceError(
            f"The name {earlier.name!r} holds the history of account {earlier.account_id}. "
            "Choose another."
        )


def _retire(scopes: QuerySet[Scope]) -> None:
    now, ids = timezone.now(), list(scopes.values_list("pk", flat=True))
    # Taking the lease away makes a poll in flight discard what it read.
    scopes.update(removed_at=now, lease_token="", lease_until=None, pending={}, failing_since=None)
    for model in (Pool, Reservation):
        model.objects.filter(scope__in=ids, gone_at=None).update(gone_at=now, digest="")
    Pool.objects.filter(scope__in=ids).update(gap_since=None)
    Finding.objects.filter(scope__in=ids).delete()
    ScopeData.objects.filter(scope__in=ids).delete()
    for incident in Incident.objects.filter(scope__in=ids, state=Incident.State.OPEN):
        incident.state, incident.ending = Incident.State.RESOLVED, Incident.Ending.UNWATCHED
        incident.resolved_at, incident.frozen_since = now, None
        incident.clear_since = incident.clear_since or incident.checked_at
        incident.save()
        incident.events.create(
            at=now,
            kind=IncidentEvent.Kind.RESOLVED,
            rule=incident.rule,
            text="Ended: its source is no longer watched. It may not have recovered.",
        )
