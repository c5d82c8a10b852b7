"""Prints the megabytes a day by which quiet polls grow a database that has had its first."""

from __future__ import annotations

from pathlib import Path

from dashboard.cli.startup import setup_django

POLLS = 10


def size() -> int:
    """In bytes, without the latest poll's documents, which each poll replaces."""
    from django.db import connection

    from dashboard.models import ScopeData

    with connection.cursor() as cursor:
        cursor.execute("VACUUM")  # free pages would hide growth
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    latest = sum(len(x) for row in ScopeData.objects.values_list("documents", "cache") for x in row)
    return Path(connection.settings_dict["NAME"]).stat().st_size - latest


def main() -> None:
    setup_django()
    from django.conf import settings

    from dashboard.models import PollRun, Scope
    from dashboard.services.polling import poller

    scope, before = Scope.objects.get(), size()
    for _ in range(POLLS):
        run = poller.poll(scope.pk, even_if_not_due=True)
        if run is None or run.outcome != PollRun.Outcome.WHOLE:
            raise SystemExit("A poll was not whole.")
    print((size() - before) / POLLS * 86_400 / settings.POLL_SECONDS / 1e6)


if __name__ == "__main__":
    main()
