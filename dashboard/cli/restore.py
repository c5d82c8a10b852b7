"""`nodegap restore`: a backup into SQLite or PostgreSQL."""

from __future__ import annotations

from pathlib import Path

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace a database that has sources or users.")
def command(file: Path, force: bool) -> None:
    """Fill the database from a backup. Stop the other nodegap processes first."""
    setup_django()
    from dashboard.services.alerts import secrets
    from dashboard.services.maintenance import backups

    try:
        backups.restore(file, overwrite=force)
    except backups.BackupError as error:
        raise Unusable(str(error)) from error
    click.echo(f"Restored from {file}.")
    if lost := [channel for channel in secrets.holders() if channel.lost_secrets]:
        click.echo(secrets.advice(lost), err=True)
