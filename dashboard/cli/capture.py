"""`nodegap capture`: save what a poll reads."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dashboard.cli.inputs import Account, account_options, refusing_bad_input


@click.command("capture")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@account_options
@click.option("--redact", is_flag=True, help="Replace account ids, resource ids and names.")
def command(folder: Path, redact: bool, **account: Any) -> None:
    """Save what a poll reads, without secrets, for diagnose and import.

    DIR must be new or empty. Calls that fail are recorded as such, and listed on standard error.
    """
    from capacity.collect.capture import require_empty, write_capture

    with refusing_bad_input():
        require_empty(folder)
        count = write_capture(Account(**account).collect(), folder, redact)
    click.echo(f"Saved {count} files in {click.format_filename(folder)}")
