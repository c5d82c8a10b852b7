"""A backup is one SQLite file, whatever the database, so it also moves data between the two."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, Error, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.db.utils import ConnectionHandler

from dashboard.models import Scope, Source

FILE = "backup"  # the file's alias among the connections


class BackupError(Exception):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path}: {getattr(cause, 'strerror', None) or cause}")


def back_up(path: Path) -> None:
    """A copy of one moment, taken while polls go on. The file appears only once it is whole."""
    try:
        if path.exists():
            raise BackupError(path, "it exists already, and is never overwritten")
        with TemporaryDirectory(dir=path.parent, prefix=".nodegap-") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            _write(draft)
            draft.rename(path)
    except (OSError, Error) as error:
        raise BackupError(path, error) from error


def restore(path: Path, *, overwrite: bool = False) -> None:
    """Replaces everything in one transaction. The file itself is left as it is."""
    in_use = Source.with_removed.exists() or get_user_model().objects.exists()
    if in_use and not overwrite:
        raise BackupError(path, "the database is not empty; --force replaces all that it holds")
    try:
        with TemporaryDirectory(dir=settings.DATA_DIR) as folder:
            copy = shutil.copyfile(path, Path(folder, "copy"))
            _check_whole(copy, path)
            with _opened(copy) as file:
                _check_version(file, path)
                _migrate(file)
                with transaction.atomic():
                    _copy_all(FILE, connection)
                    Scope.with_removed.update(lease_token="", lease_until=None, queued_until=None)
    except (OSError, Error) as error:
        raise BackupError(path, error) from error


def _write(draft: Path) -> None:
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(draft)])
        return
    with _opened(draft) as file:
        _migrate(file)
        with transaction.atomic(), transaction.atomic(FILE), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            _copy_all(DEFAULT_DB_ALIAS, file)


@contextmanager
def _opened(path: Path) -> Iterator[BaseDatabaseWrapper]:
    options = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    file = connections[FILE] = ConnectionHandler({DEFAULT_DB_ALIAS: {}, FILE: options})[FILE]
    try:
        yield file
    finally:
        file.close()
        del connections[FILE]


def _check_whole(copy: Path, path: Path) -> None:
    try:
        with closing(sqlite3.connect(copy)) as file:
            (verdict,) = file.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = error
    if verdict != "ok":
        raise BackupError(path, f"it is damaged, or no backup ({verdict})")


def _check_version(file: BaseDatabaseWrapper, path: Path) -> None:
    loader = MigrationExecutor(file).loader
    applied = {key for key in loader.applied_migrations if key[0] == "dashboard"}
    if not applied:
        raise BackupError(path, "it is no backup of nodegap")
    replaced = {key for squashed in loader.replacements.values() for key in squashed.replaces}
    if applied - loader.disk_migrations.keys() - replaced:
        raise BackupError(path, "a later version of nodegap made it; upgrade first")


def _migrate(file: BaseDatabaseWrapper) -> None:
    executor = MigrationExecutor(file)
    executor.migrate(executor.loader.graph.leaf_nodes())


def _copy_all(origin: str, target: BaseDatabaseWrapper) -> None:
    models = [m for m in apps.get_models(include_auto_created=True) if not m._meta.proxy]
    tables = [model._meta.db_table for model in models]
    target.ops.execute_sql_flush(target.ops.sql_flush(no_style(), tables))
    for model in models:
        _copy_table(model, origin, target)
    with target.cursor() as cursor:
        for statement in target.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy_table(model: type[Model], origin: str, target: BaseDatabaseWrapper) -> None:
    """Plain inserts, because saving a model would give its automatic times new values."""
    fields, quote = model._meta.local_concrete_fields, target.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({marks})"
    stored = model._base_manager.using(origin).order_by()
    rows = (
        [field.get_db_prep_save(value, target) for field, value in zip(fields, row, strict=True)]
        for row in stored.values_list(*(field.attname for field in fields)).iterator()
    )
    with target.cursor() as cursor:
        while batch := list(islice(rows, 1000)):
            cursor.executemany(insert, batch)
