"""Sets Django up for the commands that use the database."""

from __future__ import annotations

import os
from collections.abc import Sequence

import click

SETTINGS = "dashboard.settings"


class StartupError(click.ClickException):
    exit_code = 2


def setup_django(*, migrate: bool = True) -> None:
    """Load the settings and bring the database up to date. A bad setting is named, and exits 2."""
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.db import DatabaseError

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS)
    try:
        django.setup()
        if migrate:
            _migrate()
    except ImproperlyConfigured as error:
        raise StartupError(str(error)) from error
    except DatabaseError as error:
        raise StartupError(f"The database cannot be used: {error}") from error


def run_django_command(arguments: Sequence[str], program: str = "manage.py") -> None:
    from django.core.management import execute_from_command_line

    try:
        setup_django(migrate=False)
    except StartupError as error:
        error.show()
        raise SystemExit(error.exit_code) from error
    execute_from_command_line([program, *arguments])


def _migrate() -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
