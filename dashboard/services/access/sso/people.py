"""Maps single sign-on users to roles. Only those whom a setting names may sign in."""

from __future__ import annotations

from itertools import chain, count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from dashboard.models import SsoIdentity
from dashboard.services.access import audit, local_login, users

AUTHOR = "single sign-on"
Claims = dict[str, Any]


class NotAdmitted(Exception):
    """The provider knows this person, and no setting lets them in. The message is fit to show."""


def admit(issuer: str, claims: Claims) -> User:
    """The role is decided anew each time. Someone who no longer has one loses their sessions."""
    known = User.objects.filter(sso__issuer=issuer, sso__subject=claims["sub"]).first()
    marks = _marks(claims)
    operator = not marks.isdisjoint(settings.OIDC_OPERATORS)
    if not operator and marks.isdisjoint(settings.OIDC_VIEWERS):
        if known:
            users.remove(AUTHOR, known)
        raise NotAdmitted(_refusal(claims))
    with transaction.atomic():
        user = known or User.objects.create_user(_free_name(claims))
        if not known:
            SsoIdentity.objects.create(user=user, issuer=issuer, subject=claims["sub"])
        if not known or user.is_staff != operator:
            user.is_staff = operator
            user.save(update_fields=["is_staff"])
            action = "changed role" if known else "added user"
            audit.record(AUTHOR, action, user.username, users.role_of(user))
    return user


def _verified_email(claims: Claims) -> str:
    """Many providers let people type in any address. Cognito says "true" as text."""
    email = claims.get("email")
    verified = claims.get("email_verified") in (True, "true")
    return email.lower() if verified and isinstance(email, str) and email.isascii() else ""


def _marks(claims: Claims) -> set[str]:
    """Every entry of a setting that would name this person."""
    groups = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    marks = {f"group:{name}" for name in (groups if isinstance(groups, list) else [groups])}
    name, _, domain = _verified_email(claims).rpartition("@")
    if name and ":" not in name:
        marks |= {f"{name}@{domain}", f"@{domain}"}
    return marks


def _name(claims: Claims) -> str:
    name = _verified_email(claims) or str(claims.get("preferred_username") or claims["sub"])
    return "".join(c if c.isalnum() or c in "@.+-_" else "-" for c in name)[:140]


def _free_name(claims: Claims) -> str:
    """A local user with the same name is not assumed to be this person."""
    wanted = _name(claims)
    return next(
        name
        for name in chain([wanted], (f"{wanted}-{number}" for number in count(2)))
        if name.lower() != local_login.USERNAME
        and not User.objects.filter(username__iexact=name).exists()
    )


def _refusal(claims: Claims) -> str:
    unverified = claims.get("email") and not _verified_email(claims)
    return (
        f"{_name(claims)} has no access to this dashboard. "
        + ("The provider does not mark the email address as verified. " if unverified else "")
        + "Ask whoever runs it to add you, or your group, to NODEGAP_OIDC_VIEWERS."
    )
