"""`nodegap diagnose`: one diagnosis, with no database."""

from __future__ import annotations

from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from dashboard.cli.inputs import (
    Account,
    Input,
    account_options,
    at_option,
    live_option,
    read_input,
    show,
)
from dashboard.cli.progress import progress

if TYPE_CHECKING:
    from capacity.reports.diagnosis.result import Result


@click.command("diagnose")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@live_option
@account_options
@at_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "markdown", "sarif"]),
    default="text",
    show_default=True,
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    default="error",
    show_default=True,
    help="Exit 1 if a finding has this severity or a higher one.",
)
@click.option(
    "--ignore", multiple=True, metavar="RULE", help="Hide a rule's findings. May be repeated."
)
@click.option(
    "--verbose",
    "-v",
    is_flag=True,
    help="Print all evidence, and every skipped file, cause ruled out and rule not checked.",
)
def command(
    paths: tuple[str, ...],
    live: bool,
    at: datetime | None,
    form: str,
    fail_on: str,
    ignore: tuple[str, ...],
    verbose: bool,
    **account: Any,
) -> None:
    """Say why pools have fewer nodes than they asked for.

    PATHs are AWS CLI output and config files, or folders of them, and - is standard input. With no
    PATH, the account is read. Exits 1 on an error finding, and 2 if the input cannot be used.
    """
    ignored = _rule_ids(ignore)
    given = read_input(paths, live, at, Account(**account), verbose)
    with progress("Running the rules"):
        result = _diagnose(given, ignored)
    result.verbose = verbose
    text = import_module(f"capacity.reports.diagnosis.as_{form}").render(result)
    show(text)
    if any(finding.severity in ("error", fail_on) for _, finding in result.findings()):
        raise SystemExit(1)


def _rule_ids(given: tuple[str, ...]) -> set[str]:
    from difflib import get_close_matches

    from capacity.rules import RULES

    known = [rule.id for rule in RULES]
    names = {name.strip() for text in given for name in text.split(",")} - {""}
    for name in sorted(names.difference(known)):
        nearest = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
        raise click.BadParameter(f"no rule is called {name!r}.{nearest}", param_hint="--ignore")
    return names


def _diagnose(given: Input, ignored: set[str]) -> Result:
    from capacity.readers.assemble.missing import missing_commands
    from capacity.reports.diagnosis.result import Result
    from capacity.rules import RULES, diagnose

    result = Result([], {rule.id: rule.title for rule in RULES}, given.notes)
    for snapshot in given.snapshots:
        diagnosis = diagnose(snapshot)
        kept = [finding for finding in diagnosis.findings if finding.rule not in ignored]
        result.ignored += len(diagnosis.findings) - len(kept)
        diagnosis.findings = kept
        diagnosis.not_checked = [e for e in diagnosis.not_checked if e.rule not in ignored]
        result.diagnoses.append(diagnosis)
        if not given.live:
            result.commands += missing_commands(diagnosis, given.loaded.documents)
    return result
