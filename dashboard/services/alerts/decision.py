"""Decides whether to notify, from an incident's state, its notification log and the clock."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

REMIND_AFTER = timedelta(hours=4)
SETTLE = timedelta(minutes=30)
FLAPPING_RELAPSES = 2


class News(StrEnum):
    OPENED = "opened"
    REOPENED = "reopened"
    CAUSE_CHANGED = "cause-changed"
    GREW = "grew"
    UNSILENCED = "unsilenced"
    REMINDER = "reminder"
    ENDED = "ended"


@dataclass(frozen=True)
class Present:
    rule: str
    gap: int
    ended_at: datetime | None = None
    seen: bool = True  # the latest poll is recent and shows the error
    acknowledged: bool = False
    silenced: bool = False
    recovering: bool = False  # the latest poll that could check it did not show the error
    unsettled: bool = False  # the error has just come back, or its cause may be about to change


@dataclass(frozen=True)
class Told:
    """What one channel has been notified of, for one incident."""

    at: datetime
    rules: tuple[str, ...]  # oldest first
    gap: int  # the largest gap announced
    ended: bool = False
    relapses: int = 0
    silenced: bool = False  # a silence has applied since the last message

    @property
    def flapping(self) -> bool:
        return self.relapses >= FLAPPING_RELAPSES


def decide(
    present: Present, told: Told | None, now: datetime, reminded_at: datetime | None = None
) -> News | None:
    """`reminded_at` is shared by incidents that were announced together."""
    if present.ended_at:
        if told is None or told.ended or (told.flapping and now - present.ended_at < SETTLE):
            return None
        return News.ENDED
    if present.silenced or present.recovering or present.unsettled:
        return None
    if told is None:
        return News.OPENED
    if told.ended:
        return News.REOPENED
    if told.silenced:
        return News.UNSILENCED
    if not present.seen:
        return None
    # When causes alternate, each is announced once, and later changes are rate-limited.
    # The last message may be dated by a clock that has since gone back.
    settled = present.rule not in told.rules or abs(now - told.at) >= SETTLE
    if present.rule != told.rules[-1] and settled:
        return News.CAUSE_CHANGED
    if present.gap >= max(told.gap * 1.5, told.gap + 2):
        return News.GREW
    if not present.acknowledged and now - (reminded_at or told.at) >= REMIND_AFTER:
        return News.REMINDER
    return None


def remember(present: Present, told: Told | None, news: News | None, now: datetime) -> Told | None:
    """The notification log's entry after this news, if any, is queued."""
    if news is None:
        owed = told is not None and told.silenced and (present.recovering or present.unsettled)
        return told and replace(told, silenced=present.silenced or owed)
    told = told or Told(now, (), 0)
    return Told(
        at=now,
        rules=(*(rule for rule in told.rules if rule != present.rule), present.rule),
        gap=present.gap if news is News.REOPENED else max(present.gap, told.gap),
        ended=news is News.ENDED,
        relapses=told.relapses + (news is News.REOPENED),
    )
