"""Claims, and AWS's faults from the wire to the database."""

import base64
import json
import zlib
from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from capacity.collect import aws
from capacity.core.coverage import ResourceType
from dashboard.models import Incident, Pool, Scope
from dashboard.services import sources
from dashboard.services.alerts import source_health
from dashboard.services.polling import claims, poller, snapshots
from dashboard.services.sources import coverage
from tests.support.commands import nodegap
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY, Account, quick_retries  # noqa: F401

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("quick_retries")]
SECRET = "hunter2-planted"
ENCODED = base64.b64encode(f"export TOKEN={SECRET}".encode()).decode()


@pytest.fixture
def scope(replay, settings):
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0
    replay.show(BROKEN)
    return sources.add("prod", ["us-east-1"]).scopes.get()


def poll(scope):
    return poller.poll(scope.pk, even_if_not_due=True)


def whole_database():
    models = apps.get_app_config("dashboard").get_models()
    values = [v for model in models for row in model._base_manager.values_list() for v in row]
    return str([zlib.decompress(v) if v and isinstance(v, bytes) else v for v in values])


@pytest.mark.parametrize(
    "fault",
    [
        {"garble": ["DescribeAutoScalingGroups"]},
        {"intercept": ["DescribeCapacityReservations"]},
        {"cut": ["DescribeInstances"]},
        {"fail_later_pages": ["DescribeInstances"], "page_size": 3},
        {"expire_after": 3},
        {"deny_accounts": [ACCOUNT]},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_fault_resolves_nothing_and_the_next_round_recovers(scope, replay, fault):
    poll(scope)
    replay.show(HEALTHY, **fault)
    run = poll(scope)
    assert run.outcome != "whole" and run.problem
    assert Incident.objects.get().is_open
    assert Pool.objects.current().get().health != "healthy"

    replay.configure(**dict.fromkeys(fault))
    assert poll(scope).outcome == "whole"
    assert Incident.objects.get().ending == "recovered"


def test_every_fifth_call_throttled_costs_nothing(scope, replay):
    replay.configure(throttle_every=5)
    assert poll(scope).outcome == "whole"
    assert Incident.objects.get().obtained == 11


def test_values_that_aws_has_yet_to_invent_are_stored(scope, replay, tmp_path):
    account = Account(replay, tmp_path, BROKEN)
    with account.editing("reservations") as reservations:
        reservations[0]["State"] = "a-state-with-a-very-long-name-from-some-future-release"
    with account.editing("activities") as activities:
        activities[0]["StatusCode"] = "Pondering"
    assert poll(scope).outcome == "whole"
    assert scope.reservations.get().state.startswith("a-state")


def test_the_account_is_pinned_and_another_is_not_read(scope, replay, tmp_path):
    poll(scope)
    other = Account(replay, tmp_path, HEALTHY)
    other.write("identity", {"Account": "999988887777"})
    assert f"not {ACCOUNT}" in poll(scope).problem
    assert Incident.objects.get().is_open


def test_a_bug_shows_as_a_failed_poll(scope, monkeypatch):
    poll(scope)
    monkeypatch.setattr(poller, "read_collection", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in poll(scope).problem
    assert "AWS" not in source_health.fault_of(Scope.objects.get(), timezone.now()).brief
    assert Incident.objects.get().frozen_since
    assert snapshots.latest(Scope.objects.get()).pools[0].obtained == 11


def test_the_past_survives_a_first_poll_that_could_not_count(scope, replay):
    replay.show(HEALTHY, deny=["DescribeAutoScalingGroups"])
    poll(scope)
    replay.configure(deny=[])
    poll(scope)
    first = Pool.objects.get().steps.earliest("at")
    assert (first.reconstructed, first.requested, first.obtained) == (True, 16, 0)


def test_a_later_poll_uses_the_stored_cache(scope, replay):
    poll(scope)
    first = replay.calls.total()
    poll(scope)
    assert replay.calls.total() - first < first


def test_cluster_faults_leave_the_poll_whole(scope, replay):
    sources.add("prod", ["us-east-1"], ray_url=replay.url, ray_config="gone.yaml", replace=True)
    assert poll(scope).outcome == "whole"
    assert "gone.yaml" in Scope.objects.get().coverage[ResourceType.RAY].detail


def test_a_role_without_cloudtrail_polls_whole_and_is_told_what_to_allow(scope, replay):
    replay.configure(deny=["LookupEvents"])
    assert (poll(scope).outcome, Scope.objects.get().failing_since) == ("whole", None)
    assert Incident.objects.get().rule == "placement-group-blocks-reservation"
    (fault,) = coverage.faults(coverage.survey(coverage.scopes(), timezone.now()))
    assert (fault.optional, fault.actions) == (True, ["cloudtrail:LookupEvents"])


def test_only_one_claim_holds_until_it_runs_out(scope):
    first = claims.take(scope.pk)
    assert claims.take(scope.pk, even_if_not_due=True) is None
    assert Scope.objects.get().lease_until < timezone.now() + timedelta(minutes=2)
    Scope.objects.update(lease_until=timezone.now())
    second = claims.take(scope.pk)  # due, because the first never finished
    assert second and not first.renew()
    second.release()
    assert claims.take(scope.pk) is None


def test_two_schedulers_queue_a_scope_once(scope):
    now = timezone.now()
    assert [list(claims.reserve_due(now)) for _ in "ab"] == [[scope.pk], []]
    assert list(claims.reserve_due(now + timedelta(minutes=2))) == [scope.pk]


def test_a_poll_that_lost_its_claim_stores_nothing(scope, monkeypatch):
    collect = aws.collect

    def overtaken(*arguments):
        Scope.objects.update(lease_token="another")
        return collect(*arguments)

    monkeypatch.setattr(aws, "collect", overtaken)
    assert poll(scope) is None
    assert (Pool.objects.count(), Scope.objects.get().lease_token) == (0, "another")


def test_planted_secrets_reach_neither_the_database_nor_the_log(scope, replay, tmp_path, caplog):
    account = Account(replay, tmp_path, BROKEN)
    with account.editing("launch-templates") as versions:
        for version in versions:
            version["LaunchTemplateData"]["UserData"] = ENCODED
    assert poll(scope).outcome == "whole"

    container = {"name": "c", "env": [{"name": "TOKEN", "value": SECRET}], "args": [SECRET]}
    container["resources"] = {"requests": {"cpu": "900"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "train", "namespace": "ml"}}
    pod |= {"spec": {"containers": [container]}, "status": {"phase": "Pending"}}
    (tmp_path / "pod.json").write_text(json.dumps(pod))  # on one line, which findings may quote
    imported = nodegap("import", tmp_path)
    assert imported.exit_code == 0

    everything = whole_database() + caplog.text + imported.output
    assert "LaunchTemplateData" in everything and "ml/pod/train" in everything
    assert SECRET not in everything and ENCODED not in everything
