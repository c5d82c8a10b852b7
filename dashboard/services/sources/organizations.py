"""Keeps one source for each account of an Organization."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.utils.text import slugify

from capacity.collect.access import Access
from dashboard.models import PollRun, Scope, Source
from dashboard.services import sources
from dashboard.services.access import audit

if TYPE_CHECKING:
    from capacity.collect.aws.discovery import Account

AUTHOR = "AWS Organizations"  # no user can have this name, because of its space


def access_to(organization: Source, account_id: str, home: str) -> Access:
    """The role is assumed with nodegap's own credentials, never through a second role."""
    from capacity.collect.aws.discovery import partitions

    arn = f"arn:{partitions()[home]}:iam::{account_id}:role/{organization.role_name}"
    return replace(organization.access, role_arn=arn, account_id=account_id)


def access_to_lister(organization: Source, account_id: str, home: str) -> Access:
    """For the account that lists the others. It may call AWS, so call it outside a transaction.

    A StackSet leaves the management account out. Where the role is refused, that account is read
    with the credentials that list the Organization.
    """
    from capacity.collect.aws.discovery import is_denied

    by_role, direct = access_to(organization, account_id, home), organization.access
    member = organization.members.filter(account_id=account_id).first()
    if member is None or member.role_arn not in (by_role.role_arn, organization.role_arn):
        return direct if is_denied(by_role, home) else by_role
    unread = Scope.with_listings.filter(source=member).exclude(outcome=PollRun.Outcome.WHOLE)
    denied = is_denied(by_role, home) if unread.exists() else None
    if denied is None:
        denied = member.role_arn != by_role.role_arn
    return direct if denied else by_role


def follow(organization: Source, accounts: Sequence[Account], home: str, lister: Access) -> None:
    """Start and end members to match a whole list of accounts."""
    listed = {account.id: account for account in accounts}
    members = {m.account_id: m for m in Source.with_removed.filter(organization=organization)}
    for account_id, member in members.items():
        reason = _why_unwatched(organization, account_id, listed.get(account_id))
        if reason and not member.removed_at:
            sources.stop_watching(member, reason)
            audit.record(AUTHOR, "removed source", member.name, reason)
    for account in accounts:
        if not _why_unwatched(organization, account.id, account):
            is_lister = account.id == organization.account_id
            access = lister if is_lister else access_to(organization, account.id, home)
            member = members.get(account.id) or _new_member(organization, account)
            _watch(member, _settings(organization, access))


def _why_unwatched(organization: Source, account_id: str, account: Account | None) -> str:
    if account is None:
        return f"Account {account_id} left the Organization."
    if not account.usable:
        return f"AWS lists account {account_id} as {account.state.lower().replace('_', ' ')}."
    if account_id in organization.excluded_accounts:
        return f"Account {account_id} was excluded from the source {organization.name}."
    return ""


def _settings(organization: Source, access: Access) -> dict[str, Any]:
    return {
        "profile": organization.profile,
        "role_arn": access.role_arn or "",
        "external_id": organization.external_id if access.role_arn else "",
        "kubernetes": organization.kubernetes,
        "wanted_regions": organization.wanted_regions,
        "removed_at": None,
    }


def _watch(member: Source, settings: dict[str, Any]) -> None:
    if member.pk and all(getattr(member, name) == value for name, value in settings.items()):
        return
    if member.pk is None or member.removed_at:
        audit.record(AUTHOR, "added source", member.name, f"account {member.account_id}")
    for name, value in settings.items():
        setattr(member, name, value)
    member.save()
    sources.schedule(member, member.wanted_regions)


def _new_member(organization: Source, account: Account) -> Source:
    """The name is kept if the account is renamed, since routes and silences refer to it."""
    label = slugify(account.name, allow_unicode=True)[:40] or account.id
    name, number = f"{organization.name}/{label}", 1
    while Source.with_removed.filter(name=name).exists():
        number += 1
        name = f"{organization.name}/{label}-{number}"
    return Source(name=name, account_id=account.id, organization=organization)
