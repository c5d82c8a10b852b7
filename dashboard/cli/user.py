"""`nodegap user`: who may sign in to the dashboard."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from shlex import join

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django
from dashboard.cli.tables import format_option, show

COLUMNS = ("name", "role", "signs_in_with", "last_sign_in")


@click.group("user")
def command() -> None:
    """Add, list and remove the dashboard's users."""


@command.command("add")
@click.argument("name")
@click.option(
    "--operator",
    is_flag=True,
    help="Let the user make changes. Without this, the user is read-only.",
)
def add(name: str, operator: bool) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    _start()
    from dashboard.services.access import audit, users

    user = users.draft(name, operator=operator)
    users.add(audit.COMMAND_LINE, user, _read_password())
    click.echo(f"Added the {users.role_of(user)} {user}.")


@command.command("list")
@format_option
def list_users(form: str) -> None:
    """Show each user and their role."""
    _start()
    from django.contrib.auth.models import User

    from dashboard.services.access import users

    rows = [
        dict(zip(COLUMNS, (str(u), users.role_of(u), users.way_in(u), u.last_login), strict=True))
        for u in User.objects.select_related("sso").order_by("username")
    ]
    show(rows, form, COLUMNS, "No users yet. Add one: nodegap user add NAME --operator")


@command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Remove a user, and end their sessions."""
    _start()
    from dashboard.models import ApiToken
    from dashboard.services.access import audit, users

    user = users.find(name)
    through_provider = users.way_in(user) == "sso"
    users.remove(audit.COMMAND_LINE, user)
    click.echo(f"Removed {name}.")
    if through_provider:
        click.echo(
            "The user can sign in again for as long as the identity provider and NODEGAP_OIDC_* "
            "allow it.",
            err=True,
        )
    for token in ApiToken.objects.filter(created_by=name):
        revoke = join(["nodegap", "token", "remove", token.name])
        click.echo(f"A token that they made still works. To revoke it: {revoke}", err=True)


@command.command("role")
@click.argument("name")
@click.argument("role", type=click.Choice(["viewer", "operator"]))
def set_role(name: str, role: str) -> None:
    """Make a user a viewer or an operator, at once."""
    _start()
    from dashboard.services.access import audit, users

    users.set_role(audit.COMMAND_LINE, users.find(name), operator=role == "operator")
    click.echo(f"{name} is now {'an' if role == 'operator' else 'a'} {role}.")


@command.command("password")
@click.argument("name")
def set_password(name: str) -> None:
    """Set a new password, end the user's sessions and lift their lock-out."""
    _start()
    from dashboard.services.access import audit, users

    users.set_password(audit.COMMAND_LINE, users.find(name), _read_password())
    click.echo(f"Changed the password of {name}.")


def _start() -> None:
    setup_django()
    click.get_current_context().with_resource(_naming_refusals())


@contextmanager
def _naming_refusals() -> Iterator[None]:
    from dashboard.services.access.users import UserError

    try:
        yield
    except UserError as error:
        raise Unusable(str(error)) from error


def _read_password() -> str:
    """Never an option, which `ps` and the shell's history would show."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    if not (password := sys.stdin.readline().rstrip("\r\n")):
        raise Unusable("No password came on standard input. Pipe one in, or use a terminal.")
    return password
