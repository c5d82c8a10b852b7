"""`nodegap backup`: the whole database as one file."""

from __future__ import annotations

from pathlib import Path

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Copy the database to a new FILE, while nodegap runs."""
    setup_django()
    from dashboard.services.alerts import secrets
    from dashboard.services.maintenance import backups

    try:
        backups.back_up(file)
    except backups.BackupError as error:
        raise Unusable(str(error)) from error
    click.echo(f"Backed up to {file}.")
    if secrets.holders():
        click.echo(
            f"The channels' secrets in it are encrypted. To restore them you need "
            f"{secrets.key_in_use()}, which the backup does not hold.",
            err=True,
        )
