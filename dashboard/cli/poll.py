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

    Exits 1 if a source could not be read whole.
    """
    exit_on_signals(failing=True)
    setup_django()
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
    scheduler.send_alerts()
    retention.prune(timezone.now())
    raise SystemExit(0 if all(whole) else 1)


def _report(scope: Scope, poll: Future[PollRun | None]) -> bool:
    from capacity.reports.diagnosis.wording import printable

    error = poll.exception()
    if not (run := None if error else poll.result()):
        cause = error or "another process holds it, or it was removed"
        click.echo(printable(f"{scope}: nothing was stored: {cause}"), err=True)
        return False
    if run.outcome != run.Outcome.FAILED:
        pools, incidents = scope.pools.filter(gone_at=None), scope.incidents.filter(state="open")
        counts = f"pools: {pools.count()}, open incidents: {incidents.count()}"
        click.echo(printable(f"{scope}: read in {run.seconds:.1f} s; {counts}"))
    if twin := _twin(scope):
        click.echo(
            printable(f"{scope}: {twin} reads this account too, so alerts come twice"), err=True
        )
    if run.outcome != run.Outcome.WHOLE:
        click.echo(printable(f"{scope}: not read whole: {run.problem}"), err=True)
    return run.outcome == run.Outcome.WHOLE


def _twin(scope: Scope) -> Scope | None:
    from dashboard.models import Scope, Source

    account = Source.with_removed.filter(pk=scope.source_id).exclude(account_id="")
    others = Scope.objects.filter(
        region=scope.region, source__kind=Source.Kind.AWS, pk__lt=scope.pk
    )
    return others.filter(source__account_id__in=account.values("account_id")).first()
