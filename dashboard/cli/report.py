"""`nodegap report`: one incident, for people who were not there."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from capacity.reports.incident import FORMATS
from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django

BY_SUFFIX = {f".{details.suffix}": name for name, details in FORMATS.items()}


@click.command("report")
@click.argument("incident_id", metavar="ID", type=int)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS)),
    help="csv gives the timeline, and support gives the text for an AWS Support case. The default "
    "follows the suffix of --output, or is markdown.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file instead of standard output.",
)
@click.option("--redact", is_flag=True, help="Replace account ids, resource ids and names.")
def command(incident_id: int, form: str | None, output: Path | None, redact: bool) -> None:
    """Export the report of an incident. `nodegap incidents` lists the IDs."""
    file = None if output == Path("-") else output
    form = form or BY_SUFFIX.get(file.suffix.lower() if file else "", "markdown")
    if form == "pdf" and file is None and sys.stdout.isatty():
        raise Unusable("A PDF cannot be shown in a terminal. Add --output FILE.")
    setup_django()
    from dashboard.models import Incident
    from dashboard.services.incidents import reports

    incident = Incident.objects.filter(pk=incident_id).first()
    if incident is None:
        raise Unusable(f"There is no incident {incident_id}. `nodegap incidents` lists them.")
    content = reports.export(incident, form, redact=redact)
    if file is None:
        click.echo(content, nl=False)
        return
    try:
        file.write_bytes(content)
    except OSError as error:
        raise Unusable(f"{file} cannot be written: {error.strerror}.") from error
    click.echo(f"Wrote {file}.", err=True)
