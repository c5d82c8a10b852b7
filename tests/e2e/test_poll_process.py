"""`nodegap poll` as a real process: its main job, and being killed, stopped and out of disk."""

import resource
import signal
import time

import pytest

from tests.support.installation import told
from tests.support.polls import BROKEN, HEALTHY
from tests.support.servers import wait_for

TABLES = ("pool", "poolstep", "reservation", "activity", "incident", "pollrun", "delivery")


@pytest.fixture
def watched(site, replay):
    replay.show(BROKEN)
    site.settings["NODEGAP_LEASE_SECONDS"] = "2"
    site.run("source", "add", "prod", "--region", "us-east-1")
    return site


def stored(site):
    return {bool(site.count(table)) for table in TABLES}


def assert_next_round_recovers(site, replay):
    site.run("poll")
    assert site.states() == ["open"]
    assert len(told(replay)) == 1


def test_an_incident_opens_outlasts_denial_and_resolves(watched, replay):
    replay.configure(page_size=3, empty_pages=True)
    watched.run("poll")
    (opened,) = watched.incidents()
    assert (opened["subject"], opened["state"]) == ("study/workers", "open")
    assert (opened["rule"], opened["usd_per_hour"]) == (
        "placement-group-blocks-reservation",
        156.06,
    )

    replay.show(HEALTHY, deny=["DescribeCapacityReservations"])
    assert "ec2:DescribeCapacityReservations" in watched.run("poll", expect=1)
    assert watched.states() == ["open"]

    replay.configure(deny=["GetProducts", "ListServiceQuotas", "LookupEvents"])  # optional data
    watched.run("poll")
    (ended,) = watched.incidents()
    assert (ended["id"], ended["state"], ended["ending"]) == (opened["id"], "resolved", "recovered")
    assert len(told(replay)) == 2


def test_an_error_that_has_not_lasted_is_shown_as_about_to_open(watched):
    watched.settings["NODEGAP_PENDING_SECONDS"] = "120"
    assert "open incidents: 0, about to open: 1" in watched.run("poll")
    assert "About to open: study/workers in prod" in watched.run("incidents")


def test_killed_while_reading_and_soon_after_on_sqlite(watched, replay):
    watched.settings.pop("NODEGAP_SLACK_WEBHOOK_URL")  # a sender's own lease would slow the test
    for delay in (None, 0.02, 0.1):
        replay.configure(hang=["DescribeAvailabilityZones"])
        replay.calls.clear()
        poll = watched.start("poll")
        wait_for(lambda: replay.calls["DescribeAvailabilityZones"], "its last calls", slowest=0.05)
        if delay is not None:
            replay.configure(hang=[])
            time.sleep(delay)
        watched.kill(poll)
        assert watched.query("PRAGMA integrity_check") == [("ok",)]
        assert len({bool(watched.count(table)) for table in TABLES[:-1]}) == 1
        watched.query("DELETE FROM dashboard_scopedata")  # so that it makes those calls again
    watched.run("poll")
    assert watched.states() == ["open"]


def test_killed_in_the_middle_of_storing_on_postgresql(site, replay, postgres):
    site.use(postgres)
    site.settings["NODEGAP_LEASE_SECONDS"] = "2"
    replay.show(BROKEN)
    site.run("source", "add", "prod", "--region", "us-east-1")
    for table in ("activity", "delivery"):
        with site.connect() as blocker:
            blocker.execute(f"LOCK dashboard_{table} IN EXCLUSIVE MODE")
            poll = site.start("poll")
            held = f"SELECT 1 FROM pg_locks WHERE relation = 'dashboard_{table}'::regclass"
            wait_for(lambda held=held: site.query(f"{held} AND NOT granted"), "it to be storing")
            site.kill(poll)
        assert stored(site) == {False}
    assert_next_round_recovers(site, replay)


def test_signals_stop_it_and_leave_no_claim(watched, replay):
    replay.configure(hang=["DescribeInstances"])
    for number in (signal.SIGINT, signal.SIGTERM):
        replay.calls.clear()
        poll = watched.start("poll")
        wait_for(lambda: replay.calls["DescribeInstances"], "it to be reading")
        poll.send_signal(number)
        assert poll.wait() == 128 + number
        assert poll.err.read_text() == ""
        assert watched.count("scope", "lease_until IS NOT NULL") == 0
    assert stored(watched) == {False}


def test_a_full_disk_stores_nothing_and_says_so(watched, replay):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64_000, 64_000))

    output = watched.run("poll", expect=1, preexec_fn=little_room)
    assert "nothing was stored: " in output
    assert "Traceback" not in output
    assert stored(watched) == {False}
    assert_next_round_recovers(watched, replay)


def test_processes_that_start_together_agree(site, replay):
    replay.show(BROKEN)
    adding = [
        site.start("source", "add", "prod", "--region", "us-east-1", "--replace") for _ in "ab"
    ]
    assert [process.wait() for process in adding] == [0, 0]
    polling = [site.start("poll") for _ in "ab"]
    assert [process.wait() for process in polling] == [0, 0]
    assert (site.states(), site.count("pollrun"), len(told(replay))) == (["open"], 2, 1)
