"""Scaling activities: all once, then the new, the unfinished and those of changed groups."""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from capacity import aws_calls as calls
from capacity.analysis.failed_launches import BREAK_IN_A_RUN
from capacity.aws_calls.row import Record
from capacity.collect.aws.cache import Fetched
from capacity.collect.aws.client import Client, Limit, Response
from capacity.collect.aws.groups import GroupChanges
from capacity.collect.aws.threads import fan_out
from capacity.core.coverage import Status
from capacity.times import parse_time

HISTORY = Limit(records=50_000, spare=0.25)  # leaves time to read the recent ones
HISTORY_ATTEMPTS = 3  # polls
ONE_PAGE = Limit(records=100)  # a history this small costs no more than asking what is new
OVERLAP = timedelta(minutes=10)  # covers late records, and a clock that differs from AWS's
RECENT = timedelta(hours=2)
KEPT_LATEST = 5
KEPT_MOST = 300
GROUPS_REREAD = 25  # groups a poll
IDS_PER_CALL = 50

_FAILED = ("Failed", "Cancelled")


class Activities:
    """Begins with the region-wide read, which needs nothing else and may be the longest."""

    def __init__(self, client: Client, state: Record | None, now: datetime) -> None:
        self._client, self._now, self._state = client, now, state or {}
        self._known: dict[str, Record] = {a["ActivityId"]: a for a in self._state.get("kept", [])}
        self._responses: list[Response] = []
        self._whole = False
        self._history_owed = self._state.get("history_owed", True)
        self._has_history = False
        if "at" in self._state and not self._state["small"]:
            self._read_since(min(now, datetime.fromtimestamp(self._state["at"], UTC)) - OVERLAP)
        else:
            self._read_history()

    def finish(self, changes: GroupChanges) -> Fetched:
        # History is rebuilt backwards from the groups' counts, so one poll must have both.
        if self._history_owed and changes.whole and not self._has_history:
            self._read_history()
        doubtful = [] if self._whole else sorted(self._reread_groups(changes))
        records = list(self._known.values())
        if error := next((response.error for response in self._responses if response.error), None):
            failures = self._state.get("failures", 0) + (error.status is Status.FAILED)
            state = self._state | {"doubtful": doubtful, "failures": failures}
            partly = any(response.records for response in self._responses)
            return Fetched(calls.ACTIVITIES, records, error, state.get("at"), partly, state)
        state = {
            "at": self._now.timestamp(),
            "small": self._whole and len(records) <= ONE_PAGE.records,
            "history_owed": self._history_owed and not changes.whole,
            "kept": worth_keeping(records, changes, self._now),
            "doubtful": doubtful,
        }
        return Fetched(calls.ACTIVITIES, records, state=state)

    def _read(self, limit: Limit | None = None, **arguments: object) -> Response:
        response = self._client.read(calls.ACTIVITIES, limit, **arguments)
        self._responses.append(response)
        return response

    def _learn(self, response: Response) -> None:
        self._known |= {record["ActivityId"]: record for record in response.records}

    def _read_history(self) -> None:
        self._has_history = True
        if self._state.get("failures", 0) >= HISTORY_ATTEMPTS and not self._state.get("small"):
            self._read_since(self._now - RECENT)  # AWS warns that the whole listing may time out
            return
        response = self._read(HISTORY)
        self._whole = not response.error and not response.more
        if self._whole:
            self._known = {}
        self._learn(response)
        if response.more:  # AWS does not promise that the newest came first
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

    def _reread_groups(self, changes: GroupChanges) -> set[str]:
        """Reread the groups that changed, short ones first. Returns those still to be reread."""
        doubtful = {*changes.changed, *self._state.get("doubtful", [])}
        doubtful &= changes.groups.keys()
        names = sorted(doubtful, key=lambda name: (name not in changes.short, name))
        names = names[:GROUPS_REREAD]
        responses = fan_out(lambda name: self._read(ONE_PAGE, AutoScalingGroupName=name), names)
        for name, response in zip(names, responses, strict=True):
            held = [key for key, a in self._known.items() if a["AutoScalingGroupName"] == name]
            self._replace([] if response.more else held, response)
            if not response.error:
                doubtful.discard(name)
        return doubtful & changes.short

    def _replace(self, ids: list[str], response: Response) -> None:
        if not response.error:
            for key in ids:
                del self._known[key]
        self._learn(response)


def worth_keeping(records: list[Record], changes: GroupChanges, now: datetime) -> list[Record]:
    """For each group: the recent, the unfinished, the current run of failures, and the last few."""
    by_group = defaultdict(list)
    for record in sorted(records, key=_started, reverse=True):
        by_group[record["AutoScalingGroupName"]].append(record)
    kept = []
    for name, history in by_group.items():
        count = sum(now - _started(record) <= RECENT for record in history)
        if name in changes.fingerprints or not changes.whole:
            count = max(count, KEPT_LATEST)
        if name in changes.short or any(a["StatusCode"] in _FAILED for a in history[:count]):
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
