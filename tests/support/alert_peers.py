"""A Slack stand-in and a real SMTP server, both on loopback."""

import email
import email.policy
import json
import socket
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

HANG = "hang"  # read the request, and answer only once `release` is set


def slack_faults(body):
    """Why Slack would reject a message, by its documented limits."""
    if not 0 < len(body["text"]) <= 4000 or len(body["blocks"]) > 50:
        yield "message too long"
    for block in body["blocks"]:
        for text in block.get("elements") or [block["text"]]:
            if not 0 < len(text["text"]) <= (150 if block["type"] == "header" else 3000):
                yield f"{block['type']} of {len(text['text'])} characters"


class Slack(ThreadingHTTPServer):
    """/api/chat.postMessage is the bot's; any other path is a webhook."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SlackHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = defaultdict(list)  # name -> HANG or (status, body, headers), each used once
        self.accepted = defaultdict(list)  # by the webhook's first path segment, or "api"
        self.requests = []
        self.hanging, self.release = threading.Event(), threading.Event()

    def hook(self, name="default"):
        return f"{self.url}/{name}/T0SECRET/s3cr3tpath"

    def titles(self, name="default"):
        return [body["text"] for body in self.accepted[name]]


class SlackHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        slack, name = self.server, self.path.split("/")[1]
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        slack.requests.append((name, self.headers.get("Authorization")))
        if slack.script[name]:
            if (reply := slack.script[name].pop(0)) != HANG:
                return self.answer(*reply)
            slack.hanging.set()
            slack.release.wait(60)
            return None
        if not raw:
            return self.answer(200, "OK")
        body = json.loads(raw)
        if any(slack_faults(body)):
            return self.answer(400, "invalid_blocks")
        slack.accepted[name].append(body)
        posted = {"ok": True, "channel": "C0CALL", "ts": f"1700000000.{len(slack.accepted[name])}0"}
        return self.answer(200, json.dumps(posted) if name == "api" else "ok")

    do_GET = do_POST

    def answer(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.messages, self.recipients = [], []
        self.refuse = {}  # address -> reply

    def start(self, **options):
        self.server = Controller(self, "127.0.0.1", self.port, ready_timeout=30, **options)
        self.server.start()

    def stop(self):
        self.server.stop()

    def titles(self):
        return [message["Subject"].strip() for message in self.messages]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refuse:
            envelope.rcpt_tos.append(address)
        return self.refuse.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"


@pytest.fixture
def slack(settings):
    """The default Slack route leads here, and so do bots."""
    server = Slack()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    settings.SLACK_WEBHOOK_URL = server.hook()
    settings.SLACK_API_URL = f"{server.url}/api"
    yield server
    server.release.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def mailbox(settings):
    """The default email route leads here."""
    box = Mailbox()
    box.start()
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", box.port
    settings.ALERT_EMAILS = ["oncall@example.com"]
    yield box
    box.stop()
