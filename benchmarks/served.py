"""The rows that are measured on the quiet fleet, which the replay server serves."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterator
from pathlib import Path

import click

from benchmarks.rig import Rig, Run, serving
from benchmarks.table import Row, ratio

PARTS = ("polls", "growth", "pages")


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
    yield ratio("First poll, time", first.seconds, seconds, "s", 0.4)
    yield ratio("Later poll, time", later.seconds, seconds, "s", 0.12)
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
    return Row("Database growth a day, quiet fleet", "", megabytes, 5, " MB")


def rows(scratch: Path, pools: int, parts: Collection[str]) -> Iterator[Row]:
    if not set(PARTS).intersection(parts):
        return
    with (
        serving(scratch / "large", pools) as large,
        serving(scratch / "small", pools // 10) as small,
    ):
        if "polls" in parts:
            yield from poll_rows(large, small, pools)
        for rig in (large, small):  # latency does not bear on the rest
            rig.configure(latency_ms=0)
        if "growth" in parts:
            yield growth_row(large, pools, "polls" in parts)
        if "pages" in parts:
            yield from page_rows(large, small)
