"""Scaling activities: all of them once, and afterwards what is new, unfinished or in doubt."""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from capacity.analysis.failed_launches import BREAK_IN_A_RUN
from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Answer, Client, Limit
from capacity.collect.aws.groups import Attention
from capacity.collect.aws.shelf import Outcome
from capacity.collect.aws.threads import fan_out
from capacity.core.coverage import Status
from capacity.times import parse_time

HISTORY = Limit(records=50_000, spare=0.25)  # a long past must not cost us the present
HISTORY_ATTEMPTS = 3  # polls
ONE_PAGE = Limit(records=100)  # a history this small costs no more than asking what is new
OVERLAP = timedelta(minutes=10)  # covers late records, and a clock that differs from AWS's
RECENT = timedelta(hours=2)
KEPT_LATEST = 5
KEPT_MOST = 300
CLOSER_LOOKS = 25  # groups a poll
IDS_PER_CALL = 50

_FAILED = ("Failed", "Cancelled")


class Activities:
    """Begins with the region-wide read, which needs nothing else and may be the longest."""

    def __init__(self, client: Client, memory: Record | None, now: datetime) -> None:
        self._client, self._now, self._memory = client, now, memory or {}
        self._known: dict[str, Record] = {a["ActivityId"]: a for a in self._memory.get("kept", [])}
        self._answers: list[Answer] = []
        self._whole = False
        self._history_owed = self._memory.get("history_owed", True)
        self._has_history = False
        if "at" in self._memory and not self._memory["small"]:
            self._read_since(min(now, datetime.fromtimestamp(self._memory["at"], UTC)) - OVERLAP)
        else:
            self._read_history()

    def finish(self, attention: Attention) -> Outcome:
        # The past is rebuilt from today's counts, so it is of use only in a poll that has both.
        if self._history_owed and attention.whole and not self._has_history:
            self._read_history()
        doubtful = [] if self._whole else sorted(self._look_closer(attention))
        records = list(self._known.values())
        if error := next((answer.error for answer in self._answers if answer.error), None):
            failures = self._memory.get("failures", 0) + (error.status is Status.FAILED)
            memory = self._memory | {"doubtful": doubtful, "failures": failures}
            partly = any(answer.records for answer in self._answers)
            return Outcome(Call.ACTIVITIES, records, error, memory.get("at"), partly, memory)
        memory = {
            "at": self._now.timestamp(),
            "small": self._whole and len(records) <= ONE_PAGE.records,
            "history_owed": self._history_owed and not attention.whole,
            "kept": worth_keeping(records, attention, self._now),
            "doubtful": doubtful,
        }
        return Outcome(Call.ACTIVITIES, records, memory=memory)

    def _read(self, limit: Limit | None = None, **arguments: object) -> Answer:
        answer = self._client.read(Call.ACTIVITIES, limit, IncludeDeletedGroups=True, **arguments)
        self._answers.append(answer)
        return answer

    def _learn(self, answer: Answer) -> None:
        self._known |= {record["ActivityId"]: record for record in answer.records}

    def _read_history(self) -> None:
        self._has_history = True
        if self._memory.get("failures", 0) >= HISTORY_ATTEMPTS and not self._memory.get("small"):
            self._read_since(self._now - RECENT)  # AWS warns that the whole listing may time out
            return
        answer = self._read(HISTORY)
        self._whole = not answer.error and not answer.more
        if self._whole:
            self._known = {}
        self._learn(answer)
        if answer.more:  # AWS does not promise that the newest came first
            self._read_since(self._now - RECENT)

    def _read_since(self, start: datetime) -> None:
        bound = {"Name": "StartTimeLowerBound", "Values": [f"{start:%Y-%m-%dT%H:%M:%SZ}"]}
        long_ago = start < self._now - RECENT
        window = self._read(HISTORY if long_ago else None, Filters=[bound])
        self._learn(window)
        if window.more:
            self._read_since(self._now - RECENT)
            return
        seen = {record["ActivityId"] for record in window.records}
        unfinished = [key for key, a in self._known.items() if key not in seen and _under_way(a)]
        for first in range(0, len(unfinished), IDS_PER_CALL):
            ids = unfinished[first : first + IDS_PER_CALL]
            self._replace(ids, self._read(ActivityIds=ids))

    def _look_closer(self, attention: Attention) -> set[str]:
        """Reread the groups that changed, short ones first. Returns those still to be reread."""
        doubtful = {*attention.changed, *self._memory.get("doubtful", [])}
        doubtful &= attention.groups.keys()
        names = sorted(doubtful, key=lambda name: (name not in attention.short, name))
        names = names[:CLOSER_LOOKS]
        answers = fan_out(lambda name: self._read(ONE_PAGE, AutoScalingGroupName=name), names)
        for name, answer in zip(names, answers, strict=True):
            held = [key for key, a in self._known.items() if a["AutoScalingGroupName"] == name]
            self._replace([] if answer.more else held, answer)
            if not answer.error:
                doubtful.discard(name)
        return doubtful & attention.short

    def _replace(self, ids: list[str], answer: Answer) -> None:
        if not answer.error:
            for key in ids:
                del self._known[key]
        self._learn(answer)


def worth_keeping(records: list[Record], attention: Attention, now: datetime) -> list[Record]:
    """For each group: the recent, the unfinished, the current run of failures, and the last few."""
    by_group = defaultdict(list)
    for record in sorted(records, key=_started, reverse=True):
        by_group[record["AutoScalingGroupName"]].append(record)
    kept = []
    for name, history in by_group.items():
        count = sum(now - _started(record) <= RECENT for record in history)
        if name in attention.marks or not attention.whole:
            count = max(count, KEPT_LATEST)
        if name in attention.short or any(a["StatusCode"] in _FAILED for a in history[:count]):
            count = max(count, _end_of_run(history) + 1)  # and what came just before it
        span = history[:count]
        if count > KEPT_MOST:  # the oldest say when the trouble began
            span = span[: KEPT_MOST - KEPT_LATEST] + span[-KEPT_LATEST:]
        kept += span + [record for record in history[count:] if _under_way(record)]
    return kept


def _started(record: Record) -> datetime:
    return parse_time(record["StartTime"])


def _under_way(record: Record) -> bool:
    return "EndTime" not in record and record["StatusCode"] not in ("Successful", *_FAILED)


def _end_of_run(history: list[Record]) -> int:
    """How many records reach back to the first of the latest unbroken run of failures."""
    end, previous = 0, None
    for index, record in enumerate(history):
        if record["StatusCode"] in _FAILED:
            if previous and previous - _started(record) > BREAK_IN_A_RUN:
                break
            end, previous = index + 1, _started(record)
    return end
