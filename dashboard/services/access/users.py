"""Users who sign in with a password."""

from __future__ import annotations

from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from dashboard.services.access import audit, local_login


class UserError(Exception):
    """The message is fit to show."""


def role_of(user: User) -> str:
    return "operator" if user.is_staff else "viewer"


def way_in(user: User) -> str:
    if hasattr(user, "sso"):
        return "sso"
    return "password" if user.has_usable_password() else "link"


def find(name: str) -> User:
    if not (name.isprintable() and (user := User.objects.filter(username=name).first())):
        raise UserError(f"There is no user named {name!r}. `nodegap user list` shows them.")
    return user


def draft(name: str, *, operator: bool) -> User:
    """An unsaved user, so that a bad name is refused before anyone types a password."""
    user = User(username=User.normalize_username(name), is_staff=operator)
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError as error:
        raise UserError("A name has 1 to 150 letters, digits and @.+-_ characters.") from error
    if user.username.lower() == local_login.USERNAME:
        raise UserError(f"The name {name!r} is kept for the link that `nodegap serve` prints.")
    if User.objects.filter(username__iexact=user.username).exists():
        raise UserError(f"There is already a user named {name!r}.")
    return user


@transaction.atomic
def add(author: object, user: User, password: str) -> None:
    _save_with(user, password)
    audit.record(author, "added user", user.username, role_of(user))


@transaction.atomic
def set_password(author: object, user: User, password: str) -> None:
    """Also ends the user's sessions, and lifts a lock-out."""
    if way_in(user) != "password":
        raise UserError(f"{user} does not sign in with a password.")
    _save_with(user, password)
    audit.record(author, "changed password", user.username)


@transaction.atomic
def set_role(author: object, user: User, *, operator: bool) -> None:
    if way_in(user) == "sso":
        raise UserError(f"NODEGAP_OIDC_OPERATORS decides the role of {user}, at each sign-in.")
    user.is_staff = operator
    user.save(update_fields=["is_staff"])
    audit.record(author, "changed role", user.username, role_of(user))


@transaction.atomic
def remove(author: object, user: User) -> None:
    audit.record(author, "removed user", user.username)
    user.delete()


def _save_with(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save()
    AccessAttempt.objects.filter(username=user.username).delete()


def operator_names() -> list[str]:
    operators = User.objects.filter(is_staff=True, is_active=True).order_by("username")
    return list(operators.values_list("username", flat=True))
