"""Incidents followed through real polls of the replay server, to Slack and an SMTP server."""

import html
import json
import os
import re
import subprocess
import sys
import time
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from dashboard.models import AlertClock, Channel, Delivery, Incident, Outage, Scope, Silence, Thread
from dashboard.services import alerts, incidents, sources
from dashboard.services.alerts import actions
from tests.support.alert_world import FIXED, SHORT
from tests.support.cases import AT
from tests.support.store import store_case

POOL_CALLS = ["DescribeAutoScalingGroups"]
FIFTY = [f"pool-{number:02}" for number in range(50)]


def openers(titles):
    return [title.partition(":")[0] for title in titles]


def text_of(mail):
    return mail.get_body(["plain"]).get_content()


def hours_pass_for_reminders(hours=4):
    Thread.objects.update(reminded_at=F("reminded_at") - timedelta(hours=hours))


def silence(**what):
    now = timezone.now()
    made = Silence(reason="planned", created_at=now, expires_at=now + timedelta(hours=1), **what)
    actions.start_silence(made)
    return made


def test_one_opening_and_one_recovery_per_channel_and_none_while_denied(world, slack, mailbox):
    Channel.objects.create(name="bot", kind="slack-bot", address="#ops", secret="xoxb-1")
    world.replay.show(SHORT)
    world.poll(4)
    world.replay.show(FIXED, deny=POOL_CALLS)
    world.poll(3)
    assert Incident.objects.get().is_open
    assert openers(slack.titles()) == ["study/workers", "Lost sight of research"]
    world.replay.configure(deny=[])
    world.poll(3)

    titles = mailbox.titles()
    assert slack.titles() == slack.titles("api") == titles
    opening, lost, ending, back = titles
    span = r"(\d+ h ?)?(\d+ min)?"
    assert re.fullmatch(
        rf"study/workers: 11 of 16 p3dn.24xlarge for {span}, 5 reserved slots idle, \$156/h",
        opening,
    )
    assert (
        lost == "Lost sight of research: autoscaling:DescribeAutoScalingGroups denied, "
        "so shortfalls may go unseen"
    )
    assert re.fullmatch(rf"Recovered: study/workers after {span}, cost .*\$156/h\)?", ending)
    assert back.startswith("Sight restored: research")

    first, _, last, _ = mailbox.messages
    link = f"https://nodegap.example.com/incidents/{Incident.objects.get().pk}/"
    for body in (text_of(first), first.get_body(["html"]).get_content(), str(slack.accepted)):
        for words in ("111122223333", "us-east-1", "(likely)", " times", "Next step", " ago", link):
            assert words in body
    assert last["In-Reply-To"] == last["References"] == first["Message-ID"]
    assert "The pool now has 16 of 16." in text_of(last)
    parents = [body.get("thread_ts") for body in slack.accepted["api"]]
    assert parents == [None, None, "1700000000.10", "1700000000.20"]
    assert slack.accepted["api"][2]["channel"] == "C0CALL"


def test_flapping_is_one_incident_and_a_bounded_number_of_messages(world, slack):
    for _ in range(5):
        for case in (SHORT, FIXED):
            world.replay.show(case)
            world.poll()
    story = ["study/workers", "Recovered", "Back again", "Recovered", "Back again"]
    assert openers(slack.titles()) == story
    Incident.objects.update(resolved_at=F("resolved_at") - timedelta(minutes=30))
    world.tick()
    assert openers(slack.titles()) == [*story, "Recovered"]
    assert Incident.objects.count() == 1


def test_fifty_pools_make_one_opening_one_reminder_and_one_ending(world, slack, mailbox):
    world.show_dry_zone(dict.fromkeys(FIFTY, 4))
    world.poll(2)
    incidents.acknowledge(Incident.objects.get(subject="pool-00"), "ana")
    hours_pass_for_reminders()
    world.poll(2)
    world.show_dry_zone(dict.fromkeys(FIFTY, 1))
    world.poll(2)

    opening, taken, reminder, ending = slack.titles()
    assert taken == "Acknowledged: pool-00, by ana"
    assert mailbox.titles() == slack.titles()
    assert opening.startswith("pool-00 and 49 more: 150 nodes missing for ")
    assert reminder.startswith("Still open: pool-01 and 48 more: 147 nodes missing")
    assert ending.startswith("Request lowered: pool-00 and 49 more after ")
    for body in (text_of(mailbox.messages[0]), str(slack.accepted["default"][0])):
        assert all(f"{name}: 1 of 4 p4d.24xlarge" in body for name in FIFTY)


