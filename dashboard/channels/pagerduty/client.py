"""Sends alert events. PagerDuty joins those with one `dedup_key`, so a repeat does no harm."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from dashboard.channels.http import JSON, refusal, request
from dashboard.channels.message import Message, Section, Status, Tone, one_line, printable, shorten
from dashboard.channels.transport import TEST, DeliveryError, Envelope

SUMMARY_LIMIT = 1024
SECTION_LIMIT = 3000  # with MOST_SECTIONS, keeps an event under PagerDuty's 512 KB
NAME_LIMIT = 255
MOST_SECTIONS = 12
ACTIONS = {
    Status.FIRING: "trigger",
    Status.ACKNOWLEDGED: "acknowledge",
    Status.RESOLVED: "resolve",
}
SEVERITIES = {Tone.PROBLEM: "critical", Tone.WARNING: "error"}
ADVICE = {400: "Check the integration key, and that it is for Events API v2."}


@dataclass(frozen=True)
class PagerDuty:
    api_url: str
    routing_key: str = field(repr=False)

    def send(self, envelope: Envelope) -> str:
        if envelope.event == TEST:  # leaves no alert open
            self._post("trigger", envelope)
            self._post("resolve", envelope)
        elif action := ACTIONS.get(envelope.message.status):
            self._post(action, envelope)
        return ""

    def _post(self, action: str, envelope: Envelope) -> None:
        event = {
            "routing_key": self.routing_key,
            "event_action": action,
            "dedup_key": envelope.message.key,
            **(_trigger(envelope) if action == "trigger" else {}),
        }
        url = self.api_url
        if not urlsplit(url).path.strip("/"):
            url = url.rstrip("/") + "/v2/enqueue"
        reply = request(url, json.dumps(event, ensure_ascii=False).encode(), JSON)
        if not 200 <= reply.status < 300:
            raise refusal("PagerDuty", reply, ADVICE.get(reply.status, ""))
        if reply.status != 202:  # such as a proxy's sign-in page
            reason = f"The answer (HTTP {reply.status}) was not PagerDuty's, which is HTTP 202."
            raise DeliveryError(reason, retry=True)


def _trigger(envelope: Envelope) -> dict[str, Any]:
    message, incident = envelope.message, envelope.incident
    payload = {
        "summary": shorten(one_line(message.title), SUMMARY_LIMIT),
        "source": shorten(one_line(message.place), NAME_LIMIT) or "nodegap",
        "severity": SEVERITIES.get(message.tone, "info"),
        "custom_details": _details(message),
    }
    if incident:
        payload |= {"component": one_line(incident["subject"]), "class": incident["rule"]}
    return {
        "payload": payload,
        "client": "nodegap",
        "client_url": message.link,
        "links": [{"href": message.link, "text": message.link_text}],
    }


def _details(message: Message) -> dict[str, str]:
    """Numbered, since PagerDuty sorts the keys and two headings may be equal."""
    sections = [*message.sections[:MOST_SECTIONS], Section("Age of the data", (message.footer,))]
    return {
        f"{number:02} {shorten(one_line(section.heading), NAME_LIMIT)}": text
        for number, section in enumerate(sections, 1)
        if (text := _text(section.as_plain_text()))
    }


def _text(section: Section) -> str:
    words = "\n".join(filter(None, map(one_line, [*section.lines, section.remark])))
    code = printable(section.code)
    if len(code) > SECTION_LIMIT:  # a truncated command could do harm
        code = "The fix is too long for PagerDuty. Copy it from nodegap."
    return "\n".join(filter(None, [shorten(words, SECTION_LIMIT), code]))
