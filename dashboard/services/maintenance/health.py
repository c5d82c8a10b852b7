"""Whether this process can serve pages. AWS is not checked: pages must load when it fails."""

from __future__ import annotations

import logging
from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

log = logging.getLogger(__name__)


def why_not_ready() -> str:
    """Empty when ready. The answer is public, so the details go to the log."""
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error as error:
        log.warning("Not ready: %s", error)
        return "the database cannot be reached"
    return "" if _latest_migrations() <= applied.keys() else "the database needs migrating"


@cache
def _latest_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())
