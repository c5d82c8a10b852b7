import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.settings import alerts


def load(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    return runpy.run_path(alerts.__file__)


@pytest.mark.parametrize(
    ("url", "server"),
    [
        ("smtp://mail", (25, False, False, "")),
        ("smtp+tls://me:p%40ss+1@mail", (587, True, False, "p@ss+1")),
        ("smtps://me:123@mail:465", (465, False, True, "123")),
    ],
)
def test_mail_servers(monkeypatch, url, server):
    loaded = load(monkeypatch, "EMAIL_URL", url)
    names = ("PORT", "USE_TLS", "USE_SSL", "HOST_PASSWORD")
    assert tuple(loaded[f"EMAIL_{name}"] for name in names) == server


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EMAIL_URL", "smtp://me:s3cr3t/x@mail"),
        ("EMAIL_URL", "imap://me:s3cr3t@mail"),
        ("NODEGAP_ALERT_EMAILS", "a@example.com"),
        ("NODEGAP_EMAIL_FROM", "nobody"),
        ("NODEGAP_SLACK_WEBHOOK_URL", "http://hooks.slack.com/s3cr3t"),
        ("NODEGAP_HEARTBEAT_URL", "s3cr3t"),
        ("NODEGAP_BASE_URL", "nodegap.example.com"),
        ("NODEGAP_DIGEST_HOUR", "24"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(monkeypatch, name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as caught:
        load(monkeypatch, name, value)
    assert "s3cr3t" not in str(caught.value)
