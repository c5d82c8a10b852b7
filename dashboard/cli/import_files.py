"""`nodegap import`: saved files into the dashboard."""

from __future__ import annotations

from datetime import datetime

import click

from capacity.wording import utc
from dashboard.cli.inputs import Unusable, at_option, refusing_bad_input, tell
from dashboard.cli.startup import setup_django


@click.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="DIR...")
@at_option
@click.option("--name", help='The source to store them under.  [default: "import ACCOUNT"]')
@click.option("--region", help="The region to pick among the files, or to use if they name none.")
def command(
    paths: tuple[str, ...], at: datetime | None, name: str | None, region: str | None
) -> None:
    """Store saved files in the dashboard. Sends no alerts."""
    setup_django()
    from capacity.readers.load import load_paths
    from capacity.reports.diagnosis.wording import printable
    from dashboard.services import sources
    from dashboard.services.polling import storing
    from dashboard.services.sources import importing

    try:
        with refusing_bad_input():
            loaded = load_paths(paths)
            scopes = importing.store_files(loaded, at, name, region)
    except (sources.SourceError, storing.OutOfOrder) as error:
        raise Unusable(printable(f"{error} Give these files another --name.")) from error
    tell(list(dict.fromkeys(loaded.notes)))
    for scope in scopes:
        incidents = scope.incidents.filter(state="open").count()
        when = utc(scope.polled_at)
        click.echo(printable(f"Stored {scope} as of {when}; open incidents: {incidents}"))
