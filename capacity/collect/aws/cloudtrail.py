"""Launch events from CloudTrail: a day of them once, and afterwards the latest.

An event can appear many minutes after its time, so each poll reads the recent past again. In a
busy account that does not fit in one poll. Each poll then reads the newest events, and carries on
a pass through the rest from where the last poll stopped.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from capacity import aws_calls as calls
from capacity.aws_calls.row import Record
from capacity.collect.aws.cache import Fetched
from capacity.collect.aws.client import Client, Limit
from capacity.collect.aws.denials import after_denial, standing_denial
from capacity.collect.aws.errors import CallError
from capacity.core.coverage import Status
from capacity.launch_events import EVENT_NAMES, SINCE, envelope_of, record_of
from capacity.times import parse_time

# In seconds.
RECENT = 20 * 60  # covers late delivery, and must be read whole
WINDOW = 75 * 60  # is kept between polls
HISTORY = 24 * 3600
OLDEST_PASS = 10 * 60  # a complete pass that began longer ago no longer counts
IDLE_STARTS = 5 * 60  # between queries for StartInstances while no instance is stopped

PAGES = Limit(pages=8, spare=0.5)  # for each event name: once for the newest, once for the pass
HISTORY_PAGES = Limit(pages=20, spare=0.5)
HISTORY_ATTEMPTS = 3  # polls
FEW_EVENTS = 40  # these fit in one page, so asking for the whole window costs nothing more
MOST_CHARACTERS = 10_000_000  # of events in the cache
_CALL = calls.LAUNCH_EVENTS


@dataclass
class Progress:
    """How far the events of one name have been read. Times are epoch seconds."""

    since: float  # no earlier poll skipped an event after this
    asked_at: float = 0
    whole_at: float = 0  # when the last complete pass began
    pass_began: float = 0  # 0 unless a pass is under way
    pass_reached: float = 0
    few: bool = False


class LaunchEvents:
    def __init__(self, client: Client, state: Record | None, now: datetime) -> None:
        self._client, self._state, self._at = client, state or {}, now
        self._now = now.timestamp()
        self._events = {
            e["EventId"]: e for e in self._state.get("events", []) if _time(e) > self._now - WINDOW
        }
        self._progress = {n: Progress(**p) for n, p in self._state.get("progress", {}).items()}
        self._history_attempts = self._state.get("history_attempts", HISTORY_ATTEMPTS)
        self._gaps: list[str] = []
        self._read_some = False

    def read(self, any_stopped: Callable[[], bool]) -> Fetched:
        denial = self._state.get("denial")
        error = standing_denial(denial, self._at)
        if not error:
            error = self._read_names(any_stopped)
            denial = after_denial(denial, error, self._at)
        events = sorted(self._events.values(), key=lambda e: (_time(e), e["EventId"]), reverse=True)
        passes = [progress.whole_at for progress in self._progress.values() if progress.whole_at]
        since = max((progress.since for progress in self._progress.values()), default=self._now)
        lost_before = self._state.get("lost_before", 0)
        start = self._now - (HISTORY if self._history_attempts else WINDOW)
        kept = self._within_budget([event for event in events if _time(event) > self._now - WINDOW])
        if lost_before > self._now - RECENT:
            self._gaps.append("There are more launch events than nodegap keeps between polls.")
        if self._gaps and not error:
            error = CallError(Status.PARTIAL, _CALL.action, " ".join(dict.fromkeys(self._gaps)))
        state = self._state | {
            "events": kept,
            "progress": {name: asdict(progress) for name, progress in self._progress.items()},
            "history_attempts": self._attempts_left(error),
            "denial": denial,
        }
        beside = {} if error else {SINCE: _datetime(max(since, start, lost_before)).isoformat()}
        return Fetched(
            _CALL, events, error, min(passes, default=None), self._read_some, state, beside
        )

    def _attempts_left(self, error: CallError | None) -> int:
        if not error or error.status is Status.PARTIAL:
            return 0
        return max(0, int(self._history_attempts) - self._read_some)

    def _read_names(self, any_stopped: Callable[[], bool]) -> CallError | None:
        try:
            for name in EVENT_NAMES:
                if name != "StartInstances" or self._starts_are_due() or any_stopped():
                    self._read_name(name)
        except CallError as error:
            return error
        return None

    def _starts_are_due(self) -> bool:
        """A failed start leaves its instance stopped, so without one this query can wait."""
        progress = self._progress.get("StartInstances")
        if self._history_attempts or not progress or progress.whole_at != progress.asked_at:
            return True
        seen = any(event["EventName"] == "StartInstances" for event in self._events.values())
        return seen or not 0 <= self._now - progress.asked_at < IDLE_STARTS

    def _read_name(self, name: str) -> None:
        now = self._now
        progress = self._progress.get(name)
        if progress is None or self._history_attempts or progress.asked_at > now:
            progress = Progress(since=now - HISTORY)
        limit = HISTORY_PAGES if self._history_attempts else PAGES
        start = min(progress.whole_at - RECENT, now - (WINDOW if progress.few else RECENT))
        start = max(start, now - HISTORY)
        reached, count = self._query(name, start, None, limit)
        self._progress[name] = progress
        progress.few = reached == start and count * WINDOW / (now - start) < FEW_EVENTS
        if reached > progress.asked_at:  # this poll's events do not join the last poll's
            progress.since, progress.whole_at = reached, 0
        progress.asked_at = now
        if reached <= now - RECENT:
            progress.whole_at, progress.pass_began = now, 0
        else:
            self._continue_pass(name, progress, reached)
        if now - progress.whole_at > OLDEST_PASS:
            self._gaps.append(
                f"The last {RECENT // 60} minutes hold more {name} events than could be read yet."
            )

    def _continue_pass(self, name: str, progress: Progress, reached: float) -> None:
        if not progress.pass_began:
            progress.pass_began, progress.pass_reached = self._now, reached
        start = self._now - RECENT
        if progress.pass_reached > start:
            progress.pass_reached, _ = self._query(name, start, progress.pass_reached, PAGES)
        if progress.pass_reached <= start:
            # A gap between two polls' newest events needs a pass that began after it.
            if progress.since <= progress.pass_began:
                progress.whole_at, progress.since = progress.pass_began, min(progress.since, start)
            progress.pass_began = 0

    def _query(self, name: str, start: float, end: float | None, limit: Limit) -> tuple[float, int]:
        """The time back to which the span was read, newest first, and how many events that took."""
        span = {"StartTime": _datetime(start)} | ({"EndTime": _datetime(end)} if end else {})
        attribute = {"AttributeKey": "EventName", "AttributeValue": name}
        response = self._client.read(_CALL, limit, LookupAttributes=[attribute], **span)
        self._read_some |= bool(response.records) or not response.error
        if not (response.error or response.more or end):
            self._events = {
                key: event
                for key, event in self._events.items()
                if event["EventName"] != name or _time(event) < start
            }
        for event in response.records:
            self._add(event)
        if response.error:
            raise response.error
        oldest = min(map(_time, response.records), default=end or self._now)
        return oldest if response.more else start, len(response.records)

    def _add(self, event: Record) -> None:
        if event.get("EventId") in self._events:
            return
        try:
            if envelope := envelope_of(record_of(event)):
                self._events[envelope["EventId"]] = envelope
        except (AttributeError, KeyError, TypeError, ValueError):
            if _time(event) > self._now - RECENT:
                self._gaps.append(
                    f"The event {event.get('EventId')} is not in CloudTrail's format."
                )

    def _within_budget(self, events: list[Record]) -> list[Record]:
        room = MOST_CHARACTERS
        for count, event in enumerate(events):
            room -= len(event["CloudTrailEvent"])
            if room < 0:
                self._state = self._state | {"lost_before": _time(event)}
                return events[:count]
        return events


def _time(event: Record) -> float:
    return parse_time(event["EventTime"]).timestamp()


def _datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
