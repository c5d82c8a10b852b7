"""Polls GROUPS simulated groups, each of which replaces a node a minute, on day 1 and on day 41.

Prints, as JSON, a poll's CPU and the peak memory on both days, and the database's growth a day.
"""

from __future__ import annotations

import json
import resource
import statistics
import sys
import time
from datetime import datetime, timedelta
from typing import Any

from benchmarks.growth import size
from dashboard.cli.startup import setup_django

NODES = 60
DAYS = 40
LEAD_MINUTES = 150  # of churn before a day's polls, which is more than the collector keeps
FIRST_DAY_POLLS, LATER_POLLS, SETTLING_POLLS = 40, 10, 3

# Each counts from 0 to the first argument, and takes the start of the gap as the last.
_COUNT = "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < %s) "
_ACTIVITIES = """INSERT INTO dashboard_activity (scope_id, aws_id, "group", started_at, status,
    is_launch, is_failed_launch, description, cause, message, zone)
SELECT p.scope_id, printf('earlier-%%05d-%%06d', p.id, n), p.name,
    datetime(%s, (30 * n) || ' seconds'), 'Successful', n %% 2, 0, '', '', '', ''
FROM dashboard_pool p CROSS JOIN c WHERE p.name != 'quiet'"""
_STEPS = """INSERT INTO dashboard_poolstep (pool_id, at, requested, obtained, reconstructed)
SELECT p.id, datetime(%s, n || ' minutes'), p.requested, p.requested - n %% 2, 0
FROM dashboard_pool p CROSS JOIN c WHERE p.name != 'quiet'"""


def fill_in(start: datetime) -> None:
    """A row for every activity of the days between, as 0.1.0 kept them, and a step a minute."""
    from django.db import connection

    minutes = DAYS * 24 * 60
    with connection.cursor() as cursor:
        for insert, rows in ((_ACTIVITIES, 2 * minutes), (_STEPS, minutes)):
            cursor.execute(_COUNT + insert, [rows - 1, f"{start:%F %T}"])
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def advance(account: Any) -> None:
    """A minute, in which each busy group loses a node, and launches one for the last."""
    account.advance()
    for pool in account.pools[1:]:
        pool.lose(1, account.now - timedelta(seconds=5))
        pool.retry_at = account.now


def poll_seconds(world: Any, polls: int) -> float:
    """The median, without the time that the simulated account takes to change."""
    from dashboard.services.polling import poller

    seconds = []
    for _ in range(polls):
        advance(world.account)
        world.publish()
        started = time.process_time()
        run = poller.poll(world.scope.pk, even_if_not_due=True)
        seconds.append(time.process_time() - started)
        if run is None or run.outcome != run.Outcome.WHOLE:
            raise SystemExit("A poll was not whole.")
    return statistics.median(seconds)


def settle(world: Any) -> None:
    for _ in range(LEAD_MINUTES):
        advance(world.account)
    poll_seconds(world, SETTLING_POLLS)


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main(groups: int) -> None:
    setup_django()
    from tests.simulation.launchers import Group
    from tests.simulation.world import simulated

    with simulated() as world:
        account = world.account
        account.add(Group, "quiet", "m5.large", 4).lose(1)  # its last activities grow old
        for number in range(groups):
            account.add(Group, f"busy-{number}", "m5.large", NODES)
        settle(world)
        before = size()
        first = poll_seconds(world, FIRST_DAY_POLLS), peak_megabytes()
        growth = (size() - before) / FIRST_DAY_POLLS * 24 * 60 / 1e6
        fill_in(account.now)
        account.now += timedelta(days=DAYS)
        settle(world)
        later = poll_seconds(world, LATER_POLLS), peak_megabytes()
        an_hour = sum(account.now - entry[0] < timedelta(hours=1) for entry in account.activities)
    measured = {"first": first, "later": later, "growth": growth, "replacements": an_hour // 2}
    print(json.dumps(measured))


if __name__ == "__main__":
    main(int(sys.argv[1]))
