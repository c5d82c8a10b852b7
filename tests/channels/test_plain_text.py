"""Transports that cannot set code apart show no backticks, except in a quote or a command."""

import json

import pytest

from dashboard.channels.mail.smtp import as_text
from dashboard.channels.message import Message, Section, Tone
from dashboard.channels.pagerduty.client import _details
from dashboard.channels.slack import blocks
from dashboard.channels.transport import Envelope
from dashboard.channels.webhook.client import payload


@pytest.mark.parametrize(
    "render",
    [as_text, _details, blocks.payload, lambda message: payload(Envelope(message, "uid"))],
    ids=["mail", "pagerduty", "slack", "webhook"],
)
def test_backticks_stay_only_where_the_text_must_be_exact(render):
    sections = (
        Section("Next step", ("Remove `none`.",), code="echo `date`", remark="See `ray status`."),
        Section("Reported", ("bad `value`",), quoted=True),
    )
    message = Message("title", "Opened", Tone.PROBLEM, "https://x.example/", sections=sections)
    text = json.dumps(render(message), ensure_ascii=False)
    assert all(part in text for part in ("“none”", "“ray status”", "`date`", "`value`"))
