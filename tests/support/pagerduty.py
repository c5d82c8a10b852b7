"""A stand-in for PagerDuty's Events API v2, written from its developer documentation.

Sources: the pages "Events API v2 Overview" and "Send an Alert Event".
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ROUTING_KEY = "0123456789abcdef0123456789s3cr3t"
LARGEST_EVENT = 512 * 1024


def faults(event):
    action, payload = event.get("event_action"), event.get("payload", {})
    if len(event.get("routing_key", "")) != 32:
        yield "routing_key"
    if action not in ("trigger", "acknowledge", "resolve"):
        yield "event_action"
    if len(event.get("dedup_key", "")) > 255 or not (event.get("dedup_key") or action == "trigger"):
        yield "dedup_key"
    if action == "trigger":
        if not 0 < len(payload.get("summary", "")) <= 1024 or not payload.get("source"):
            yield "summary or source"
        if payload.get("severity") not in ("critical", "error", "warning", "info"):
            yield "severity"
        if not isinstance(payload.get("custom_details", {}), dict):
            yield "custom_details"
        if not all(link.get("href") for link in event.get("links", [])):
            yield "links"


class PagerDuty(ThreadingHTTPServer):
    """/v2/enqueue is PagerDuty. Any other path records what a webhook is sent."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []  # statuses to answer with, each used once
        self.events, self.posts = [], []
        self.alerts = {}  # the open ones: (routing key, dedup key) -> state

    def take(self, event):
        self.events.append(event)
        key, action = (event["routing_key"], event.get("dedup_key")), event["event_action"]
        if action == "trigger":
            self.alerts.setdefault(key, "triggered")
        elif action == "resolve":
            self.alerts.pop(key, None)
        elif key in self.alerts:
            self.alerts[key] = "acknowledged"

    def stories(self):
        """The actions under each key."""
        by_key = {}
        for event in self.events:
            by_key.setdefault(event["dedup_key"], []).append(event["event_action"])
        return list(by_key.values())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, raw = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = 202
        if server.script:
            status = server.script.pop(0)
        elif self.path != "/v2/enqueue":
            server.posts.append((self.headers, raw))
            status = 204
        elif len(raw) > LARGEST_EVENT or any(faults(json.loads(raw))):
            status = 400
        else:
            server.take(json.loads(raw))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def pagerduty(settings):
    """The default PagerDuty route leads here."""
    server = PagerDuty()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    settings.PAGERDUTY_ROUTING_KEY = ROUTING_KEY
    settings.PAGERDUTY_API_URL = f"{server.url}/v2/enqueue"
    yield server
    server.shutdown()
    server.server_close()