def test_pools_that_follow_a_poll_apart_are_gathered(world, slack, settings):
    settings.PENDING_SECONDS = 120
    held = {"rule": "insufficient-capacity", "since": str(timezone.now() - timedelta(minutes=2))}
    for pools in (1, 2, 3, 4):
        Scope.objects.update(pending=dict.fromkeys(FIFTY[:pools], held))
        world.show_dry_zone(dict.fromkeys(FIFTY[:pools], 4))
        world.poll()
    assert openers(slack.titles()) == ["pool-00"]
    world.wait(seconds=121)
    world.tick()
    assert openers(slack.titles()) == ["pool-00", "pool-01 and 2 more"]


def test_growth_a_new_cause_and_deletion(world, slack):
    for desired in ({"a": 4}, {"a": 5}, {"a": 9}, {"a": 9}):
        world.show_dry_zone(desired)
        world.poll()
    world.show_dry_zone({"a": 9}, SuspendedProcesses=[{"ProcessName": "Launch"}])
    world.poll()
    world.show_dry_zone({})
    world.poll(3)
    assert openers(slack.titles()) == ["a", "Worse", "New cause", "Resource deleted"]
    assert "The shortfall grew from 3 to 8." in str(slack.accepted["default"][1])


def test_routes_by_source_pool_and_tag(world, slack):
    routes = {
        "source": {"sources": "prod, res*"},
        "elsewhere": {"sources": "prod"},
        "pool": {"pools": "gpu-*"},
        "tag": {"tag": "team=web"},
        "both": {"pools": "gpu-*", "tag": "team"},
    }
    for name, route in routes.items():
        Channel.objects.create(name=name, kind="slack-webhook", secret=slack.hook(name), **route)
    world.show_dry_zone({"gpu-a": 4, "cpu-a": 4}, tags={"cpu-a": {"team": "web"}})
    world.poll()
    assert {name: openers(slack.titles(name)) for name in routes} == {
        "source": ["cpu-a and 1 more"],
        "elsewhere": [],
        "pool": ["gpu-a"],
        "tag": ["cpu-a"],
        "both": [],
    }


def test_a_silence_holds_alerts_until_it_ends(world, slack):
    quiet = silence(pools="gpu-*")
    world.show_dry_zone({"gpu-a": 4})
    world.poll()
    assert Incident.objects.get().is_open
    assert slack.titles() == []
    actions.end_silence(quiet, timezone.now())
    world.tick()
    assert openers(slack.titles()) == ["gpu-a"]

    quiet = silence(incident=Incident.objects.get())
    hours_pass_for_reminders()
    world.tick()
    assert len(slack.titles()) == 1
    actions.end_silence(quiet, timezone.now())
    world.poll(2)
    assert openers(slack.titles()) == ["gpu-a", "Still open"]


def test_sources_that_stop_being_polled_make_one_alert_and_no_reminder(world, slack, settings):
    sources.add("spare", ["us-west-2"])
    world.show_dry_zone({"a": 4})
    world.poll()
    assert openers(slack.titles()) == ["a"]
    settings.PENDING_SECONDS = 120
    world.wait(hours=5)
    world.tick()
    assert len(slack.titles()) == 1  # after a restart, the first polls get their chance
    for _ in range(2):
        world.wait(minutes=3)
        world.tick()
    assert slack.titles()[1:] == [
        "Lost sight of research and 1 more: not polled for 5 h 3 min, so shortfalls may go unseen"
    ]


def test_a_blip_is_not_told_and_a_lasting_denial_hides_no_expired_login(world, mailbox, settings):
    settings.PENDING_SECONDS = 120
    world.replay.show(FIXED)
    for denied in (POOL_CALLS, [], POOL_CALLS):
        world.replay.configure(deny=denied)
        world.poll()
    assert mailbox.titles() == []
    Outage.objects.update(noticed_at=F("noticed_at") - timedelta(minutes=2))
    world.tick()
    world.replay.configure(expire_after=0)
    world.poll(2)
    denial, expiry = mailbox.messages
    assert (
        expiry["Subject"]
        == "Lost sight of research: the login has expired, so shortfalls may go unseen"
    )
    assert expiry["In-Reply-To"] == denial["Message-ID"]
    assert "export AWS_ACCESS_KEY_ID=" in text_of(expiry)


