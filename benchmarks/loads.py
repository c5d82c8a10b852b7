"""The rows that need no server. Each sets a load beside a lighter one, in CPU time."""

from __future__ import annotations

import json
import shutil
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.rig import AS_OF, ROOT, Rig
from benchmarks.table import Row, ratio

CASE = ROOT / "tests/cases/core/placement-group-11-of-16/input"


class Processed(NamedTuple):
    cpu: float
    findings: int
    checked: int  # fixes that passed their check
    megabytes: float


def process(rig: Rig, writer: str, *words: object) -> Processed:
    """Write an account with that module, and process it into a database of its own."""
    account = str(rig.folder / "account")
    rig.run(writer, account, *map(str, words))
    run = rig.run("benchmarks.processing", account)
    shutil.rmtree(rig.folder)
    return Processed(**json.loads(run.output), megabytes=run.megabytes)


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise SystemExit(otherwise)


def idle_rows(rig: Rig, pools: int) -> Iterator[Row]:
    idle = pools * 3 // 20
    some, none = (process(rig, "benchmarks.fleet", pools, f"--idle={n}") for n in (idle, 0))
    require(some.findings == none.findings + idle, "Not every idle reservation was reported.")
    yield ratio(f"{idle} idle reservations against none, CPU", some.cpu, none.cpu, "s", 2)
    yield ratio("The same, memory", some.megabytes, none.megabytes, "MB", 2)
    crowded = process(rig, "benchmarks.fleet", pools, f"--idle={idle}", "--crowded")
    yield ratio("The same in the pools' own zone, CPU", crowded.cpu, none.cpu, "s", 2)


def short_rows(rig: Rig, pools: int) -> Iterator[Row]:
    sizes = pools // 4, max(1, pools // 40)
    many, few = (process(rig, "benchmarks.fleet", n, "--short-every=1") for n in sizes)
    require((many.checked, few.checked) == sizes, "Not every short pool got a checked fix.")
    yield ratio(f"{sizes[0]} short pools against {sizes[1]}, CPU", many.cpu, few.cpu, "s", 12)


def group_rows(rig: Rig, pools: int) -> Iterator[Row]:
    nodes = 2 * pools
    large, small = (process(rig, "benchmarks.large_group", n) for n in (nodes, nodes // 10))
    measure = f"One group of {nodes:,} nodes and {10 * nodes:,} activities against a tenth, CPU"
    yield ratio(measure, large.cpu, small.cpu, "s", 12)


def churn_rows(rig: Rig, pools: int) -> Iterator[Row]:
    measured = json.loads(rig.run("benchmarks.churn", str(max(1, pools // 100))).output)
    shutil.rmtree(rig.folder)
    (cpu, memory), (first_cpu, first_memory) = measured["later"], measured["first"]
    churn = f"{measured['replacements']:,} replacements an hour"
    yield ratio(f"A poll after 40 days of {churn} against day 1, CPU", cpu, first_cpu, "s", 1.5)
    yield ratio("The same, memory", memory, first_memory, "MB", 1.5)
    yield Row("Database growth a day, under that churn", "", measured["growth"], 5, " MB")


def one_line_rows(rig: Rig, pools: int) -> Iterator[Row]:
    megabytes, line, indented = json.loads(rig.run("benchmarks.one_line", str(4 * pools)).output)
    measure = f"A Kubernetes dump of {megabytes:.1f} MB on one line against indented, CPU"
    yield ratio(measure, line, indented, "s", 1.5)


def diagnose_rows(rig: Rig, pools: int) -> Iterator[Row]:
    runs = [rig.run("dashboard", "diagnose", str(CASE), "--at", AS_OF, exits=1) for _ in range(5)]
    seconds = statistics.median(run.seconds for run in runs)
    yield Row("`nodegap diagnose` on one case", "", seconds, 1, " s")


PARTS: dict[str, Callable[[Rig, int], Iterator[Row]]] = {
    "diagnose": diagnose_rows,
    "idle": idle_rows,
    "short": short_rows,
    "group": group_rows,
    "churn": churn_rows,
    "one-line": one_line_rows,
}
