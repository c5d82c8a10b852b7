"""`nodegap incidents`: open ones first, and the newest first."""

from __future__ import annotations

import click

from dashboard.cli.startup import setup_django
from dashboard.cli.tables import format_option, show

KEYS = (
    *("id", "subject", "rule", "state", "confidence", "summary", "account_id", "region"),
    *("requested", "obtained", "unit", "usd_per_hour"),
    *("started_at", "opened_at", "frozen_since", "acknowledged_at", "resolved_at", "ending"),
    "owner",
)
COLUMNS = ("id", "state", "source", "region", "subject", "rule", "started_at", "summary")


@click.command("incidents")
@format_option
def command(form: str) -> None:
    """List incidents, open and resolved."""
    setup_django()
    from django.db.models import F

    from capacity.reports.diagnosis.wording import printable
    from dashboard.models import Incident
    from dashboard.services.incidents import pending

    listed = Incident.objects.order_by("state", "-id")
    rows = [
        {**row, "ending": row["ending"] or None}
        for row in listed.values(*KEYS, source=F("scope__source__name"))
    ]
    show(
        rows,
        form,
        COLUMNS,
        "No incidents are recorded. `nodegap source list` shows what is watched.",
    )
    if form == "text":
        for opening in pending.openings():
            note = f"About to open: {opening.subject} in {opening.source} ({opening.rule})"
            click.echo(printable(note), err=True)
