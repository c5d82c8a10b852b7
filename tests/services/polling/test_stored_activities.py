"""A group that replaces nodes all day must not fill the database, nor lose a failed launch."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection

from capacity.core.coverage import ResourceType
from capacity.core.resources import Activity
from dashboard import models
from dashboard.services import sources
from dashboard.services.fleet import series
from dashboard.services.polling import storing
from dashboard.services.polling.storing import activities
from dashboard.services.polling.storing.activities import LATEST_KEPT
from tests.support.cases import AT
from tests.support.polls import HEALTHY
from tests.support.store import snapshot_of

pytestmark = pytest.mark.django_db
MINUTE = timedelta(minutes=1)
(GROUP,) = snapshot_of(HEALTHY).activities


def launch(number, status="Successful"):
    """Ten a minute, all in one second."""
    description = f"Launching a new EC2 instance: i-{number:x}"
    return Activity(f"a-{number:05}", GROUP, AT + number // 10 * MINUTE, status, description)


def poll(scope, listed, denied=()):
    snapshot = snapshot_of(HEALTHY, max(a.started_at for a in listed), denied)
    snapshot.activities[GROUP] = listed[::-1]
    storing.store_snapshot(scope, snapshot)
    return snapshot


@pytest.fixture
def scope():
    return sources.add("prod", ["us-east-1"]).scopes.get()


def test_every_failed_launch_stays_and_only_the_latest_of_the_rest(scope):
    made = [launch(n, "Successful" if n % 25 else "Failed") for n in range(700)]
    for end in range(250, 701, 30):
        poll(scope, made[max(0, end - 250) : end])
    kept = {a.id for a in made if a.is_failed_launch} | {a.id for a in made[-LATEST_KEPT:]}
    assert set(scope.activities.values_list("aws_id", flat=True)) == kept
    chart = series.pool_series(scope.pools.get(), AT - MINUTE, AT + 70 * MINUTE)
    assert sum(count for _, count in chart.failures) == 700 // 25


def test_a_launch_that_fails_long_after_it_began_is_marked(scope):
    slow, later = launch(0, "PreInService"), [launch(n) for n in range(10, 300)]
    poll(scope, [slow])
    poll(scope, [slow, *later])
    poll(scope, [replace(slow, status="Cancelled"), *later])
    assert scope.activities.get(is_failed_launch=True).aws_id == slow.id


def test_an_unchanged_list_writes_nothing(scope):
    made = [launch(n) for n in range(255)]
    poll(scope, made)
    before = set(scope.activities.values_list("pk", flat=True))
    poll(scope, made[::-1])
    assert set(scope.activities.values_list("pk", flat=True)) == before


def test_all_stay_until_the_past_has_been_rebuilt_from_them(scope):
    made = [launch(n) for n in range(300)]
    poll(scope, made, denied=[ResourceType.GROUPS])
    poll(scope, made[-5:])
    assert models.PoolStep.objects.earliest("at").at == AT


def test_older_rows_are_neither_read_nor_dropped(scope):
    """An earlier release kept every activity, and a quiet group's last ones may be weeks old."""
    if connection.vendor != "sqlite":
        pytest.skip("It counts the steps of SQLite's engine.")
    quiet = replace(launch(-90_000), group="quiet")

    def steps(newest):
        snapshot = snapshot_of(HEALTHY, launch(newest).started_at)
        snapshot.activities = {GROUP: [launch(newest)], "quiet": [quiet]}
        counted = []
        connection.connection.set_progress_handler(lambda: counted.append(1), 100)
        activities.store(scope, snapshot)
        connection.connection.set_progress_handler(None, 0)
        return len(counted)

    poll(scope, [launch(n) for n in range(200)])
    steps(200)
    few = steps(210)
    flags = {"group": GROUP, "is_launch": True, "is_failed_launch": False}
    models.Activity.objects.bulk_create(
        models.Activity(scope=scope, aws_id=f"old-{n}", started_at=AT - n * MINUTE, **flags)
        for n in range(1, 3001)
    )
    assert steps(220) <= 2 * few
    assert scope.activities.filter(aws_id__startswith="old-").count() == 3000
