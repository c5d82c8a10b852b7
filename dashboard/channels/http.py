"""HTTP requests to URLs that are secrets.

urllib3 and slack-sdk log the URL and put it in their errors, so this uses urllib.
"""

from __future__ import annotations

import ipaddress
import math
import re
import ssl
import urllib.request
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.parse import urlsplit

from dashboard.channels import transport
from dashboard.channels.transport import DeliveryError

JSON = {"Content-Type": "application/json; charset=utf-8"}
LARGEST_REPLY = 1 << 20
LONGEST_RETRY_AFTER = 3600.0


@dataclass(frozen=True)
class Reply:
    status: int
    body: str
    retry_after: float | None

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (408, 429) or self.status >= 500


def refusal(who: str, reply: Reply, advice: str = "") -> DeliveryError:
    """The body is left out, since an error page may repeat the request and its secret."""
    if 300 <= reply.status < 400:
        advice = "Redirects are not followed."
    reason = f"{who} answered HTTP {reply.status}. {advice}".strip()
    return DeliveryError(reason, retry=reply.passing, retry_after=reply.retry_after)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def url_problem(url: str) -> str | None:
    """Why a secret may not be sent to this URL, in words that do not repeat it."""
    if not re.fullmatch(r"[!-\[\]-~]+", url):
        return "must be a URL without spaces, backslashes or non-ASCII characters"
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return "is not a valid URL"
    if not host or parts.scheme not in ("http", "https"):
        return "must start with https:// and name a host"
    if "@" in parts.netloc:
        return "must not hold a user name or password"
    if parts.scheme == "http" and not is_loopback(host):
        return "must use https, since plain http is accepted only for loopback"
    return None


def request(url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Reply:
    """POST the body, or GET without one. A redirect is returned, never followed."""
    host = urlsplit(url).hostname or ""
    opener = urllib.request.OpenerDirector()
    if not is_loopback(host):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    outgoing = urllib.request.Request(url, body, {"User-Agent": "nodegap", **(headers or {})})
    try:
        with opener.open(outgoing, timeout=transport.TIMEOUT_SECONDS) as response:
            text = response.read(LARGEST_REPLY).decode(errors="replace")
            return Reply(response.status, text, seconds_to_wait(response.headers["Retry-After"]))
    except (OSError, HTTPException) as error:
        raise DeliveryError(f"Cannot reach {host}: {network_fault(error)}", retry=True) from None


def network_fault(error: BaseException) -> str:
    """The system's words for a failure. The exception's own text may repeat the request."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    cause = getattr(error, "reason", None) or error.__context__
    if isinstance(cause, OSError):
        return network_fault(cause)
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return getattr(error, "strerror", None) or "the connection broke"


def seconds_to_wait(header: str | None) -> float | None:
    """Retry-After holds seconds or a date."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return None
    return None if math.isnan(seconds) else min(max(seconds, 0.0), LONGEST_RETRY_AFTER)
