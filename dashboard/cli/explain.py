"""`nodegap explain`: why a pool or an instance does not use a reservation."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dashboard.cli.inputs import (
    Account,
    Unusable,
    account_options,
    at_option,
    live_option,
    read_input,
    show,
)

if TYPE_CHECKING:
    from capacity.core.findings import Comparison
    from capacity.core.pools import Pool
    from capacity.core.resources import Instance
    from capacity.core.snapshot import Snapshot

_NAMES_SHOWN = 10


@click.command("explain")
@click.argument("subject")
@click.argument("rest", nargs=-1, metavar="[RESERVATION] [PATH]...")
@live_option
@account_options
@at_option
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)
def command(
    subject: str, rest: tuple[str, ...], live: bool, at: datetime | None, form: str, **account: Any
) -> None:
    """Show why a pool or an instance does not use a reservation.

    SUBJECT is a pool's name or an instance id. Without RESERVATION, it is compared with every
    current reservation, the closest match first. With no PATH, the account is read.
    """
    from capacity.reports.diagnosis.as_json import comparison_json
    from capacity.reports.diagnosis.as_text import render_comparison

    reservation, paths = (rest[0], rest[1:]) if rest and _is_reservation(rest[0]) else (None, rest)
    snapshots = read_input(paths, live, at, Account(**account)).snapshots
    comparisons = _compare(snapshots, subject, reservation)
    if form == "json":
        click.echo(json.dumps({"comparisons": list(map(comparison_json, comparisons))}, indent=2))
    else:
        show("\n\n".join(map(render_comparison, comparisons)))


def _is_reservation(word: str) -> bool:
    looks_like_one = word.startswith(("cr-", "arn:")) or "aws_ec2_capacity_" in word
    return looks_like_one and not Path(word).exists()


def _find(snapshot: Snapshot, name: str) -> Pool | Instance | None:
    pools = sorted(snapshot.pools, key=lambda pool: not pool.live)
    named = (pool for pool in pools if name in (pool.name, pool.group_name))
    return snapshot.instances.get(name) or next(named, None)


def _compare(snapshots: list[Snapshot], name: str, wanted: str | None) -> list[Comparison]:
    from capacity.analysis.explanation import explain
    from capacity.analysis.matching import TYPE

    found = [(snapshot, subject) for snapshot in snapshots if (subject := _find(snapshot, name))]
    if not found:
        pools = (pool.name for snapshot in snapshots for pool in snapshot.pools)
        raise Unusable(f"no pool or instance is called {name!r}. Pools: {_some(pools)}")
    comparisons = [
        explain(subject, reservation, snapshot.subnets.values())
        for snapshot, subject in found
        for reservation in snapshot.reservations.values()
        if (
            wanted in (reservation.id, reservation.arn)
            if wanted
            else reservation.state == "active" or reservation.upcoming
        )
    ]
    if not comparisons:
        known = _some(key for snapshot, _ in found for key in snapshot.reservations)
        missing = f"reservation {wanted!r}" if wanted else "current reservation"
        raise Unusable(
            f"no {missing} was read in the account and region of {name!r}. Read: {known}"
        )
    return sorted(comparisons, key=lambda c: (c.row(TYPE).verdict != "match", len(c.blockers)))


def _some(names: Iterable[str]) -> str:
    from capacity.reports.diagnosis.wording import printable

    known = sorted(set(names))
    more = " and more" if known[_NAMES_SHOWN:] else ""
    return printable(", ".join(known[:_NAMES_SHOWN]) or "none") + more
