"""`nodegap preflight`: would a pool get so many nodes?"""

from __future__ import annotations

import json
from datetime import datetime
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import click

from dashboard.cli.inputs import (
    Account,
    Unusable,
    account_options,
    at_option,
    live_option,
    moment,
    read_input,
    show,
    tell,
)

if TYPE_CHECKING:
    from capacity.core.pools import Pool
    from capacity.core.snapshot import Snapshot

_FAILURES = ["no-go", "unknown", "depends-on-stock"]


@click.command("preflight")
@click.argument("name", metavar="POOL")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    metavar="N",
    help="The total number of nodes needed. The default is the pool's desired capacity, or else "
    "its maximum size.",
)
@click.option(
    "--when",
    metavar="TIME",
    callback=moment,
    help="When the nodes are needed, as an ISO 8601 time.",
)
@live_option
@account_options
@at_option
@click.option(
    "--offers", is_flag=True, help="Ask AWS for Capacity Blocks and Spot placement scores too."
)
@click.option(
    "--block-hours",
    type=click.IntRange(min=1),
    default=24,
    metavar="N",
    show_default=True,
    help="The length of the Capacity Blocks to ask for.",
)
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@click.option(
    "--fail-on",
    type=click.Choice(_FAILURES),
    default="no-go",
    show_default=True,
    help="Exit 1 on this verdict or a worse one.",
)
def command(
    name: str,
    paths: tuple[str, ...],
    count: int | None,
    when: datetime | None,
    live: bool,
    at: datetime | None,
    offers: bool,
    block_hours: int,
    form: str,
    fail_on: str,
    **account: Any,
) -> None:
    """Say whether a pool would get N nodes, and what would stop it.

    POOL names a running pool, or one in a config file. With no PATH, the account is read. Exits 1
    for no-go, and 2 if the input cannot be used or has no such pool.
    """
    from capacity.analysis.preflight import TooMany, Verdict, preflight
    from capacity.collect.access import Access
    from capacity.reports.preflight import as_json, as_text
    from capacity.rules import RULES
    from capacity.wording import utc

    if offers and paths and not live:
        raise click.UsageError("--offers needs --live.")
    checks = []
    for snapshot, pool in _named(read_input(paths, live, at, Account(**account)).snapshots, name):
        try:
            answer = preflight(RULES, snapshot, pool, count, when)
        except TooMany as error:
            raise click.BadParameter(str(error), param_hint="--count") from error
        if when and (answer.at - when).total_seconds() > 600:
            tell([f"--when is before the data, so the answer is for {utc(answer.at)}"])
        found = None
        if offers:
            from capacity.collect.aws.offers import read_offers

            found = read_offers(Access(account["profile"]), snapshot, answer, block_hours)
        checks.append((snapshot, answer, found))

    verdict = min((answer.verdict for _, answer, _ in checks), key=list(Verdict).index)
    if form == "json":
        rules = list(dict.fromkeys(rule for _, answer, _ in checks for rule in answer.rules))
        pools = [as_json(*check) for check in checks]
        click.echo(json.dumps({"verdict": verdict, "rules": rules, "pools": pools}, indent=2))
    else:
        show("\n\n".join(as_text(*check) for check in checks))
    if verdict in _FAILURES[: _FAILURES.index(fail_on) + 1]:
        raise SystemExit(1)


def _named(snapshots: list[Snapshot], name: str) -> list[tuple[Snapshot, Pool]]:
    """A name may stand in several regions, and both live and in a file."""
    from capacity.reports.diagnosis.wording import printable
    from capacity.wording import few

    pools = [(snapshot, pool) for snapshot in snapshots for pool in snapshot.pools]
    if found := [entry for entry in pools if name in (entry[1].name, entry[1].group_name)]:
        return found
    names = sorted({pool.name for _, pool in pools})
    near = [other for other in names if name.lower() in other.lower()]
    near = list(dict.fromkeys(near + get_close_matches(name, names)))
    hint = f"Did you mean {few(near)}?" if near else f"Pools: {few(names, 10) or 'none'}"
    raise Unusable(printable(f"no pool is called {name!r}. {hint}"))
