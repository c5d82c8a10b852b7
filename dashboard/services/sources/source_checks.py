"""Asks AWS where a source's settings lead, before or after they are saved."""

from __future__ import annotations

from typing import Any

from django.db import transaction

from dashboard.models import Source
from dashboard.services import sources


class Unverified(sources.SourceError):
    """The settings are well formed, but AWS did not confirm the account."""


def rehearse(name: str, regions: list[str], **fields: Any) -> Source:
    """The source as `sources.add` would leave it, or its SourceError. Nothing is kept."""
    with transaction.atomic():
        source = sources.add(name, regions, **fields)
        transaction.set_rollback(True)
    return source


def verify(source: Source, region: str) -> str:
    """The account's id. The region chooses the partition and the STS endpoint."""
    from capacity.collect.access import Access
    from capacity.collect.aws import identify

    access = Access(
        profile=source.profile or None,
        role_arn=source.role_arn or None,
        external_id=source.external_id or None,
        account_id=source.account_id or None,
    )
    found = identify(access, region)
    if not found.account:
        raise Unverified(f"The account could not be verified. {found.problem}")
    return found.account
