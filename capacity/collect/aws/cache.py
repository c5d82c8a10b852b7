"""Keeps slow-moving responses between polls, each with the time that AWS gave it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from capacity.aws_calls.row import Call, Record
from capacity.collect.aws.client import Response
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.threads import fan_out

FILTER_VALUES = 100


@dataclass
class Fetched:
    """What one poll has from one call."""

    call: Call
    records: list[Any] = field(default_factory=list)
    error: CallError | None = None
    read_at: float | None = None  # of the oldest record in use; None if all are from this poll
    cut_short: bool = False  # the error came after some of this poll's records
    state: Any = None  # the cache state to give to the next poll
    beside: Record = field(default_factory=dict)  # more top-level keys for its document


def fresh(call: Call, response: Response) -> Fetched:
    return Fetched(call, response.records, response.error, cut_short=bool(response.records))


class Cache:
    """Records by key. An entry is [time read, records], with a third item while it is overdue."""

    def __init__(self, state: Record | None, keys: Iterable[str], now: datetime) -> None:
        self._entries, self._now = state or {}, now.timestamp()
        self._refreshed = False
        self.error: CallError | None = None
        self.keep_only(keys)

    def keep_only(self, keys: Iterable[str]) -> None:
        """Those without an entry are due."""
        self._keys = list(dict.fromkeys(keys))
        self._entries = {key: self._entries[key] for key in self._keys if key in self._entries}

    def get(self, key: str) -> list[Any]:
        return list(self._entries[key][1]) if key in self._entries else []

    def expire(self, keys: Iterable[str]) -> None:
        """These stay due until a refresh succeeds, so a failure shows on every poll."""
        for key in self._entries.keys() & keys:
            self._entries[key] = [*self._entries[key][:2], "due"]

    def expire_oldest(self, share: float, at_least: int) -> None:
        """Spreads the refreshing of many entries evenly over polls."""
        waiting = sorted((entry[0], key) for key, entry in self._entries.items() if len(entry) == 2)
        count = max(at_least, math.ceil(len(self._entries) * share))
        self.expire(key for _, key in waiting[:count])

    def due(self, lifetime: timedelta) -> list[str]:
        def usable(entry: list[Any]) -> bool:
            return len(entry) == 2 and 0 <= self._now - entry[0] < lifetime.total_seconds()

        return [k for k in self._keys if k not in self._entries or not usable(self._entries[k])]

    def refresh_each(self, keys: list[str], read: Callable[[str], Response]) -> None:
        for key, response in zip(keys, fan_out(read, keys), strict=True):
            self._put(key, response.records, response.error)

    def refresh_together(
        self, keys: list[str], field_name: str, read: Callable[[list[str]], Response]
    ) -> None:
        """For calls that take many keys, and name the key in each record."""
        for start in range(0, len(keys), FILTER_VALUES):
            batch = keys[start : start + FILTER_VALUES]
            response = read(batch)
            for key in batch:
                records = [record for record in response.records if record.get(field_name) == key]
                self._put(key, records, response.error)

    def forget_overdue(self) -> None:
        self._entries = {key: entry for key, entry in self._entries.items() if len(entry) == 2}

    def keys_where(self, test: Callable[[list[Any]], bool]) -> Collection[str]:
        return [key for key, entry in self._entries.items() if test(entry[1])]

    def fetched(self, call: Call) -> Fetched:
        entries = [self._entries[key] for key in self._keys if key in self._entries]
        return Fetched(
            call,
            [record for entry in entries for record in entry[1]],
            self.error,
            min((entry[0] for entry in entries), default=None),
            self._refreshed,
            self._entries,
        )

    def _put(self, key: str, records: list[Any], error: CallError | None) -> None:
        if error:
            self.error = self.error or error
            self.expire([key])
        else:
            self._entries[key], self._refreshed = [self._now, records], True
