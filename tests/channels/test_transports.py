"""What is sent stays text, and what comes back holds no secret."""

import html
import json
import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st

from dashboard.channels.http import seconds_to_wait, url_problem
from dashboard.channels.mail.smtp import Mail
from dashboard.channels.message import Message, Section, Tone
from dashboard.channels.slack.blocks import payload
from dashboard.channels.slack.client import SlackBot, SlackWebhook
from dashboard.channels.transport import DeliveryError, Envelope
from tests.support.alert_peers import slack_faults

pytestmark = pytest.mark.usefixtures("no_waiting")

NASTY = (
    "<!channel> @here *b* <b>x</b> <https://e.example|y> ``` =cmd() Łódź 東京\r\nBcc: a@b.example"
)
LINK = "https://nodegap.example.com/incidents/1/"


def saying(text, lines=1, sections=1):
    section = Section(text, (text,) * lines, listed=True, code=text, remark=text)
    return Message(text, text, Tone.PROBLEM, LINK, "Open", text, (section,) * sections, text)


def envelope(text="hello"):
    return Envelope(saying(text), "uid")


def assert_inert(body):
    assert not list(slack_faults(body))
    assert body["mrkdwn"] is False
    assert "link_names" not in body
    texts = [x for block in body["blocks"] for x in block.get("elements") or [block["text"]]]
    texts.remove({"type": "mrkdwn", "text": f"<{LINK}|Open>", "verbatim": True})
    for text in [body["text"], *(x["text"] for x in texts)]:
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text)
    for text in (x for x in texts if x["type"] != "plain_text"):
        assert text["verbatim"]
        assert re.fullmatch(r"```\n((?!```).)*\n```", text["text"], re.S)


def test_hostile_text_stays_text_in_slack(slack):
    SlackWebhook(slack.hook()).send(envelope(NASTY))
    SlackBot(f"{slack.url}/api", "#ops", "xoxb-1").send(envelope(NASTY))
    for body in slack.accepted["default"][0], slack.accepted["api"][0]:
        assert_inert(body)
        assert html.unescape(body["text"]) == NASTY.replace("\r\n", " ")


@given(
    st.text() | st.text("<&>`\n😀 ", min_size=1),
    st.sampled_from([1, 40, 900]),
    st.sampled_from([(1, 1), (30, 1), (1, 14)]),
)
def test_any_text_of_any_length_fits_slacks_limits(text, times, shape):
    assert_inert(payload(saying((text * times)[:5000], *shape)))


def test_a_command_is_never_cut_and_a_cut_list_says_so():
    section = Section("Pools", ("x" * 99,) * 100, code="aws " + "y" * 3000)
    text = json.dumps(payload(Message("t", "l", Tone.GOOD, LINK, sections=(section,))))
    assert "yyy" not in text
    assert "too long for Slack" in text
    assert f"and {100 - text.count('x' * 99)} more" in text


def test_hostile_text_stays_text_in_mail(mailbox):
    Mail(("a@example.com",)).send(envelope(NASTY + "\u202e\x1b[2J"))
    (mail,) = mailbox.messages
    flat = NASTY.replace("\r\n", " ") + "[2J"
    assert mail["Subject"].strip() == flat
    assert mail["Bcc"] is None
    assert mailbox.recipients == [["a@example.com"]]
    assert mail.get_body(["plain"]).get_content().splitlines()[0] == flat
    page = mail.get_body(["html"]).get_content()
    assert html.escape(flat) in page
    assert not re.search("<b>|<!channel|<https|\x1b|\u202e", page)


@pytest.mark.parametrize("title", ["x" * 9000, "東" * 9000, "=?utf-8?q?a=0D=0Ab?="])
def test_any_subject_is_one_short_line(mailbox, title):
    Mail(("a@example.com",)).send(envelope(title))
    assert re.fullmatch(r"[^\r\n]{10,202}", mailbox.titles()[0])


@pytest.mark.parametrize(
    ("reply", "retry", "words"),
    [
        ((429, "rate_limited"), True, "HTTP 429"),
        ((503, "<h1>/default/T0SECRET/s3cr3tpath is down</h1>"), True, "HTTP 503"),
        ((404, "no_service"), False, "no_service (HTTP 404). The webhook was removed"),
        ((200, '{"ok": false, "error": "invalid_blocks"}'), False, "invalid_blocks"),
        ((200, '{"ok": false, "error": "ratelimited"}'), True, "ratelimited"),
        ((302, "", {"Location": "/elsewhere/"}), False, "Redirects are not followed"),
    ],
)
def test_slacks_refusals(slack, reply, retry, words):
    slack.script["default"] = [reply]
    with pytest.raises(DeliveryError, match=re.escape(words)) as caught:
        SlackWebhook(slack.hook()).send(envelope())
    assert caught.value.retry is retry
    assert "s3cr3t" not in str(caught.value)
    assert slack.requests == [("default", None)]


def test_a_bot_is_not_fooled_by_a_page_that_is_not_slacks(slack):
    slack.script["api"] = [(200, "<html>Sign in to the network</html>")]
    with pytest.raises(DeliveryError, match="not Slack's"):
        SlackBot(f"{slack.url}/api", "#ops", "xoxb-1").send(envelope())


@pytest.mark.filterwarnings("ignore")
def test_a_refused_login_is_permanent_and_its_password_stays_secret(mailbox, settings):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"right", handled=False)

    mailbox.stop()
    mailbox.start(authenticator=check, auth_require_tls=False)
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "me", "hunter2"
    with pytest.raises(DeliveryError, match="refused the login") as caught:
        Mail(("a@example.com",)).send(envelope())
    assert not caught.value.retry
    assert "hunter2" not in str(caught.value)
    settings.EMAIL_HOST_PASSWORD = "right"
    Mail(("a@example.com",)).send(envelope())
    assert mailbox.titles() == ["hello"]


def test_retry_after_in_seconds_or_as_a_date():
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    assert 500 < seconds_to_wait(date) <= 600
    given = ["7", "-1", "1e99", "nan", "soon", None]
    assert [seconds_to_wait(x) for x in given] == [7, 0, 3600, None, None, None]


@given(st.text() | st.from_regex(r"https?://[\[\]:@a-c1./]*", fullmatch=True))
def test_a_bad_url_is_refused_without_being_repeated(url):
    assert "s3cr3t" not in (url_problem(url + "s3cr3t") or "")
