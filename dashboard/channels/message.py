"""A message as plain text in a fixed outline. Each transport escapes and lays it out."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from capacity.wording import without_backticks

# Control characters, lone surrogates, and the marks that reorder the text around them.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Tone(StrEnum):
    PROBLEM = "problem"
    WARNING = "warning"
    GOOD = "good"
    NEUTRAL = "neutral"


class Status(StrEnum):
    """What a message says of the alert that its key names."""

    FIRING = "firing"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    INFO = "info"  # changes no alert


@dataclass(frozen=True)
class Section:
    heading: str
    lines: tuple[str, ...] = ()
    quoted: bool = False  # text from AWS or a user
    listed: bool = False
    code: str = ""  # to copy
    remark: str = ""  # small print

    def as_plain_text(self) -> Section:
        """For a transport that cannot set code apart within a line. A quote stays exact."""
        lines = self.lines if self.quoted else tuple(map(without_backticks, self.lines))
        return replace(self, lines=lines, remark=without_backticks(self.remark))


@dataclass(frozen=True)
class Message:
    title: str  # stands alone on a lock screen
    label: str  # what kind of news this is
    tone: Tone
    link: str
    link_text: str = "Open nodegap"
    place: str = ""  # source, account and region
    sections: tuple[Section, ...] = ()
    footer: str = ""
    prominent: bool = False  # shown in the channel too when it is a reply in a thread
    status: Status = Status.INFO
    key: str = ""  # the same for every message of a thread


def printable(text: str) -> str:
    return UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    """So that a name cannot add a mail header, or pass for another line of the message."""
    return printable(" ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
