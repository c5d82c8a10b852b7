"""`nodegap token`: bearer tokens for the API and the metrics."""

from __future__ import annotations

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django
from dashboard.cli.tables import format_option, show

COLUMNS = ("name", "created_by", "created_at", "expires_at", "used_at", "scope")


@click.group("token")
def command() -> None:
    """Add, list and revoke tokens for the API and the metrics."""


@command.command("add")
@click.argument("name")
@click.option("--days", type=click.IntRange(1, 3650), help="Expire after this long.")
@click.option(
    "--scope",
    type=click.Choice(["read", "write"]),
    default="read",
    help="A write token can also acknowledge, assign, note and silence.",
)
def add(name: str, days: int | None, scope: str) -> None:
    """Print a new token. It cannot be shown again."""
    setup_django()
    from dashboard.services.access import audit, tokens

    try:
        click.echo(tokens.issue(audit.COMMAND_LINE, name, days, scope))
    except tokens.TokenError as error:
        raise Unusable(str(error)) from error
    click.echo("Copy the token now: it cannot be shown again.", err=True)


@command.command("list")
@format_option
def list_tokens(form: str) -> None:
    """Show each token's name and last use."""
    setup_django()
    from dashboard.models import ApiToken

    rows = list(ApiToken.objects.values(*COLUMNS))
    show(rows, form, COLUMNS, "No tokens yet. Add one: nodegap token add NAME")


@command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Revoke a token, at once."""
    setup_django()
    from dashboard.models import ApiToken
    from dashboard.services.access import audit, tokens

    if not (name.isprintable() and (token := ApiToken.objects.filter(name=name).first())):
        raise Unusable(f"There is no token named {name!r}. `nodegap token list` shows them.")
    tokens.revoke(audit.COMMAND_LINE, token)
    click.echo(f"The token {name} no longer works.")
