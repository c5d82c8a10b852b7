"""Two sources on one account and region."""

import pytest

from dashboard.models import Channel, Incident, Scope, Source
from dashboard.services import sources
from dashboard.services.polling import poller
from dashboard.services.sources import scopes
from tests.support.organization import MANAGEMENT, SECOND, open_incidents, poll_round, serve
from tests.support.roles import words

EAST = "us-east-1"
ROLE = f"arn:aws:iam::{MANAGEMENT}:role/read"


@pytest.fixture(autouse=True)
def accounts(replay, tmp_path):
    serve(replay, tmp_path, MANAGEMENT, SECOND)


def test_they_are_polled_and_told_once_and_either_may_go(replay, slack, operator):
    first, second = sources.add("first", [EAST]), sources.add("second", [EAST])
    kind = "slack-webhook"
    Channel.objects.create(name="own", kind=kind, secret=slack.hook("own"), sources="second")
    poll_round()
    replay.calls.clear()
    poll_round()
    assert (open_incidents(), replay.calls["DescribeInstances"]) == ([("first", EAST)], 1)
    assert "second in us-east-1 is read only once, by first" in words(
        operator.get(f"/sources/{second.pk}/")
    )

    sources.remove(first)
    poll_round()
    assert (open_incidents(), Incident.objects.count()) == ([("second", EAST)], 1)
    assert (len(slack.titles()), len(slack.titles("own"))) == (1, 1)
    sources.remove(second)
    assert (open_incidents(), scopes.wanted().count()) == ([], 0)


def test_a_source_keeps_its_incident_when_its_organization_comes_and_goes(slack):
    sources.add("prod", [EAST])
    poll_round()
    acme = sources.add("acme", ["all"], organization=True, role_name="read")
    poll_round()
    assert open_incidents() == [("acme/team-2222", EAST), ("prod", EAST)]
    assert len(slack.titles()) == 2
    sources.remove(acme)
    poll_round()
    assert (open_incidents(), Incident.objects.count()) == ([("prod", EAST)], 2)
    assert Scope.objects.get().source_names == ["prod"]


def test_the_way_in_that_works_is_used(replay):
    sources.add("by role", [EAST], role_arn=ROLE)
    sources.add("direct", [EAST], account_id=MANAGEMENT)
    replay.configure(deny_roles=[MANAGEMENT])
    poll_round()
    assert (len(open_incidents()), Scope.objects.get().outcome) == (1, "whole")


def test_the_source_that_reads_more_takes_over_and_different_clusters_need_both():
    sources.add("plain", [EAST])
    poll_round()
    sources.add("ray", [EAST], role_arn=ROLE, ray_url="http://127.0.0.1:9")
    assert (open_incidents(), Incident.objects.count()) == ([("ray", EAST)], 1)
    sources.add("other ray", [EAST], role_arn=ROLE, ray_url="http://127.0.0.1:9/other")
    assert sorted(scope.source.name for scope in Scope.objects.all()) == ["other ray", "ray"]


def test_doubled_incidents_of_an_earlier_release_become_one(monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(scopes, "deduplicate", lambda *_: None)
        sources.add("first", [EAST]), sources.add("second", [EAST])
        poll_round()
    assert len(open_incidents()) == 2
    poller.poll(Scope.objects.get(source__name="second").pk, even_if_not_due=True)
    assert open_incidents() == [("first", EAST)]
    ended = Incident.objects.get(state="resolved").events.last()
    assert "The source first reads this account and region too" in ended.text


def test_a_duplicate_that_moves_to_another_account_is_polled_again():
    sources.add("first", [EAST], role_arn=ROLE), sources.add("second", [EAST], role_arn=ROLE)
    sources.add("first", [EAST], role_arn=f"arn:aws:iam::{SECOND}:role/read", replace=True)
    poll_round()
    assert open_incidents() == [("first", EAST), ("second", EAST)]
    assert Source.objects.get(name="first").account_id == SECOND
