"""Channels, what each has been told, and the outbox."""

from __future__ import annotations

import re
import uuid

from django.db import models
from django.utils import timezone

from capacity.wording import counted, money
from dashboard import encryption
from dashboard.channels import KINDS, kind_choices
from dashboard.channels.kind import SECRETS, Kind, Target
from dashboard.models.incidents import Incident
from dashboard.models.sources import Source

WILDCARD = re.compile(r'(^|,)[\s"?]*\*[\s"*?]*(,|$)')  # a pattern that any name matches


class Route(models.Model):
    """Comma-separated patterns, all of which must match. An empty one matches everything."""

    sources = models.CharField(max_length=500, blank=True)
    pools = models.CharField(max_length=500, blank=True)
    tag = models.CharField(max_length=400, blank=True)

    class Meta:
        abstract = True

    @property
    def reach(self) -> str:
        parts = [("sources", self.sources), ("pools", self.pools), ("tag", self.tag)]
        return "; ".join(f"{name} {value}" for name, value in parts if value) or "everything"

    @property
    def matches_everything(self) -> bool:
        parts = (self.sources, self.pools)
        return not self.tag and all(not part or WILDCARD.search(part) for part in parts)


class Channel(Route):
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20, choices=kind_choices)
    from_settings = models.BooleanField(default=False)  # its address and secret are not stored
    address = models.TextField(blank=True)  # recipients, or the bot's channel
    encrypted_secret = models.TextField(blank=True)  # a URL, a token or an integration key
    encrypted_signing_secret = models.TextField(blank=True)
    audience = models.JSONField(null=True)  # hashes of the recipients who know what is open
    min_usd_per_hour = models.FloatField(null=True)
    min_nodes_missing = models.PositiveIntegerField(null=True)
    digest = models.BooleanField(default=True)
    paused_until = models.DateTimeField(null=True)  # by Retry-After
    delivered_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)  # of the latest attempt
    partly_delivered = models.BooleanField(default=False)  # some recipients got that message

    class Meta:
        ordering = ["-from_settings", "name"]
        constraints = [
            models.UniqueConstraint(fields=["name", "from_settings"], name="one_channel_per_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def thresholds(self) -> str:
        usd, nodes = self.min_usd_per_hour, self.min_nodes_missing
        parts = [] if usd is None else [f"{money(usd)} an hour"]
        return " or ".join(parts + ([f"{counted(nodes, 'node')} missing"] if nodes else []))

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def secret(self) -> str:
        return encryption.decrypt(self.encrypted_secret)

    @secret.setter
    def secret(self, value: str) -> None:
        self.encrypted_secret = encryption.encrypt(value)

    @property
    def signing_secret(self) -> str:
        return encryption.decrypt(self.encrypted_signing_secret)

    @signing_secret.setter
    def signing_secret(self, value: str) -> None:
        self.encrypted_signing_secret = encryption.encrypt(value)

    @property
    def lost_secrets(self) -> list[str]:
        """The names of those that this process's keys cannot decrypt."""
        lost = []
        for name in SECRETS:
            try:
                getattr(self, name)
            except encryption.UnreadableSecret:
                lost.append(name)
        return lost

    @property
    def target(self) -> Target:
        if self.from_settings:
            return self.traits.default() or Target()
        return Target(self.address, self.secret, self.signing_secret)


class Thread(models.Model):
    """Messages in one channel about one cause. They are delivered in order, as replies."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="threads")
    cause = models.TextField()
    key = models.TextField(blank=True)  # if it is about one incident or source
    started_at = models.DateTimeField()
    spoke_at = models.DateTimeField()
    reminded_at = models.DateTimeField()
    reply_to = models.TextField(blank=True)  # how the transport names the first message


class NotificationLog(models.Model):
    """The latest state of an incident that a thread's channel was notified of."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="log_entries")
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="log_entries")
    told = models.JSONField()
    ended = models.BooleanField(default=False, db_index=True)


class Delivery(models.Model):
    """One message for one channel, in the outbox."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        DISMISSED = "dismissed"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    thread = models.ForeignKey(Thread, models.CASCADE, null=True, related_name="deliveries")
    incidents = models.ManyToManyField(Incident, related_name="deliveries")
    uid = models.UUIDField(default=uuid.uuid4)
    kind = models.CharField(max_length=20)
    title = models.TextField()
    content = models.JSONField()  # a finished message, or the facts of its incidents
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    created_at = models.DateTimeField()
    due_at = models.DateTimeField()
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    reached = models.JSONField(default=list)  # the recipients who have it, while others do not
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)


class Silence(Route):
    """Holds back alerts on one incident, or on whatever its patterns match."""

    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="silences")
    reason = models.CharField(max_length=500)
    created_by = models.CharField(max_length=254)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"incident {self.incident_id}" if self.incident_id else self.reach


class Outage(models.Model):
    """A source that cannot be read whole, until it has been readable again for a while."""

    source = models.OneToOneField(Source, models.CASCADE, related_name="outage")
    since = models.DateTimeField()
    noticed_at = models.DateTimeField(default=timezone.now)  # when a tick first saw it
    clear_since = models.DateTimeField(null=True)
    told = models.JSONField(default=dict)  # channel id -> OutageNotice


class Announcement(models.Model):
    """The key of a one-off message that has been queued."""

    key = models.TextField(unique=True)


class AlertClock(models.Model):
    """A single row, locked while alerts are queued."""

    digest_at = models.DateTimeField()
    latest_at = models.DateTimeField(null=True)  # about the latest time that the clock has shown
    heartbeat_at = models.DateTimeField(null=True)
    heartbeat_error = models.TextField(blank=True)
