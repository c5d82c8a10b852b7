"""What polls leave in the database."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from capacity.analysis.health import POOL_DATA
from capacity.core.coverage import ResourceType
from dashboard.models import Incident, Pool, PoolStep
from dashboard.services.maintenance import retention
from dashboard.services.polling import storing
from dashboard.services.reservations import ledger
from tests.support.cases import AT, case_names, expected
from tests.support.polls import BROKEN, HEALTHY
from tests.support.store import snapshot_of, store_case

pytestmark = pytest.mark.django_db
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


def row_counts():
    models = apps.get_app_config("dashboard").get_models()
    return {model.__name__: model._base_manager.count() for model in models}


@pytest.mark.parametrize("case", case_names("core", "aws"))
def test_each_case_is_stored_with_its_causes(case):
    scope = store_case(case, kind="import")
    opened = {incident.subject: incident.finding.rule for incident in scope.incidents.all()}
    assert expected(case).get("causes", {}).items() <= opened.items()
    assert not (expected(case).get("quiet") and opened)
    counts = {pool.name: [pool.core.requested, pool.obtained] for pool in scope.pools.all()}
    assert expected(case).get("pools", {}).items() <= counts.items()


def test_the_first_poll_charts_the_three_hours_before_it():
    *past, present = store_case(BROKEN).pools.get().steps.order_by("at")
    assert all(step.reconstructed for step in past) and not present.reconstructed
    assert past[0].at == AT - 180 * MINUTE
    assert [(step.requested, step.obtained) for step in (past[0], past[-1], present)] == [
        *((16, 0), (16, 11), (16, 11))
    ]


def test_the_past_is_rebuilt_once_activities_can_be_read():
    store_case(BROKEN, denied=[ResourceType.ACTIVITIES])
    assert not PoolStep.objects.filter(reconstructed=True).exists()
    store_case(BROKEN, AT + MINUTE)
    assert PoolStep.objects.earliest("at").at == AT - 180 * MINUTE


def test_a_deleted_group_has_a_history_and_no_incident(settings):
    settings.PENDING_SECONDS = 0
    scope = store_case(HEALTHY, AT - MINUTE, denied=POOL_DATA)
    snapshot = snapshot_of(HEALTHY)
    (activities,) = snapshot_of(BROKEN).activities.values()
    snapshot.activities["old"] = [replace(a, id=f"old-{a.id}", group="old") for a in activities]
    storing.store_snapshot(scope, snapshot)
    old = Pool.objects.get(name="old")
    assert old.gone_at and old.core.name == "old" and old.activities.count() == len(activities)
    assert 16 in {step.requested for step in old.steps.filter(reconstructed=True)}
    assert not Incident.objects.exists()


def test_unchanged_polls_add_only_their_own_record(settings):
    settings.PENDING_SECONDS = 0
    store_case(BROKEN), store_case(BROKEN, AT + MINUTE)
    before = row_counts()
    for minutes in range(2, 7):
        store_case(BROKEN, AT + minutes * MINUTE)
    assert row_counts() == before | {"PollRun": before["PollRun"] + 5}


def test_the_number_of_queries_does_not_follow_the_number_of_pools():
    def queries(name, copies):
        scope = store_case(HEALTHY, name=name)
        for _ in range(2):
            snapshot = snapshot_of(HEALTHY, AT + MINUTE)
            snapshot.pools += [replace(snapshot.pools[0], name=f"p{n}") for n in range(copies)]
            with CaptureQueriesContext(connection) as captured:
                storing.store_snapshot(scope, snapshot)
        return len(captured)

    assert queries("large", 60) <= queries("small", 1)


def test_a_failed_poll_shows_as_unknown_with_true_ages_and_a_gap():
    store_case(BROKEN), store_case(BROKEN, AT + MINUTE)
    scope = store_case(BROKEN, AT + 2 * MINUTE, denied=[*POOL_DATA, ResourceType.NODE_GROUPS])
    pool = scope.pools.get()
    assert (pool.obtained, pool.health, pool.gone_at) == (None, "unknown", None)
    assert (scope.outcome, scope.observed_at) == ("failed", AT + MINUTE)
    assert scope.coverage[ResourceType.GROUPS].read_at == AT + MINUTE
    assert scope.findings.get(severity="error").unconfirmed_since == AT + 2 * MINUTE

    store_case(BROKEN, AT + 3 * MINUTE)
    spans = scope.spans.filter(of="pools").order_by("start").values_list("start", "end")
    assert list(spans) == [(AT, AT + MINUTE), (AT + 3 * MINUTE,) * 2]
    finding = scope.findings.get(severity="error")
    assert (finding.first_seen_at, finding.unconfirmed_since) == (AT, None)


def test_a_standby_mark_lasts_and_ends_the_warning():
    scope = store_case("reservation-nobody-wants")
    assert scope.findings.filter(rule="reservation-idle").exists()
    scope.reservations.update(standby=True)
    store_case("reservation-nobody-wants", AT + MINUTE)
    assert not scope.findings.filter(rule="reservation-idle").exists()
    assert all(row.standby and row.core.standby for row in scope.reservations.all())


def test_a_fault_late_in_storing_leaves_nothing(monkeypatch):
    store_case(HEALTHY)
    before = row_counts()
    monkeypatch.setattr(ledger, "record_poll", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store_case(BROKEN, AT + MINUTE)
    assert (row_counts(), Pool.objects.get().obtained) == (before, 16)


def test_pruning_keeps_the_step_that_still_holds_and_all_imports():
    imported = store_case(BROKEN, name="files", kind="import")
    store_case(BROKEN), store_case(HEALTHY, AT + DAY, continuous=True)
    scope = store_case(HEALTHY, AT + 100 * DAY, continuous=True)
    retention.prune(AT + 100 * DAY)
    assert [step.obtained for step in scope.pools.get().steps.all()] == [16]
    assert scope.spans.get(of="pools").start == AT + 10 * DAY
    assert (scope.runs.count(), scope.activities.count()) == (1, 0)
    assert imported.activities.exists() and imported.pools.get().steps.count() > 1
