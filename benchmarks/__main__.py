"""Measures nodegap against its targets, prints a table, and exits 1 if it misses any."""

from __future__ import annotations

import os
import platform
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import click

from benchmarks import loads, served
from benchmarks.rig import Rig
from benchmarks.table import HEADING, Row

PARTS = (*served.PARTS, *loads.PARTS)


def rows(scratch: Path, pools: int, parts: Collection[str]) -> Iterator[Row]:
    yield from served.rows(scratch, pools, parts)
    for part, measure in loads.PARTS.items():
        if part in parts:
            yield from measure(Rig(scratch / part), pools)


@click.command(help=__doc__)
@click.option(
    "--pools",
    type=click.IntRange(10),
    default=2000,
    help="Every load is scaled with this. The targets are for 2,000.",
)
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--skip", type=click.Choice(PARTS), multiple=True)
def main(pools: int, only: tuple[str, ...], skip: tuple[str, ...]) -> None:
    click.echo(f"{pools} pools, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    click.echo(HEADING)
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch), pools, set(only) - set(skip)):
            click.echo(row)
            missed |= not row.met
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
