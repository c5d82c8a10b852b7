"""Runs the `nodegap` command in this process."""

import json

from click.testing import CliRunner

from dashboard.cli import main
from tests.support.cases import AT


def nodegap(*words, stdin=None):
    return CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)


def diagnose_json(*words, at=AT, stdin=None):
    moment = ["--at", at.isoformat()] if at else []
    run = nodegap("diagnose", *words, *moment, "--format", "json", stdin=stdin)
    assert run.exit_code in (0, 1), run.stderr
    return json.loads(run.stdout)


def outcome(report):
    """What must not depend on how the input was saved."""
    return {key: report[key] for key in ("pools", "findings", "not_checked", "scopes")}
