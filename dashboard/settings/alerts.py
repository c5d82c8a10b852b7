"""Where alerts go by default, and how they get there. No error here repeats a secret."""

from __future__ import annotations

import re
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from dashboard.channels.http import url_problem
from dashboard.settings import environment

SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 587, "smtp+ssl": 465}
ADDRESS = re.compile(r"[!-?A-~]+@[!-?A-~]+")


def _require(holds: object, name: str, problem: str) -> None:
    if not holds:
        environment.refuse(name, problem)


def _secret_url(name: str, default: str = "") -> str:
    url = environment.text(name, default)
    if url and (problem := url_problem(url)):
        environment.refuse(name, problem)
    return url


def _mail_server() -> tuple[str, int, str, str, str]:
    """Host, port, scheme, user and password."""
    if not environment.text("EMAIL_URL"):
        return "", 25, "smtp", "", ""
    try:
        url = urlsplit(environment.text("EMAIL_URL"))
        host, port = url.hostname or "", url.port or SMTP_PORTS[url.scheme]
        host.encode("idna")
    except (ValueError, KeyError):
        host = ""
    _require(
        host,
        "EMAIL_URL",
        "must look like smtp://host:25, smtp+tls://user:password@host:587 or smtp+ssl://…, "
        "with special characters in the password percent-encoded",
    )
    return host, port, url.scheme, unquote(url.username or ""), unquote(url.password or "")


def _digest_hour() -> int | None:
    hour = environment.text("NODEGAP_DIGEST_HOUR", "8")
    valid = hour == "off" or (hour.isdecimal() and int(hour) < 24)
    _require(valid, "NODEGAP_DIGEST_HOUR", "must be an hour from 0 to 23 (UTC), or off")
    return None if hour == "off" else int(hour)


BASE_URL = environment.text("NODEGAP_BASE_URL", "http://127.0.0.1:8000").rstrip("/")
_require(
    re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", BASE_URL),
    "NODEGAP_BASE_URL",
    "must look like https://nodegap.example.com",
)

EMAIL_HOST, EMAIL_PORT, _scheme, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail_server()
EMAIL_USE_SSL = _scheme == "smtp+ssl" or (_scheme == "smtps" and EMAIL_PORT == 465)
EMAIL_USE_TLS = _scheme != "smtp" and not EMAIL_USE_SSL
DEFAULT_FROM_EMAIL = environment.text("NODEGAP_EMAIL_FROM", "nodegap <nodegap@localhost>")
ALERT_EMAILS = environment.words("NODEGAP_ALERT_EMAILS")
_require(ADDRESS.fullmatch(parseaddr(DEFAULT_FROM_EMAIL)[1]), "NODEGAP_EMAIL_FROM", "is no address")
_require(
    all(ADDRESS.fullmatch(parseaddr(address)[1]) for address in ALERT_EMAILS),
    "NODEGAP_ALERT_EMAILS",
    "must be email addresses, separated by commas",
)
_require(EMAIL_HOST or not ALERT_EMAILS, "NODEGAP_ALERT_EMAILS", "needs EMAIL_URL")

SLACK_WEBHOOK_URL = _secret_url("NODEGAP_SLACK_WEBHOOK_URL")
SLACK_API_URL = _secret_url("NODEGAP_SLACK_API_URL", "https://slack.com/api")
PAGERDUTY_ROUTING_KEY = environment.text("NODEGAP_PAGERDUTY_ROUTING_KEY")
PAGERDUTY_API_URL = _secret_url(
    "NODEGAP_PAGERDUTY_API_URL", "https://events.pagerduty.com/v2/enqueue"
)
WEBHOOK_HOSTS = [host.lower() for host in environment.words("NODEGAP_WEBHOOK_HOSTS")]

HEARTBEAT_URL = _secret_url("NODEGAP_HEARTBEAT_URL")
DIGEST_HOUR = _digest_hour()
