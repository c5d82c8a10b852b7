"""`nodegap backup`: the whole database as one file."""

from __future__ import annotations

from pathlib import Path

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Copy the database to a new FILE, while nodegap runs. It holds the channels' secrets."""
    setup_django()
    from dashboard.services.maintenance import backups

    try:
        backups.back_up(file)
    except backups.BackupError as error:
        raise Unusable(str(error)) from error
    click.echo(f"Backed up to {file}.")
