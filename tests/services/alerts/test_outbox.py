"""Nothing is lost, whatever the channel or the sender does."""

import logging
import os
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from dashboard.channels import transport
from dashboard.models import Channel, Delivery, Scope, Source
from dashboard.services import alerts
from dashboard.services.alerts import retries, sending
from tests.support.alert_peers import HANG

pytestmark = pytest.mark.django_db

SENDER = """
import sys, django
django.setup()
from dashboard.services import alerts
print("ready", flush=True)
sys.stdin.readline()
print(alerts.deliver_due())
"""


@pytest.fixture
def say():
    scope = Scope.objects.create(source=Source.objects.create(name="lab"), region="us-east-1")
    return lambda title, subject="cr-1": alerts.announce(title, scope, subject, title, ["x"], "/")


@pytest.fixture
def start_sender(slack):
    """Real processes on the test's database, which send once they are given a line."""
    started = []
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        "DATABASE_URL": f"sqlite:///{connection.settings_dict['NAME']}",
        "NODEGAP_SLACK_WEBHOOK_URL": slack.hook(),
    }

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-c", SENDER], env=env, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def go(*senders):
    assert [sender.stdout.readline() for sender in senders] == ["ready\n"] * len(senders)
    for sender in senders:
        print(file=sender.stdin, flush=True)


def sleep_until(moment):
    time.sleep(max(0, (moment - timezone.now()).total_seconds()) + 0.01)


def test_a_key_is_announced_once(slack, say):
    say("go")
    assert alerts.deliver_due() == 1
    say("go")
    assert alerts.deliver_due() == 0
    assert slack.titles() == ["go"]


def test_429_pauses_the_whole_channel_for_as_long_as_slack_asks(slack, say, monkeypatch):
    slack.script["default"] = [(429, "rate_limited", {"Retry-After": "600"})]
    say("first")
    say("second", "cr-2")
    assert alerts.deliver_due() == alerts.deliver_due() == 0
    assert len(slack.requests) == 1
    start = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(seconds=500))
    assert alerts.deliver_due() == 0
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(seconds=601))
    assert alerts.deliver_due() == 2
    assert "sent 10 min later" in str(slack.accepted["default"][0])


def test_500_is_retried_with_back_off_and_order_is_kept(slack, say):
    slack.script["default"] = [(500, "rollup_error")] * 2
    say("first")
    say("second")
    assert alerts.deliver_due() == alerts.deliver_due() == 0
    first = Delivery.objects.get(title="first")
    assert (first.attempts, first.state) == (2, "pending")
    assert first.due_at - Channel.objects.get().failed_at == timedelta(seconds=1)
    sleep_until(first.due_at)
    assert alerts.deliver_due() == 2
    assert slack.titles() == ["first", "second"]
    assert Channel.objects.get().error == ""
    assert [sending.back_off(n) for n in (1, 2, 3, 4, 10, 10_000)] == [0, 1, 3, 7, 300, 300]


def test_a_message_that_keeps_failing_holds_up_no_other_subject(slack, say):
    slack.script["default"] = [(500, "rollup_error")]
    say("unlucky")
    say("other", "cr-2")
    alerts.deliver_due()
    alerts.deliver_due()
    assert slack.titles() == ["other", "unlucky"]


def test_a_time_out_is_retried_and_delays_no_other_channel(slack, say, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 2)
    Channel.objects.create(name="well", kind="slack-webhook", secret=slack.hook("well"))
    slack.script["default"] = [HANG]
    say("first")
    say("second")
    assert alerts.deliver_due() == 2
    hung, well = Channel.objects.all()
    assert hung.error == "Cannot reach 127.0.0.1: no answer in time"
    assert well.delivered_at < hung.failed_at
    assert alerts.deliver_due() == 2
    assert slack.titles() == slack.titles("well") == ["first", "second"]
    assert "no answer in time" in caplog.text
    assert "s3cr3t" not in caplog.text


def test_ok_false_under_http_200_fails_for_good_until_an_operator_retries(slack, say):
    bot = Channel.objects.create(name="bot", kind="slack-bot", address="#ops", secret="xoxb-1")
    slack.script["api"] = [(200, '{"ok": false, "error": "not_in_channel"}')]
    say("first")
    alerts.deliver_due()
    assert alerts.deliver_due() == 0
    failed = bot.deliveries.get()
    assert (failed.state, failed.attempts) == ("failed", 1)
    assert "Invite the bot" in failed.error
    retries.retry_failed(bot, timezone.now())
    alerts.deliver_due()
    assert slack.titles("api") == ["first"]
    assert slack.requests[-1] == ("api", "Bearer xoxb-1")


def test_a_mail_server_that_is_down_and_returns(mailbox, say):
    mailbox.stop()
    say("first")
    say("second")
    delivered = alerts.deliver_due()
    mailbox.start()
    assert delivered == 0
    assert Channel.objects.get().error == "Cannot reach 127.0.0.1: Connection refused"
    assert alerts.deliver_due() == 2
    assert mailbox.titles() == ["first", "second"]


def test_only_a_recipient_who_was_put_off_gets_the_mail_again(mailbox, say, settings):
    settings.ALERT_EMAILS = ["a@example.com", "busy@example.com", "gone@example.com"]
    mailbox.refuse = {"busy@example.com": "451 later", "gone@example.com": "550 no such user"}
    say("first")
    alerts.deliver_due()
    del mailbox.refuse["busy@example.com"]
    alerts.deliver_due()
    assert mailbox.recipients == [["a@example.com"], ["busy@example.com"]]
    failed = Delivery.objects.get(state="failed")
    assert failed.error == "The mail server refused gone@example.com (550 no such user)"


def test_a_process_without_the_setting_leaves_the_default_route_alone(slack, say, settings):
    say("first")
    settings.SLACK_WEBHOOK_URL = ""
    assert alerts.deliver_due() == 0
    settings.SLACK_WEBHOOK_URL = slack.hook()
    assert alerts.deliver_due() == 1
    assert Channel.objects.get().secret == ""


@pytest.mark.django_db(transaction=True)
def test_two_senders_at_once_send_each_message_once_and_in_order(slack, say, start_sender):
    senders = [start_sender(), start_sender()]
    titles = [f"{subject}-{step}" for step in range(4) for subject in range(20)]
    for title in titles:
        say(title, title.partition("-")[0])
    go(*senders)
    assert sum(int(sender.communicate()[0]) for sender in senders) == len(titles)
    by_subject = sorted(slack.titles(), key=lambda title: title.partition("-")[0])
    assert by_subject == sorted(titles, key=lambda title: title.partition("-")[0])


@pytest.mark.django_db(transaction=True)
def test_a_sender_killed_mid_delivery_loses_nothing(slack, say, start_sender, monkeypatch):
    slack.script["default"] = [HANG]
    say("first")
    say("second")
    go(sender := start_sender())
    assert slack.hanging.wait(60)
    sender.kill()
    sender.wait()
    assert alerts.deliver_due() == 0  # the claim still stands, and "second" waits its turn
    later = timezone.now() + timedelta(seconds=31)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert alerts.deliver_due() == 2
    assert slack.titles() == ["first", "second"]


@pytest.mark.django_db(transaction=True)
def test_a_slow_channel_occupies_only_one_sender(slack, say, start_sender):
    slack.script["default"] = [HANG]
    say("first", "one subject")
    say("second", "another subject")
    go(start_sender())
    assert slack.hanging.wait(60)
    assert (alerts.deliver_due(), len(slack.requests)) == (0, 1)
