"""Prints, as JSON, each page's 95th percentile in milliseconds and its number of queries."""

from __future__ import annotations

import json
import statistics
import time
from typing import TYPE_CHECKING

from dashboard.cli.startup import setup_django

if TYPE_CHECKING:
    from django.test import Client

REQUESTS = 40


def measure(client: Client, path: str) -> tuple[float, int] | None:
    """None if the page does not load."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    def fetch() -> float:
        started = time.perf_counter()
        client.get(path)
        return 1000 * (time.perf_counter() - started)

    if client.get(path).status_code != 200:  # this also compiles the templates
        return None
    with CaptureQueriesContext(connection) as queries:
        fetch()
    count = len(queries)
    return statistics.quantiles([fetch() for _ in range(REQUESTS)], n=20)[-1], count


def main() -> None:
    setup_django()
    from django.contrib.auth.models import User
    from django.test import Client

    from benchmarks import history
    from dashboard import application

    pool = history.build()
    application.load()
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("benchmark"))
    paths = {"Overview": "/", "Pool": f"/pools/{pool.pk}/?range=90d", "Ledger": "/ledger/"}
    print(json.dumps({name: measure(client, path) for name, path in paths.items()}))


if __name__ == "__main__":
    main()
