"""Posts a message, and tells Slack's passing errors from its lasting ones."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from dashboard.channels.http import JSON, Reply, request
from dashboard.channels.slack.blocks import payload
from dashboard.channels.transport import DeliveryError, Envelope

PASSING_ERRORS = {
    "fatal_error",
    "internal_error",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
}
ADVICE = {
    "channel_is_archived": "The channel is archived.",
    "channel_not_found": "Check the channel, and invite the bot if it is private.",
    "invalid_auth": "Replace the token.",
    "invalid_token": "Replace the webhook URL.",
    "is_archived": "The channel is archived.",
    "missing_scope": "The token needs the chat:write scope.",
    "no_service": "The webhook was removed or disabled.",
    "not_in_channel": "Invite the bot to the channel.",
    "token_revoked": "Replace the token.",
}


@dataclass(frozen=True)
class SlackWebhook:
    url: str = field(repr=False)

    def send(self, envelope: Envelope) -> str:
        _post(self.url, payload(envelope.message), JSON, secret=self.url)
        return ""


@dataclass(frozen=True)
class SlackBot:
    api_url: str
    channel: str
    token: str = field(repr=False)

    def send(self, envelope: Envelope) -> str:
        body = payload(envelope.message) | {"channel": self.channel}
        if envelope.reply_to:
            channel_id, _, ts = envelope.reply_to.partition(" ")
            body |= {
                "channel": channel_id,
                "thread_ts": ts,
                "reply_broadcast": envelope.message.prominent,
            }
        url = self.api_url.rstrip("/") + "/chat.postMessage"
        answer = _post(url, body, JSON | {"Authorization": f"Bearer {self.token}"}, self.token)
        if not (answer.get("ok") and answer.get("ts")):
            raise DeliveryError("The answer to chat.postMessage was not Slack's", retry=True)
        return f"{answer.get('channel') or self.channel} {answer['ts']}"


def _post(url: str, body: dict[str, Any], headers: dict[str, str], secret: str) -> dict[str, Any]:
    reply = request(url, json.dumps(body).encode(), headers)
    answer = _json_object(reply)
    if 200 <= reply.status < 300 and answer.get("ok") is not False:
        return answer
    # Keep nothing but an error code: a proxy's error page may repeat the URL or the token.
    code = str(answer.get("error", reply.body)).strip()
    if not re.fullmatch(r"[a-z_]{1,60}", code) or code in secret:
        code = ""
    reason = f"Slack answered {code} (HTTP {reply.status})."
    if not code:
        reason = f"Slack answered HTTP {reply.status}."
    advice = "Redirects are not followed." if 300 <= reply.status < 400 else ADVICE.get(code, "")
    raise DeliveryError(
        f"{reason} {advice}".strip(),
        retry=reply.passing or code in PASSING_ERRORS,
        retry_after=reply.retry_after,
    )


def _json_object(reply: Reply) -> dict[str, Any]:
    try:
        value = json.loads(reply.body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