def test_removing_a_source_is_no_recovery(world, slack):
    world.show_dry_zone({"a": 4})
    world.poll()
    sources.remove(world.source)
    world.tick()
    assert openers(slack.titles()) == ["a", "No longer watched"]


def test_warnings_go_in_one_digest_a_day(world, slack, settings):
    settings.DIGEST_HOUR = (timezone.now().hour + 12) % 24
    Channel.objects.create(name="no", kind="slack-webhook", secret=slack.hook("no"), digest=False)
    world.replay.show("placement-group-only-a-risk")
    world.poll()
    assert slack.titles() == []
    AlertClock.objects.update(digest_at=timezone.now() - timedelta(days=1))
    world.poll(2)
    assert openers(slack.titles()) == ["Daily digest"]
    assert "Placement group blocks the reservation" in str(slack.accepted["default"])
    assert slack.titles("no") == []


def test_the_heartbeat_follows_healthy_rounds_only(world, slack, settings):
    settings.HEARTBEAT_URL = slack.hook("beat")
    world.replay.show(FIXED)
    world.poll(2)
    world.tick()
    world.replay.configure(deny=POOL_CALLS)
    world.poll()
    assert [name for name, _ in slack.requests].count("beat") == 2


def test_a_hostile_name_stays_text_from_aws_to_every_channel(world, slack, mailbox):
    name = "<!channel> @here *x* =cmd() Łódź\nBcc: x@example.com " + "&" * 190
    world.show_dry_zone({name: 4})
    world.poll()
    sent = json.dumps(slack.accepted["default"], ensure_ascii=False)
    assert "<!channel>" not in sent
    assert " ".join(name.split()) in html.unescape(sent)
    assert "1 of 4 p4d.24xlarge" in slack.titles()[0]
    assert mailbox.recipients == [["oncall@example.com"]]
    assert "<!channel>" not in mailbox.messages[0].get_body(["html"]).get_content()
    assert not Delivery.objects.exclude(state="sent").exists()


def test_the_poll_command_delivers_and_the_next_one_retries(replay, slack, mailbox, tmp_path):
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        "NODEGAP_DATA_DIR": str(tmp_path),
        "NODEGAP_PENDING_SECONDS": "0",
        "NODEGAP_SLACK_WEBHOOK_URL": slack.hook(),
        "EMAIL_URL": f"smtp://127.0.0.1:{mailbox.port}",
        "NODEGAP_ALERT_EMAILS": "a@example.com, b@example.com",
    }

    def nodegap(*words):
        command = [sys.executable, "-m", "dashboard", *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "s3cr3t" not in done.stdout + done.stderr

    replay.show(SHORT)
    slack.script["default"] = [(429, "rate_limited", {"Retry-After": "1"})]
    nodegap("source", "add", "research", "--region", "us-east-1")
    nodegap("poll")
    assert (slack.titles(), mailbox.recipients) == ([], [["a@example.com", "b@example.com"]])
    time.sleep(1)
    nodegap("poll")
    assert openers(slack.titles()) == openers(mailbox.titles()) == ["study/workers"]
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*.sqlite3*"))


def test_an_ending_gives_the_duration_and_the_cost(db, slack):
    store_case(SHORT)
    Incident.objects.update(started_at=AT)
    store_case(FIXED, AT + timedelta(minutes=45), continuous=True)
    alerts.deliver_due()
    # 5 idle slots at $31.212 for three quarters of an hour
    assert slack.titles()[1] == "Recovered: study/workers after 45 min, cost $117"
    assert "3.8 node-hours missing" in str(slack.accepted["default"][1])


def test_imports_send_nothing(db, slack):
    store_case(SHORT, kind="import")
    alerts.tick(timezone.now())
    assert Incident.objects.get().is_open
    assert alerts.deliver_due() == 0
