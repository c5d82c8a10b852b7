"""The real poller, store and alerts, run minute by minute on an account under a settable clock."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from unittest import mock

import time_machine
from django.test import override_settings
from django.utils import timezone

from capacity.collect.aws.client import Client
from dashboard.channels.message import Message
from dashboard.channels.transport import DeliveryError
from dashboard.models import Channel, Delivery, Scope
from dashboard.services import sources
from dashboard.services.alerts import sending
from dashboard.services.alerts.facts import Facts
from dashboard.services.polling import claims, poller, scheduler
from dashboard.stored import from_json
from tests.simulation.account import REGION, Account

STEADY, FLAKY = "steady", "flaky"  # the channels
SETTINGS = {"POLL_SECONDS": 60, "PENDING_SECONDS": 120, "RECOVERY_SECONDS": 300}


@dataclass(frozen=True)
class Heard:
    at: datetime  # the true time
    kind: str
    message: Message
    incidents: list[Facts]


class Inbox:
    """The far end of a channel."""

    def __init__(self):
        self.heard, self.envelopes, self.uids = [], [], set()
        self.fault = ""  # "refuses", or "times out" after it has taken the message

    def send(self, envelope):
        if self.fault != "refuses":
            self.envelopes.append(envelope)
        if self.fault:
            raise DeliveryError(f"The channel {self.fault}.", retry=True)
        return ""

    def take_in(self, now):
        """Delivery is at least once, so a repeat that carries the same id is not heard twice."""
        for envelope in self.envelopes:
            if envelope.uid not in self.uids:
                self.uids.add(envelope.uid)
                row = Delivery.objects.get(uid=envelope.uid)
                facts = [from_json(Facts, x) for x in row.content.get("incidents", {}).values()]
                self.heard.append(Heard(now, row.kind, envelope.message, facts))
        self.envelopes.clear()

    @property
    def titles(self):
        return [heard.message.title for heard in self.heard]


class World:
    def __init__(self, account, clock):
        self.account, self._clock = account, clock
        self.skew = timedelta()  # of the server's clock
        self.running = True
        self.inboxes = {STEADY: Inbox(), FLAKY: Inbox()}
        for name in self.inboxes:
            Channel.objects.create(name=name, kind="email", address="oncall@example.com")
        sources.add("prod", [REGION], account_id=account.account)

    @property
    def scope(self):
        return Scope.objects.get()

    @property
    def inbox(self):
        return self.inboxes[STEADY]

    def publish(self):
        """Show the account's present state and time to whatever polls next."""
        self.account.publish()
        self._clock.move_to(self.account.now + self.skew)

    def step(self):
        """One minute. Returns the poll, if one was due."""
        self.account.advance()
        self.publish()
        if not self.running:
            return None
        due = claims.due(timezone.now()).values_list("pk", flat=True)
        runs = [poller.poll(pk) for pk in list(due)]
        scheduler.send_alerts()
        for inbox in self.inboxes.values():
            inbox.take_in(self.account.now)
        return next(iter(runs), None)

    def run(self, minutes):
        for _ in range(minutes):
            self.step()


@contextmanager
def simulated(seed=0):
    account = Account(seed)
    with ExitStack() as stack:
        stack.enter_context(override_settings(DIGEST_HOUR=None, **SETTINGS))
        world = World(account, stack.enter_context(time_machine.travel(account.now, tick=False)))

        def send(_client, call, arguments):
            return account.answer(call, arguments)

        def transport_for(channel, *_):
            return world.inboxes[channel.name]

        stack.enter_context(mock.patch.object(Client, "_send", send))
        stack.enter_context(mock.patch.object(sending, "transport_for", transport_for))
        yield world
