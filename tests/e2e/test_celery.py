"""The production form: beat, workers, Redis and PostgreSQL, each a real process."""

import asyncio
import json
import signal
import threading
from collections import Counter

from tests.support.alert_peers import Mailbox
from tests.support.installation import told
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY
from tests.support.servers import wait_for

QUIET = ("--without-mingle", "--without-gossip", "--without-heartbeat")


def worker(site, name, queue, concurrency=2):
    return site.celery("worker", "-n", f"{name}@test", "-Q", queue, "-c", concurrency, *QUIET)


def further_whole_polls(site, number=2):
    whole = site.count("pollrun", "outcome = 'whole'") + number
    wait_for(lambda: site.count("pollrun", "outcome = 'whole'") >= whole, "further polls")


def test_one_incident_through_kills_restarts_and_two_schedulers(site, replay, postgres, broker):
    site.use(postgres, broker)
    site.settings |= {"NODEGAP_POLL_SECONDS": "1", "NODEGAP_LEASE_SECONDS": "3"}
    replay.show(BROKEN, page_size=3, empty_pages=True, hang=["DescribeInstances"])
    site.run("source", "add", "prod", "--region", "us-east-1")
    beats = [site.celery("beat"), site.celery("beat")]
    alerts, polls = worker(site, "alerts", "alerts"), worker(site, "first", "polls")

    wait_for(lambda: replay.calls["DescribeInstances"], "the worker to be reading")
    site.kill(polls)
    with site.connect() as blocker:
        blocker.execute("LOCK dashboard_pollrun IN EXCLUSIVE MODE")  # written after the incident
        replay.configure(hang=[])
        polls = worker(site, "second", "polls")
        blocked = "SELECT 1 FROM pg_locks WHERE relation = 'dashboard_pollrun'::regclass"
        wait_for(lambda: site.query(f"{blocked} AND NOT granted"), "the worker to be storing")
        site.kill(polls)
    assert [site.count(table) for table in ("pool", "incident", "pollrun")] == [0, 0, 0]

    polls = worker(site, "third", "polls")
    wait_for(lambda: told(replay), "the opening alert")
    assert "11 of 16" in told(replay)[0]
    wait_for(lambda: not site.count("delivery", "state = 'pending'"), "it to be marked as sent")

    for server in (broker, postgres):
        replay.configure(hang=["DescribeInstances"])
        replay.calls.clear()
        wait_for(lambda: replay.calls["DescribeInstances"], "a poll to be in flight")
        server.crash()
        replay.configure(hang=[])
        server.start()
        further_whole_polls(site)
        assert site.states() == ["open"]

    replay.show(HEALTHY)
    wait_for(lambda: len(told(replay)) > 1, "the recovery alert")
    further_whole_polls(site)
    assert site.states() == ["resolved"]
    assert len(told(replay)) == 2

    for process in (*beats, alerts, polls):
        process.send_signal(signal.SIGTERM)
    assert [process.wait() for process in (*beats, alerts, polls)] == [0, 0, 0, 0]
    assert site.count("scope", "lease_until IS NOT NULL") == 0


def test_two_workers_share_fifty_scopes_while_one_hangs(site, replay, postgres, broker):
    site.use(postgres, broker)
    site.settings |= {"NODEGAP_POLL_SECONDS": "3600", "NODEGAP_LEASE_SECONDS": "10"}
    accounts = [f"{number:012}" for number in range(1, 50)] + [ACCOUNT]
    listed = [
        {"name": f"team-{a}", "regions": ["us-east-1"], "role_arn": f"arn:aws:iam::{a}:role/read"}
        for a in accounts
    ]
    (site.folder / "sources.json").write_text(json.dumps(listed))
    site.run("source", "add", "--file", "sources.json")

    replay.show(BROKEN)
    polls_begun, released, reply = Counter(), threading.Event(), replay.reply

    def watched_reply(key_id, region, operation, args):
        if operation.name == "GetCallerIdentity":
            polls_begun[key_id[4:]] += 1
        if operation.name == "DescribeInstances" and key_id[4:] == accounts[0]:
            released.wait()
        return reply(key_id, region, operation, args)

    replay.reply = watched_reply
    try:
        workers = [worker(site, "one", "polls"), worker(site, "two", "polls")]
        worker(site, "alerts", "alerts", 1)
        site.celery("beat"), site.celery("beat")
        wait_for(lambda: polls_begun[accounts[0]], "the poll that hangs")
        hanging = f"source_id IN (SELECT id FROM dashboard_source WHERE name LIKE '%{accounts[0]}')"
        # From here on it is overdue, so only its lease keeps a second worker away.
        site.query(f"UPDATE dashboard_scope SET next_poll_at = created_at WHERE {hanging}")
        ((lease,),) = site.query(f"SELECT lease_until FROM dashboard_scope WHERE {hanging}")

        wait_for(lambda: site.count("pollrun", "outcome = 'whole'") == 49, "the other polls", 170)
        wait_for(lambda: told(replay), "the alert")
        renewed = f"{hanging} AND lease_until > now() AND now() > '{lease}'"
        wait_for(lambda: site.count("scope", renewed), "its first lease to be outlived")
        assert polls_begun == Counter(accounts)
        assert site.count("scope", "polled_at IS NULL") == 1
    finally:
        released.set()
    wait_for(lambda: not site.count("scope", "polled_at IS NULL"), "the last poll")
    assert site.states() == ["open"]
    assert [process.poll() for process in workers] == [None, None]


class SlowMailbox(Mailbox):
    """Takes 8 s for each recipient, which is within nodegap's time-out for one command."""

    reached = False

    async def handle_RCPT(self, *arguments):
        self.reached = True
        await asyncio.sleep(8)
        return await super().handle_RCPT(*arguments)


def test_a_slow_mail_server_stops_no_poll(site, replay, postgres, broker, request):
    mail = SlowMailbox()
    mail.start()
    request.addfinalizer(mail.stop)
    site.use(postgres, broker)
    site.settings |= {
        "NODEGAP_POLL_SECONDS": "1",
        "EMAIL_URL": f"smtp://127.0.0.1:{mail.port}",
        "NODEGAP_ALERT_EMAILS": ",".join(f"person{number}@example.com" for number in range(10)),
    }
    replay.show(BROKEN)
    site.run("source", "add", "prod", "--region", "us-east-1")
    site.celery("beat"), worker(site, "alerts", "alerts", 1), worker(site, "polls", "polls", 1)

    wait_for(lambda: mail.reached, "the first mail to be on its way")
    further_whole_polls(site, 3)
    assert mail.messages == []
    assert site.count("delivery", "state = 'pending' AND attempts = 1")
