"""Step series as samples: blanked where unobserved, and thinned to what a chart can show."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from operator import sub
from typing import NamedTuple

BUCKETS = 300
VISIBLE_PARTS = 4  # of a bucket; one is about a pixel
Spans = Sequence[tuple[datetime, datetime]]
Values = tuple[int | None, ...]


class Sample(NamedTuple):
    """Holds until the next sample. The first value is the demand, the second the supply."""

    at: datetime
    values: Values | None  # None: not observed
    reconstructed: bool = False
    typical: bool = False  # it stands for samples that thinning left out


class Series(NamedTuple):
    start: datetime
    end: datetime
    samples: Sequence[Sample]
    failures: Sequence[tuple[datetime, int]] = ()  # failed launches; close ones are merged
    changes: Sequence[tuple[datetime, str]] = ()  # to settings, each with a sentence
    # Without a desired capacity, a pool that is short may want more than it has tried to launch.
    open_ended: bool = False

    def periods(self) -> Iterator[tuple[Sample, datetime]]:
        """Each sample, with the time at which it ends."""
        ends = [*(sample.at for sample in self.samples[1:]), self.end]
        return zip(self.samples, ends, strict=False)


def within_spans(
    steps: Sequence[Sample],
    spans: Spans,
    start: datetime,
    end: datetime,
) -> list[Sample]:
    """Blank out what lies outside the spans, unless it was reconstructed. Both come in order."""
    edges = [edge for span in spans for edge in span]
    moments = {start, *(step.at for step in steps), *edges}
    samples: list[Sample] = []
    steps_passed = edges_passed = 0
    for moment in sorted(at for at in moments if start <= at <= end):
        while steps_passed < len(steps) and steps[steps_passed].at <= moment:
            steps_passed += 1
        while edges_passed < len(edges) and edges[edges_passed] < moment:
            edges_passed += 1
        seen = edges_passed % 2 == 1 or edges[edges_passed : edges_passed + 1] == [moment]
        while edges_passed < len(edges) and edges[edges_passed] == moment:
            edges_passed += 1
        step = steps[steps_passed - 1] if steps_passed else None
        if step and (seen or step.reconstructed):
            samples.append(step if step.at == moment else step._replace(at=moment))
        if not step or not (edges_passed % 2 or step.reconstructed or (seen and moment == end)):
            samples.append(Sample(moment, None))
    return samples


def _slices(moments: Sequence[datetime], start: datetime, end: datetime, count: int) -> list[slice]:
    """Cuts moments, given in order, into equal lengths of time, and drops the empty ones."""
    width = (end - start) / count
    cuts = {0, len(moments), *(bisect_left(moments, start + n * width) for n in range(count))}
    return [slice(*pair) for pair in pairwise(sorted(cuts))]


def thin(
    samples: list[Sample], start: datetime, end: datetime, buckets: int = BUCKETS
) -> list[Sample]:
    """Keep the extremes of each slice of time, each for just as long as it lasted."""
    if len(samples) <= 2 * buckets:
        return samples
    times = [sample.at for sample in samples]
    lengths = list(map(sub, [*times[1:], end], times))
    visible = (end - start) / buckets / VISIBLE_PARTS
    slices = _slices(times, start, end, buckets)
    return [kept for part in slices for kept in _extremes(samples[part], lengths[part], visible)]


def _extremes(members: list[Sample], lengths: list[timedelta], visible: timedelta) -> list[Sample]:
    """What lasted long enough to be seen stays too. The values that held longest fill the rest."""
    if len(members) <= 6:
        return members
    last = len(members) - 1  # it may outlast the slice
    by_length = sorted(range(last), key=lengths.__getitem__)
    longest_with = {members[last].values: last} | {members[i].values: i for i in by_length}
    held = dict.fromkeys(longest_with, timedelta())
    for index in by_length:
        held[members[index].values] += lengths[index]
    usual = max(held, key=held.__getitem__)
    typical = members[longest_with[usual]]
    keep = {*by_length[bisect_left(by_length, visible, key=lengths.__getitem__) :]}
    keep.update([longest_with.pop(None)] if None in longest_with else [])
    indexes = sorted(longest_with.values(), key=lengths.__getitem__, reverse=True)
    seen = [(*values, gap_of(values)) for i in indexes if (values := members[i].values)]
    for column in zip(*seen, strict=True):
        if len(distinct := set(column)) > 1:
            known = [value for value in distinct if value is not None]
            keep.update(indexes[column.index(n)] for n in {min(known), max(known), None} & distinct)
    keep = {last, *(index for index in keep if members[index].values != usual)}
    return [
        members[index]
        if index in keep
        else Sample(members[index].at, usual, typical.reconstructed, typical=True)
        for index in sorted({0, *keep, *(index + 1 for index in keep)} - {len(members)})
    ]


def gap_of(values: Values) -> int | None:
    wanted, had = values[:2]
    return None if wanted is None or had is None else wanted - had


def crowd(
    moments: Sequence[datetime], start: datetime, end: datetime
) -> list[tuple[datetime, int]]:
    """Merge moments, given in order, whose marks would overlap."""
    slices = _slices(moments, start, end, BUCKETS // 5)
    return [(moments[part.start], part.stop - part.start) for part in slices]
