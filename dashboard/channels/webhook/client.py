"""The payload and its signature. Both are public: docs/api.md describes them."""

from __future__ import annotations

import hmac
import json
import time
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Any

from dashboard.channels.http import JSON, refusal, request
from dashboard.channels.message import Section, one_line, printable
from dashboard.channels.transport import Envelope


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    signing_secret: str = field(repr=False)

    def send(self, envelope: Envelope) -> str:
        body, sent_at = json.dumps(payload(envelope)).encode(), str(int(time.time()))
        headers = {
            "webhook-id": envelope.uid,
            "webhook-timestamp": sent_at,
            "webhook-signature": signature(self.signing_secret, envelope.uid, sent_at, body),
        }
        reply = request(self.url, body, JSON | headers)
        if not 200 <= reply.status < 300:
            raise refusal("The webhook", reply)
        return ""


def signing_key(secret: str) -> bytes:
    return b64decode(secret.removeprefix("whsec_"), validate=True)


def signature(secret: str, uid: str, sent_at: str, body: bytes) -> str:
    digest = hmac.digest(signing_key(secret), f"{uid}.{sent_at}.".encode() + body, "sha256")
    return f"v1,{b64encode(digest).decode()}"


def payload(envelope: Envelope) -> dict[str, Any]:
    message = envelope.message
    return {
        "version": 1,
        "id": envelope.uid,
        "key": message.key,
        "event": envelope.event,
        "status": message.status,
        "title": one_line(message.title),
        "place": one_line(message.place) or None,
        "url": message.link,
        "incident": envelope.incident,
        "sections": [
            {
                "heading": one_line(section.heading),
                "lines": [one_line(line) for line in section.lines],
                "code": printable(section.code) or None,
                "remark": one_line(section.remark) or None,
            }
            for section in map(Section.as_plain_text, message.sections)
        ],
        "footer": one_line(message.footer) or None,
    }
