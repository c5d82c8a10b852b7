"""Rebuilds a group's past counts from its scaling activities, working back from today's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from itertools import groupby

from capacity.core.pools import CountStep, Pool
from capacity.core.resources import Activity
from capacity.core.snapshot import Snapshot
from capacity.times import parse_time

_SENTENCE = re.compile(r"\bAt (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ) ")
_INSTANCE = re.compile(r"\bi-[0-9a-f]+\b")
_NUMBERS = r" from (\d{1,9}) to (\d{1,9})"
# Taking an instance out or in by hand moves the desired capacity without calling it that.
_BY_HAND = r"in response to a user request, (shrinking|increasing) the capacity"
_DESIRED = re.compile(rf"(?:changing the desired capacity|{_BY_HAND}){_NUMBERS}")
# This one tells what the group was aiming for. It stands on failed launches too.
_AIM = re.compile(rf"desired and actual capacity, (shrinking|increasing) the capacity{_NUMBERS}")
_JOINS = ("Launching", "Attaching", "Moving EC2 instance out of Standby")
_LEAVES = ("Terminating", "Detaching", "Moving EC2 instance to", "Moving EC2 instance into")


class _Kind(IntEnum):  # in the order in which they happen within one second
    DESIRED_SET = 0
    DESIRED_MOVED = 1
    AIMED = 2
    MEMBER = 3


@dataclass(frozen=True, order=True)
class _Event:
    at: datetime
    kind: _Kind
    before: int = 0
    after: int = 0
    instance: str = ""


def history_of(snapshot: Snapshot, pool: Pool) -> list[CountStep]:
    if pool.requested is None or pool.obtained is None:
        return []
    return reconstruct(
        pool.activities,
        pool.requested,
        pool.obtained,
        snapshot.at,
        units={member.instance_id: member.units for member in pool.members},
        default_units=snapshot.units_of(pool, next(iter(pool.instance_types), None)) or 1,
    )


def reconstruct(
    activities: Iterable[Activity],
    requested_now: int,
    obtained_now: int,
    at: datetime,
    units: Mapping[str, int] | None = None,
    default_units: int = 1,
    deleted: bool = False,
) -> list[CountStep]:
    """Steps of one group, oldest first. The last one has today's counts.

    `units` gives the weight of each known instance by id, and `default_units` that of the others.
    For a deleted group, pass counts of 0 and `deleted`.
    """
    past = sorted({a.id: a for a in activities if a.started_at <= at}.values(), key=_start)
    weights = _Weights(units or {}, default_units)
    events = {*_member_events(past, weights, at), *_desired_events(past, weights)}
    ordered = sorted(event for event in events if event.at <= at)
    if not ordered:
        return []
    end = max(ordered[-1].at, *(min(a.ended_at or a.started_at, at) for a in past))
    steps = [CountStep(end if deleted else at, requested_now, obtained_now)]
    requested, obtained = requested_now, obtained_now
    for moment, group in groupby(reversed(ordered), key=lambda event: event.at):
        together = list(group)
        after, requested = _requested_around(together, requested)
        if moment < steps[-1].at:
            steps.append(CountStep(moment, after, obtained))
        moved = sum(event.after for event in together if event.kind is _Kind.MEMBER)
        obtained = max(0, obtained - moved)
    same_counts = groupby(reversed(steps), key=lambda step: (step.requested, step.obtained))
    return [next(run) for _, run in same_counts]


def _start(activity: Activity) -> tuple[datetime, str]:
    return activity.started_at, activity.id


@dataclass(frozen=True)
class _Weights:
    known: Mapping[str, int]
    default: int

    def of(self, instance: str) -> int:
        return self.known.get(instance, self.default)

    @cached_property
    def plain(self) -> bool:
        return {self.default, *self.known.values()} == {1}


def _requested_around(events: list[_Event], later: int) -> tuple[int, int]:
    """The desired capacity after and before one second's events.

    AWS's own numbers outrank `later`, since a change that moves no instance leaves no activity.
    """
    sets = [event for event in events if event.kind is _Kind.DESIRED_SET]
    aims = [event.after for event in events if event.kind is _Kind.AIMED]
    moved = sum(event.after for event in events if event.kind is _Kind.DESIRED_MOVED)
    if not sets:
        after = aims[0] if aims else later
        return after, max(0, after - moved)
    befores, afters = {event.before for event in sets}, {event.after for event in sets}
    after = min(afters - befores or afters, key=lambda value: abs(value - later))
    return after, max(befores - afters or {after})


def _instance_in(activity: Activity) -> str:
    match = _INSTANCE.search(activity.description)
    return match[0] if match else activity.id


def _member_events(past: list[Activity], weights: _Weights, now: datetime) -> Iterator[_Event]:
    in_service: dict[str, bool] = {}  # one that is not listed joined before the oldest activity
    for activity in past:
        text, instance = activity.description, _instance_in(activity)
        if text.startswith(_JOINS):
            joined = activity.status in ("Successful", "WaitingForInstanceWarmup")
            in_service[instance] = joined and "into warm pool" not in text
            if in_service[instance]:
                when = min(activity.ended_at or activity.started_at, now)
                yield _Event(when, _Kind.MEMBER, 0, weights.of(instance), instance)
        elif text.startswith(_LEAVES) and activity.status not in ("Failed", "Cancelled"):
            never_served = "from warm pool" in text or "a launch failure" in activity.cause
            if in_service.get(instance, not never_served):
                yield _Event(activity.started_at, _Kind.MEMBER, 0, -weights.of(instance), instance)
            in_service[instance] = False


def _desired_events(past: list[Activity], weights: _Weights) -> Iterator[_Event]:
    """One change is repeated on every activity that it caused, so equal events are one event."""
    for activity in past:
        for moment, sentence in _sentences(activity.cause):
            if change := _DESIRED.search(sentence):
                yield _Event(moment, _Kind.DESIRED_SET, int(change[2]), int(change[3]))
            elif by_hand := re.search(_BY_HAND, sentence):
                instance = _instance_in(activity)
                step = weights.of(instance) * (-1 if by_hand[1] == "shrinking" else 1)
                yield _Event(moment, _Kind.DESIRED_MOVED, 0, step, instance)
            elif (aim := _AIM.search(sentence)) and (weights.plain or aim[1] == "increasing"):
                # A weighted group stops shrinking above its desired capacity.
                yield _Event(moment, _Kind.AIMED, int(aim[2]), int(aim[3]))


def _sentences(cause: str) -> Iterator[tuple[datetime, str]]:
    parts = _SENTENCE.split(cause)
    for time, sentence in zip(parts[1::2], parts[2::2], strict=True):
        try:
            yield parse_time(time), sentence
        except ValueError:
            continue
