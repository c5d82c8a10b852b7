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


def verify(source: Source, regions: list[str]) -> str:
    """The account's id. The regions choose the partition and the STS endpoint."""
    from capacity.collect.aws import discovery, identify

    home = discovery.home_region(source.access, regions)
    found = identify(source.access, home)
    if not found.account:
        raise Unverified(f"The account could not be verified. {found.problem}")
    if source.is_organization:
        listing = discovery.list_accounts(source.access, home)
        if failed := next((status for status in listing.coverage.values() if not status.ok), None):
            raise Unverified(
                f"Account {found.account} could not list the Organization. That needs "
                f"{failed.action}, in the management account or a delegated administrator. "
                f"{failed.detail}"
            )
    return found.account
