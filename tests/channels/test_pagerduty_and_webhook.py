import re

import pytest

from dashboard.channels.message import Message, Section, Status, Tone
from dashboard.channels.pagerduty.client import PagerDuty
from dashboard.channels.transport import DeliveryError, Envelope
from dashboard.channels.webhook.client import signature
from tests.support.pagerduty import ROUTING_KEY


def firing(text="short"):
    sections = (Section(text, (text,) * 3, code=text, remark=text),) * 60
    link = "https://nodegap.example.com/"
    message = Message(
        text, text, Tone.PROBLEM, link, place=text, sections=sections, status=Status.FIRING, key="k"
    )
    return Envelope(message, "uid")


@pytest.mark.parametrize("text", ["x", "😀" * 2999, "東" * 9000, "a\r\n\x00\ud800b"], ids=len)
def test_any_message_fits_pagerdutys_limits(pagerduty, text):
    PagerDuty(pagerduty.url, ROUTING_KEY).send(firing(text))  # a bare host gets the usual path
    assert pagerduty.stories() == [["trigger"]]


@pytest.mark.parametrize(
    ("status", "retry", "words"),
    [
        (429, True, "HTTP 429"),
        (503, True, "HTTP 503"),
        (400, False, "Check the integration key"),
        (302, False, "Redirects are not followed"),
        (200, True, "was not PagerDuty's"),
    ],
)
def test_pagerdutys_refusals(pagerduty, status, retry, words):
    pagerduty.script = [status]
    with pytest.raises(DeliveryError, match=re.escape(words)) as caught:
        PagerDuty(pagerduty.url, ROUTING_KEY).send(firing())
    assert caught.value.retry is retry
    assert "s3cr3t" not in str(caught.value)


def test_the_signature_is_that_of_the_standard_webhooks_libraries():
    """The example that their own tests sign."""
    secret, uid = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    signed = signature(secret, uid, "1614265330", b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
