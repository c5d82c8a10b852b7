"""`nodegap diagnose`: one diagnosis, with no database."""

from __future__ import annotations

from datetime import UTC, datetime

import click


@click.command("diagnose")
@click.argument("paths", nargs=-1)
@click.option("--at")
@click.option("--region")
@click.option("--format", "form", type=click.Choice(["json"]), default="json")
def command(paths: tuple[str, ...], at: str | None, region: str | None, form: str) -> None:
    """Name the cause of each shortfall."""
    from capacity.readers.assemble import assemble
    from capacity.readers.load import load_paths
    from capacity.reports.diagnosis import as_json
    from capacity.reports.diagnosis.result import Result
    from capacity.rules import diagnose

    loaded = load_paths(paths)
    moment = datetime.fromisoformat(at) if at else datetime.now(UTC)
    result = Result(
        [diagnose(s) for s in assemble(loaded.documents, moment, region)], notes=loaded.notes
    )
    click.echo(as_json.render(result))
    raise SystemExit(int(any(f.severity == "error" for _, f in result.findings())))
