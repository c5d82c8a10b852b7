"""Lists for a terminal or a script."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import click

format_option = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)


def show(
    rows: Sequence[Mapping[str, object]], form: str, columns: Sequence[str], empty: str
) -> None:
    """JSON has every key. Text has `columns`, one row a line."""
    from capacity.reports.diagnosis.wording import printable

    if form == "json":
        click.echo(json.dumps(rows, indent=2, default=_text))
        return
    if not rows:
        click.echo(empty, err=True)
        return
    lines = [[name.replace("_", " ").upper() for name in columns]]
    lines += [[printable(_text(row[name])) for name in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, list):
        return ",".join(value)
    return "-" if value in (None, "") else str(value)
