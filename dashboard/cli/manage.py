"""`nodegap manage`: Django's own commands."""

from __future__ import annotations

import click

from dashboard.cli.startup import run_django_command


@click.command("manage", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run a Django command, such as migrate or check --deploy."""
    run_django_command(arguments, "nodegap manage")
