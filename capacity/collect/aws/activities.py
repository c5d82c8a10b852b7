"""Scaling activities: all of them once, and afterwards what is new, unfinished or in doubt."""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Answer, Client, Limit
from capacity.collect.aws.groups import Attention
from capacity.collect.aws.shelf import Outcome
from capacity.collect.aws.threads import fan_out

HISTORY = Limit(records=50_000, spare=60)  # a long past must not cost us the present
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
        self._client, self._now, self._memory = client, now, memory
        self._known: dict[str, Record] = {
            a["ActivityId"]: a for a in (memory or {}).get("kept", [])
        }
        self._answers: list[Answer] = []
        self._whole = False
        if memory and not memory["small"]:
            self._read_since(min(now, datetime.fromtimestamp(memory["at"], UTC)) - OVERLAP)
        else:
            self._read_history()

    def finish(self, attention: Attention) -> Outcome:
        doubtful = set() if self._whole else self._look_closer(attention)
        error = next((answer.error for answer in self._answers if answer.error), None)
        records = list(self._known.values())
        if error:
            memory = self._memory and self._memory | {"doubtful": sorted(doubtful)}
            partly = any(answer.records for answer in self._answers)
            return Outcome(Call.ACTIVITIES, records, error, memory and memory["at"], partly, memory)
        memory = {
            "at": self._now.timestamp(),
            "small": self._whole and len(records) <= ONE_PAGE.records,
            "kept": worth_keeping(records, set(attention.marks), self._now),
            "doubtful": sorted(doubtful),
        }
        return Outcome(Call.ACTIVITIES, records, memory=memory)

    def _read(self, limit: Limit | None = None, **arguments: object) -> Answer:
        answer = self._client.read(Call.ACTIVITIES, limit, IncludeDeletedGroups=True, **arguments)
        self._answers.append(answer)
        return answer

    def _learn(self, answer: Answer) -> None:
        self._known |= {record["ActivityId"]: record for record in answer.records}

    def _read_history(self) -> None:
        answer = self._read(HISTORY)
        self._whole = not answer.error and not answer.more
        if self._whole:
            self._known = {}
        self._learn(answer)
        if answer.more:  # AWS does not promise that the newest came first
            self._read_since(self._now - RECENT)

    def _read_since(self, start: datetime) -> None:
        bound = {"Name": "StartTimeLowerBound", "Values": [f"{start:%Y-%m-%dT%H:%M:%SZ}"]}
        window = self._read(Filters=[bound])
        self._learn(window)
        seen = {record["ActivityId"] for record in window.records}
        unfinished = [key for key, a in self._known.items() if key not in seen and _under_way(a)]
        for first in range(0, len(unfinished), IDS_PER_CALL):
            ids = unfinished[first : first + IDS_PER_CALL]
            self._replace(ids, self._read(ActivityIds=ids))

    def _look_closer(self, attention: Attention) -> set[str]:
        """Reread the groups that changed, short ones first. Returns those still to be reread."""
        doubtful = {*attention.changed, *(self._memory or {}).get("doubtful", [])}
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


def worth_keeping(records: list[Record], groups: set[str], now: datetime) -> list[Record]:
    """For each group: the recent, the unfinished, the current run of failures, and the last few."""
    by_group = defaultdict(list)
    for record in sorted(records, key=_started, reverse=True):
        by_group[record["AutoScalingGroupName"]].append(record)
    kept = []
    for name, history in by_group.items():
        count = sum(now - _started(record) <= RECENT for record in history)
        run = list(takewhile(lambda record: not _launched(record), history))
        failures = [index for index, a in enumerate(run) if a["StatusCode"] in _FAILED]
        if name in groups:
            count = max(count, KEPT_LATEST, failures[-1] + 2 if failures else 0)
        span = history[:count]
        if count > KEPT_MOST:  # the oldest say when the trouble began
            span = span[: KEPT_MOST - KEPT_LATEST] + span[-KEPT_LATEST:]
        kept += span + [record for record in history[count:] if _under_way(record)]
    return kept


def _started(record: Record) -> datetime:
    return datetime.fromisoformat(record["StartTime"])


def _under_way(record: Record) -> bool:
    return "EndTime" not in record and record["StatusCode"] not in ("Successful", *_FAILED)


def _launched(record: Record) -> bool:
    description = str(record.get("Description"))
    return record["StatusCode"] == "Successful" and description.startswith("Launching")
