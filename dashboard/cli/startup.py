"""Starts and stops the commands that use the database."""

from __future__ import annotations

import os
import signal
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import click

from dashboard.cli.inputs import Unusable

MIGRATION_LOCK = 0x6E6F6465  # any number that every process agrees on


def setup_django(*, migrate: bool = True) -> None:
    """Load the settings and bring the database up to date. A bad setting is named, and exits 2."""
    import django

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    with _naming_faults():
        django.setup()
        if migrate:
            _migrate()
    if context := click.get_current_context(silent=True):
        context.with_resource(_naming_faults())


def run_django_command(arguments: Sequence[str], program: str = "manage.py") -> None:
    from django.core.management import execute_from_command_line

    try:
        setup_django(migrate=False)
    except Unusable as error:
        error.show()
        raise SystemExit(error.exit_code) from error
    execute_from_command_line([program, *arguments])


def exit_on_signals(*, failing: bool) -> None:
    """Ctrl-C and SIGTERM unwind the main thread. A second one ends the process at once."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise SystemExit(128 + number if failing else 0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


@contextmanager
def _naming_faults() -> Iterator[None]:
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    try:
        yield
    except ImproperlyConfigured as error:
        raise Unusable(str(error)) from error
    except (Error, sqlite3.Error) as error:
        from django.db import connection

        name = connection.settings_dict["NAME"]
        raise Unusable(f"The database {name} cannot be used: {error}") from error


def _migrate() -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    with _one_at_a_time():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Either lock ends with its connection, so a killed process leaves none behind."""
    from django.conf import settings
    from django.db import connection

    if connection.vendor == "postgresql":
        with closing(connection.copy()) as lock, lock.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
            yield
    else:
        with closing(sqlite3.connect(settings.DATA_DIR / "migration.lock", timeout=600)) as file:
            file.execute("BEGIN EXCLUSIVE")
            yield
