"""`nodegap iam-policy`."""

from __future__ import annotations

import json

import click


@click.command("iam-policy")
def command() -> None:
    """Print the least-privilege IAM policy for polling, as JSON."""
    from capacity.aws_calls import iam_policy

    click.echo(json.dumps(iam_policy(), indent=2))
