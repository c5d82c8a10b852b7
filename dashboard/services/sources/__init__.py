"""Adds and removes the accounts to watch."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from dashboard.models import Scope, ScopeData, Source
from dashboard.services.sources import scopes, validation
from dashboard.services.sources.validation import SourceError as SourceError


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
    ray_token_file: str = "",
    organization: bool = False,
    role_name: str = "",
    excluded_accounts: Iterable[str] = (),
    replace: bool = False,
) -> Source:
    """Calls nothing: the first poll checks the account id, or learns it. A removed name revives."""
    wanted = list(dict.fromkeys(regions))
    role = validation.ROLE.fullmatch(role_arn)
    fields: dict[str, Any] = {
        "profile": profile,
        "role_arn": role_arn,
        "external_id": external_id,
        "account_id": account_id or (role[1] if role else ""),
        "kubernetes": kubernetes or bool(kubeconfig),
        "kubeconfig": kubeconfig,
        "ray_url": ray_url,
        "ray_config": ray_config,
        "ray_token_file": ray_token_file,
        "role_name": role_name,
        "excluded_accounts": sorted(set(excluded_accounts)),
        "wanted_regions": wanted if organization or Source.ALL_REGIONS in wanted else [],
    }
    draft = Source(name=name, **fields)
    validation.check_organization(draft, organization)
    validation.check(draft)
    earlier = Source.with_removed.filter(name=name).first()
    validation.check_regions(wanted, regions_of(earlier) if earlier else ())
    if earlier:
        _check_successor(earlier, draft, replace)
        if has_history(earlier):
            fields["account_id"] = fields["account_id"] or earlier.account_id
        if earlier.account_id not in ("", fields["account_id"]):
            scopes.unwatch(scopes.wanted_by(earlier), f"The source {name} changed its account.")
    source, _ = Source.with_removed.update_or_create(fields | {"removed_at": None}, name=name)
    schedule(source, wanted)
    return source


def schedule(source: Source, regions: list[str]) -> None:
    """Give a new or changed source its scopes, all due at once."""
    listing = Scope.ACCOUNTS if source.is_organization else Scope.REGIONS
    needed = [listing] if source.wanted_regions else regions
    if Source.ALL_REGIONS not in regions:
        for scope in scopes.wanted_by(source).exclude(region__in=[*needed, *regions]):
            scopes.unwatch([scope], f"{scope.region} was dropped from the source {source.name}.")
    scopes.watch(source, needed)
    for region in list(scopes.wanted_by(source).values_list("region", flat=True)):
        scopes.deduplicate(source.account_id, region)
    # A poll in flight has the old settings, so it loses its claim.
    scopes.wanted_by(source).update(next_poll_at=timezone.now(), lease_token="", lease_until=None)
    ScopeData.objects.filter(scope__source=source).update(cache=b"")


@transaction.atomic
def remove(source: Source) -> None:
    """An Organization's account is also excluded from it, or the next listing would add it."""
    if organization := source.organization:
        organization.excluded_accounts = sorted(
            {*organization.excluded_accounts, source.account_id}
        )
        organization.save(update_fields=["excluded_accounts"])
    reason = f"The source {source.name} was removed from nodegap."
    stop_watching(source, reason)
    for member in source.members.all():
        stop_watching(member, reason)


def stop_watching(source: Source, reason: str) -> None:
    """Incidents and the ledger stay."""
    # The listing goes first and by itself, so that one in flight cannot add a region meanwhile.
    scopes.unwatch(scopes.wanted_by(source).filter(region__in=Scope.LISTINGS), reason)
    scopes.unwatch(scopes.wanted_by(source), reason)
    source.removed_at = timezone.now()
    source.save(update_fields=["removed_at"])


def regions_of(source: Source) -> list[str]:
    """As they were asked for, so perhaps "all"."""
    return source.wanted_regions or sorted(
        scopes.wanted_by(source).values_list("region", flat=True)
    )


def has_history(source: Source) -> bool:
    return Scope.with_removed.filter(source=source, observed_at__isnull=False).exists()


def poll_soon(source: Source) -> None:
    family = [source, *source.members.all()]
    Scope.with_listings.filter(source__in=family).update(next_poll_at=timezone.now())


@transaction.atomic
def scope_for(name: str, region: str, kind: str, account_id: str = "") -> Scope:
    """Where to store data that is handed to us, not polled."""
    validation.check_name(name)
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


def _check_successor(earlier: Source, draft: Source, replace: bool) -> None:
    if earlier.kind != Source.Kind.AWS or not (replace or earlier.removed_at):
        raise SourceError(f"There is already a source named {earlier.name!r}.")
    if earlier.organization:
        raise SourceError(
            f"{earlier.name!r} is an account of the Organization {earlier.organization.name!r}. "
            "Change that source, or choose another name."
        )
    in_use = has_history(earlier) or not earlier.removed_at
    if in_use and earlier.is_organization != draft.is_organization:
        kind = "an Organization" if earlier.is_organization else "a single account"
        raise SourceError(f"The name {earlier.name!r} belongs to {kind}. Choose another.")
    if (
        has_history(earlier)
        and draft.account_id
        and earlier.account_id not in ("", draft.account_id)
    ):
        raise SourceError(
            f"The name {earlier.name!r} holds the history of account {earlier.account_id}. "
            "Choose another."
        )
