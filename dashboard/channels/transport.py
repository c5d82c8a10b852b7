"""What every transport is given, and how it fails."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from dashboard.channels.message import Message

TIMEOUT_SECONDS = 10.0
TEST = "test"  # the event of a test message


@dataclass(frozen=True)
class Envelope:
    message: Message
    uid: str  # the same on every attempt
    reply_to: str = ""  # what `send` returned for the first message of the thread
    event: str = ""  # what happened, such as "opened"
    incident: dict[str, Any] | None = None  # its numbers, if the thread is about one incident
    reached: tuple[str, ...] = ()  # recipients who have the message from an earlier attempt


class DeliveryError(Exception):
    """Its text is stored, logged and shown, so it never holds a secret."""

    def __init__(
        self,
        reason: str,
        *,
        retry: bool,
        retry_after: float | None = None,
        reached: tuple[str, ...] = (),
    ) -> None:
        super().__init__(reason)
        self.retry = retry
        self.retry_after = retry_after
        self.reached = reached  # the recipients who got the message all the same


class Transport(Protocol):
    def send(self, envelope: Envelope) -> str:
        """Return what a reply must refer to, or "" where there are no threads."""
