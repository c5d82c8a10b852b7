"""`nodegap rekey`: the stored secrets under a new key."""

from __future__ import annotations

import click

from capacity.wording import counted
from dashboard.cli.startup import setup_django


@click.command("rekey")
def command() -> None:
    """Encrypt the channels' secrets with the present NODEGAP_SECRET_KEY.

    Put the earlier key in NODEGAP_OLD_SECRET_KEY first. Exits 1 if a secret cannot be decrypted.
    """
    setup_django()
    from dashboard.services.alerts import secrets

    done, lost = secrets.rekey()
    click.echo(f"Encrypted the secrets of {counted(done, 'channel')} with {secrets.key_in_use()}.")
    if lost:
        click.echo(secrets.advice(lost), err=True)
        raise SystemExit(1)
    click.echo("NODEGAP_OLD_SECRET_KEY is now needed only for earlier backups.")
