"""What the optional services cost an account, and what happens when they cannot be read."""

import socket

import pytest

from capacity.aws_calls import batch, fleets, hyperpod, pcs
from capacity.core.coverage import ResourceType, Status
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.cases import AT
from tests.support.managed import Dump
from tests.support.polls import poll, quick_retries, records, unread  # noqa: F401

ACTIONS = {call.action for service in (batch, fleets, hyperpod, pcs) for call in service.CALLS}
pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture
def dump(tmp_path):
    return Dump(tmp_path / "saved")


def serve(replay, dump, **settings):
    replay.configure(folders=[dump.folder], as_of=AT.isoformat(), **settings)


def calls_in_a_poll(replay, cache):
    replay.requests.clear()
    assert unread(poll(cache)) == {}
    return sorted(action for action, _ in replay.requests if action in ACTIONS)


def test_an_account_without_them_pays_six_calls_and_then_none(replay, dump):
    serve(replay, dump)
    cache = {}
    assert len(calls_in_a_poll(replay, cache)) == 6
    assert calls_in_a_poll(replay, cache) == []


def test_events_and_history_are_read_only_for_what_is_short(replay, dump):
    serve(replay, dump.hyperpod(16, "InService").fleet(16, "fulfilled"))
    made = calls_in_a_poll(replay, {})
    assert not [action for action in made if action.endswith(("Events", "Nodes", "History"))]


def test_a_long_queue_costs_one_page_and_one_description(replay, dump):
    serve(replay, dump.batch().jobs(count=1500))
    collection = poll()
    assert (replay.calls["ListJobs"], replay.calls["DescribeJobs"]) == (1, 1)
    assert len(records(collection, "jobs")) == 20


def test_a_role_without_batch_still_judges_its_groups(replay, dump):
    serve(replay, dump.batch(384, 2).group(2, 2), deny=["DescribeComputeEnvironments"])
    assert [*diagnose(read_collection(poll())).health.values()] == ["healthy"]


def test_a_role_that_reads_environments_but_no_jobs_leaves_the_pool_unknown(replay, dump):
    serve(replay, dump.batch().jobs(), deny=["ListJobs"])
    assert diagnose(read_collection(poll())).health == {"batch/acme": "unknown"}


@pytest.mark.parametrize(("in_use", "status"), [(False, Status.ABSENT), (True, Status.FAILED)])
def test_an_endpoint_that_does_not_resolve(in_use, status, replay, dump, monkeypatch):
    cache, lookups, resolve = {}, [], socket.getaddrinfo
    serve(replay, dump.pcs(1, 1) if in_use else dump)
    if in_use:
        poll(cache)

    def no_such_host(host, *rest, **named):
        if host != "127.0.0.2":
            return resolve(host, *rest, **named)
        lookups.append(host)
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setenv("AWS_ENDPOINT_URL_PCS", "http://127.0.0.2:1")
    monkeypatch.setattr(socket, "getaddrinfo", no_such_host)
    assert unread(poll(cache)) == {ResourceType.PCS_NODE_GROUPS: status}
    assert len(lookups) == 1
