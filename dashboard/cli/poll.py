"""`nodegap poll`: poll every source once."""

from __future__ import annotations

from concurrent.futures import Future
from typing import TYPE_CHECKING

import click

from dashboard.cli.startup import exit_on_signals, setup_django

if TYPE_CHECKING:
    from dashboard.models import PollRun, Scope

SLOW_SECONDS = 10


@click.command("poll")
def command() -> None:
    """Read every source, diagnose, store, and deliver due alerts.

    Exits 1 if a source could be read only in part, or not at all.
    """
    exit_on_signals(failing=True)
    setup_django()
    from django.db import OperationalError
    from django.utils import timezone

    from dashboard.services import alerts
    from dashboard.services.maintenance import retention
    from dashboard.services.polling import scheduler

    background = scheduler.Background()  # so that a slow source holds back no other's alerts
    background.repeat(alerts.deliver_due, SLOW_SECONDS, first_after=SLOW_SECONDS)
    try:
        whole = [_report(scope, poll) for scope, poll in scheduler.poll_all()]
        background.stop(patience=60)
    except SystemExit:
        background.stop()
        raise
    if not whole:
        click.echo("No source to poll. Add one: nodegap source add NAME --region REGION", err=True)
    try:
        scheduler.send_alerts()
        retention.prune(timezone.now())
    except OperationalError as error:
        if all(whole):
            raise
        # A full disk has failed the poll too, and that status is the one that scripts expect.
        click.echo(f"Alerts and old history were left for the next poll: {error}", err=True)
    raise SystemExit(0 if all(whole) else 1)


def _report(scope: Scope, poll: Future[PollRun | None]) -> bool:
    from capacity.reports.diagnosis.wording import printable
    from dashboard.services.sources import scopes

    def say(text: str, *, err: bool = False) -> None:
        click.echo(printable(f"{scope}: {text}"), err=err)

    error = poll.exception()
    if not (run := None if error else poll.result()):
        if not error and scopes.duplicates().filter(pk=scope.pk).exists():
            say("another source reads this account and region, so it is polled only once")
            return True
        cause = error or "another process is polling this source, or the source was removed"
        say(f"nothing was stored: {cause}", err=True)
        return False
    if run.outcome != run.Outcome.FAILED:
        say(f"read in {run.seconds:.1f} s; {_counts(scope)}")
    if twin := scopes.polled_twin(scope):
        say(f"{twin} reads this account with other clusters, so alerts come twice", err=True)
    if run.outcome != run.Outcome.WHOLE:
        say(f"not read whole: {run.problem}", err=True)
    elif scope.is_listing and run.problem:
        say(f"the enabled regions are not known: {run.problem}", err=True)
    return run.outcome == run.Outcome.WHOLE


def _counts(scope: Scope) -> str:
    from dashboard.services.incidents import pending

    if scope.region == scope.ACCOUNTS:
        return f"accounts: {scope.source.members.count()}"
    if scope.region == scope.REGIONS:
        return f"regions to poll: {scope.source.scopes.count()}"
    pools, incidents = scope.pools.filter(gone_at=None), scope.incidents.filter(state="open")
    counts = f"pools: {pools.count()}, open incidents: {incidents.count()}"
    waiting = len(pending.openings(pk=scope.pk))
    return f"{counts}, about to open: {waiting}" if waiting else counts
