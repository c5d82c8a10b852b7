"""Measures nodegap against its targets, prints a table, and exits 1 if it misses any."""

from __future__ import annotations

import json
import math
import os
import platform
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.rig import AS_OF, ROOT, Rig, Run, serving

CASE = ROOT / "tests/cases/core/placement-group-11-of-16/input"
PARTS = ("polls", "pages", "growth", "diagnose")


@dataclass(frozen=True)
class Row:
    measure: str
    figures: str
    value: float
    target: float
    unit: str = " ×"

    @property
    def met(self) -> bool:
        return self.value <= self.target

    def __str__(self) -> str:
        result, target = (
            f"{self.value:.{0 if self.value >= 100 else 2}f}{self.unit}",
            f"{self.target:g}{self.unit}",
        )
        cells = (self.measure, self.figures, result, target, "yes" if self.met else "NO")
        return f"| {' | '.join(cells)} |"


def ratio(measure: str, ours: float, theirs: float, unit: str, target: float) -> Row:
    digits = 1 if unit == "s" else 0
    figures = f"{ours:.{digits}f} against {theirs:.{digits}f} {unit}"
    return Row(measure, figures, ours / theirs, target)


def polls(rig: Rig, pools: int) -> tuple[Run, Run]:
    rig.run("dashboard", "source", "add", "fleet", "--region", "us-east-1")
    first, later = rig.run("dashboard", "poll"), rig.run("dashboard", "poll")
    incidents = json.loads(rig.run("dashboard", "incidents", "--format", "json").output)
    if len(incidents) != len(range(0, pools, 100)):
        raise SystemExit(f"{pools} pools gave {len(incidents)} incidents, not one for each 100.")
    for name, run in (("first", first), ("later", later)):
        click.echo(f"{pools} pools, {name} poll: {run.cpu_seconds:.1f} s of CPU", err=True)
    return first, later


def poll_rows(large: Rig, small: Rig, pools: int) -> Iterator[Row]:
    baseline = large.run("benchmarks.baseline")
    seconds = float(baseline.output)  # its reading alone, without its start
    large.configure()  # forgets the answers that it has encoded, so that both programs start cold
    first, later = polls(large, pools)
    tenth, _ = polls(small, pools // 10)
    peak = max(first.megabytes, later.megabytes)
    yield ratio("First poll, time", first.seconds, seconds, "s", 0.6)
    yield ratio("Later poll, time", later.seconds, seconds, "s", 0.25)
    yield ratio("Later poll, calls", later.calls, baseline.calls, "calls", 0.25)
    yield ratio("Peak memory of a poll", peak, baseline.megabytes, "MB", 1.5)
    yield ratio("Ten times the pools, time", first.seconds, tenth.seconds, "s", 11)
    yield ratio("Ten times the pools, memory", first.megabytes, tenth.megabytes, "MB", 11)


def page_rows(large: Rig, small: Rig) -> Iterator[Row]:
    many, few = (
        json.loads(rig.run("benchmarks.pages", database="pages").output) for rig in (large, small)
    )
    for page, measured in many.items():
        if not measured or not few[page]:
            yield Row(f"{page} page, p95", "did not load", math.inf, 200, " ms")
            continue
        milliseconds, queries = measured
        yield Row(f"{page} page, p95", "", milliseconds, 200, " ms")
        yield ratio(f"{page} page, ten times the pools", queries, few[page][1], "queries", 1)


def growth_row(rig: Rig, pools: int, polled: bool) -> Row:
    if not polled:
        polls(rig, pools)
    megabytes = float(rig.run("benchmarks.growth").output)
    return Row("Database growth a day", "", megabytes, 5, " MB")


def diagnose_row(rig: Rig) -> Row:
    runs = [rig.run("dashboard", "diagnose", str(CASE), "--at", AS_OF, exits=1) for _ in range(5)]
    return Row("`nodegap diagnose`", "", statistics.median(run.seconds for run in runs), 1, " s")


def rows(large: Rig, small: Rig, pools: int, parts: tuple[str, ...]) -> Iterator[Row]:
    if "polls" in parts:
        yield from poll_rows(large, small, pools)
    for rig in (large, small):  # latency does not bear on the rest
        rig.configure(latency_ms=0)
    if "growth" in parts:
        yield growth_row(large, pools, "polls" in parts)
    if "pages" in parts:
        yield from page_rows(large, small)
    if "diagnose" in parts:
        yield diagnose_row(small)


@click.command(help=__doc__)
@click.option("--pools", type=click.IntRange(10), default=2000, help="The targets are for 2,000.")
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(pools: int, only: tuple[str, ...]) -> None:
    click.echo(f"{pools} pools, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    click.echo("| Measure | Figures | Result | At most | Met |\n|---|---|---|---|---|")
    missed = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(Path(scratch, "large"), pools) as large,
        serving(Path(scratch, "small"), pools // 10) as small,
    ):
        for row in rows(large, small, pools, only):
            click.echo(row)
            missed |= not row.met
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
