"""Checks what the channels heard and the pages showed against what happened in the account."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from django.utils import timezone

from dashboard.services import fleet
from dashboard.services.sources import freshness
from tests.simulation.launchers import Group, NodeGroup
from tests.simulation.pools import EXHAUSTED, MINUTE
from tests.simulation.world import FLAKY, STEADY

PENDING, RECOVERY, SETTLE = 2, 5, 30  # minutes, as documented
GATHER = 2  # news of a part of a thread waits this long
BACK_OFF = 6  # until a channel that works again is tried
DENIAL_PAUSE = 8  # until CloudTrail is asked again after a denial
OPENINGS = ("opened", "reopened")
VAGUE = "unexplained-shortfall"
POOL_DATA = {
    *("*", "DescribeAutoScalingGroups", "DescribeScalingActivities"),
    *("DescribeInstances", "DescribeCapacityReservations"),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Minute:
    """The conditions under which nodegap ran."""

    running: bool
    refused: frozenset
    omitted: bool
    skewed: bool
    channel_down: bool
    minutes_fast: bool

    def __str__(self):
        flags = {"down": not self.running, "omitted": self.omitted, "skewed": self.skewed}
        return " ".join([*self.refused, *(name for name, holds in flags.items() if holds)])

    @property
    def readable(self):
        return self.running and not self.refused - {"LookupEvents"} and not self.skewed

    @property
    def normal(self):
        return self.readable and not self.omitted


class Oracle:
    def __init__(self, world, plot):
        self.world, self.plot, self.account = world, plot, world.account
        self.pools = {pool.name: pool for pool in self.account.pools}
        self.minutes, self.faults, self.delays = {}, [], defaultdict(list)
        self._read = dict.fromkeys(world.inboxes, 0)
        self._open = {name: {} for name in world.inboxes}  # pool -> when its opening came
        self._openings = defaultdict(int)  # by channel and shortfall
        self._relapses = defaultdict(int)  # by incident
        self._flapping = set()
        self._lost_sight = dict.fromkeys(world.inboxes, False)

    def fault(self, kind, text):
        """With what else was going on, as minutes ago."""
        odd = {n: x for n, x in enumerate(self._last(15)) if not x.normal or x.refused}
        context = ", ".join(f"{n}: {x}" for n, x in odd.items())
        self.faults.append((kind, f"{self.account.now:%d %H:%M} {text} [{context}]"))
        log.error("%s: %s", *self.faults[-1])

    def check(self):
        """Call it after every minute."""
        world, account = self.world, self.account
        self.minutes[account.now] = Minute(
            world.running,
            frozenset(account.refused),
            bool(account.omitted),
            bool(world.skew),
            bool(world.inboxes[FLAKY].fault),
            timedelta() < world.skew < timedelta(hours=1),
        )
        for channel, inbox in world.inboxes.items():
            for heard in inbox.heard[self._read[channel] :]:
                self._check_message(channel, heard)
            self._read[channel] = len(inbox.heard)
            if self._delivers(channel):
                self._check_sight(channel)
                for pool in account.pools:
                    self._check_told(channel, pool)
        self._check_pages()

    def _last(self, minutes):
        times = (self.account.now - n * MINUTE for n in range(minutes))
        return [self.minutes[at] for at in times if at in self.minutes]

    def _delivers(self, channel):
        return channel == STEADY or all(
            minute.running and not minute.channel_down for minute in self._last(BACK_OFF + 4)
        )

    def _written_after(self, channel):
        """The earliest time at which a message that arrives now may have been written."""
        at, calm = self.account.now, 0
        needed = GATHER + 1 if channel == STEADY else BACK_OFF + 4
        while calm < needed and (minute := self.minutes.get(at)):
            held = not minute.running or (channel == FLAKY and minute.channel_down)
            at, calm = at - MINUTE, 0 if held else calm + 1
        return at

    def _in_view(self, pool, since, minutes):
        """Whether the last `minutes` all came after `since`, and all showed the pool."""
        if self.account.now - since < minutes * MINUTE:
            return False
        denied = any("LookupEvents" in x.refused for x in self._last(minutes + DENIAL_PAUSE))
        return all(x.normal for x in self._last(minutes + 1)) and not (pool.lag and denied)

    def _silenced(self, pool, since):
        return any(until >= since for _, until in self.plot.silences[pool.name])

    def _check_told(self, channel, pool):
        now, told, last = self.account.now, pool.name in self._open[channel], pool.shortfalls[-1:]
        if pool.shortfall and not told:
            limit = PENDING + GATHER + 1
            due = self._in_view(pool, pool.shortfall.start + pool.lag, limit)
            if due and not self._silenced(pool, now - limit * MINUTE):
                self.fault("lost alert", f"{channel} has not heard of {pool.name}: {last}")
                self._open[channel][pool.name] = None
        elif told and not pool.shortfall and last:
            limit = RECOVERY + GATHER + 2 + SETTLE * (pool.name in self._flapping)
            if self._in_view(pool, self._seems_healed(pool, last[0]), limit):
                self.fault(
                    "lost recovery", f"{channel} has not heard the end of {pool.name}: {last}"
                )
                del self._open[channel][pool.name]

    def _seems_healed(self, pool, shortfall):
        if pool.lag:
            return max(shortfall.healed, self._seems_stopped(pool, shortfall))
        # A node that was lost or asked for just then may be taken for one of the missing.
        return shortfall.healed + 2 * pool.boot_minutes[1] * MINUTE

    def _seems_stopped(self, pool, shortfall):
        if not shortfall.stopped:
            return self.account.now
        return shortfall.stopped + (pool.lingers if shortfall.lowered else timedelta())

    def _check_message(self, channel, heard):
        title = heard.message.title
        if heard.kind.startswith("source-"):
            self._check_source_message(channel, heard)
        for facts in heard.incidents:
            pool = self.pools.get(facts.finding.subject)
            if pool is None:
                self.fault("false message", f"there is no {facts.finding.subject}: {title}")
                continue
            if (heard.kind in OPENINGS) == bool(self._open[channel].get(pool.name)):
                self.fault("out of order", f"{channel} on {pool.name}: {title}")
            check = self._untrue_ending if heard.kind == "ended" else self._untrue_problem
            if why := check(channel, pool, heard, facts):
                self.fault("false message", f"{channel} on {pool.name}: {why}: {title}")
            if heard.kind == "ended":
                self._open[channel].pop(pool.name, None)
            elif heard.kind in OPENINGS:
                self._open[channel][pool.name] = heard.at
                self._count_opening(channel, pool, heard, facts)

    def _count_opening(self, channel, pool, heard, facts):
        if channel == STEADY:
            self._relapses[facts.incident] += heard.kind == "reopened"
            self._flapping.discard(pool.name)
            self._flapping |= {pool.name} if self._relapses[facts.incident] >= 2 else set()
        told = [x for x in pool.shortfalls if x.start <= facts.data_at][-1:]
        if channel == STEADY and told:
            self._openings[id(told[0])] += 1
            if self._openings[id(told[0])] > 1:
                self.fault("told twice", f"{pool.name}: {heard.message.title}")
            self.delays["CloudTrail" if pool.lag else "groups"].append(heard.at - told[0].start)

    def _untrue_problem(self, channel, pool, heard, facts):
        earliest = self._written_after(channel)
        text = " ".join(line for section in heard.message.sections for line in section.lines)
        if facts.frozen:
            return "" if "what it last saw" in text else "it passes as current"
        # No poll can tell a clock that is minutes fast from a poll that came late.
        held = PENDING * MINUTE * (not any(x.minutes_fast for x in self._between(earliest)))
        lasting = [
            shortfall
            for shortfall in pool.shortfalls
            if self._seems_stopped(pool, shortfall) >= earliest
            and heard.at - shortfall.start >= held
            and self._seems_stopped(pool, shortfall) - shortfall.start >= held
        ]
        if not lasting:
            return f"no shortfall has lasted ({pool.shortfalls[-2:]})"
        return (
            self._untrue_cause(pool, heard, facts, lasting, earliest)
            or self._untrue_numbers(pool, heard, facts, lasting, earliest)
            or self._unwanted(pool, heard, facts, earliest)
        )

    def _between(self, start):
        return self._last(int((self.account.now - start) / MINUTE) + 1)

    def _untrue_cause(self, pool, heard, facts, lasting, earliest):
        rule = facts.finding.rule
        # A cause is replaced only once its successor has held, so the last one may still be given.
        told_since = min(lasting[0].start, facts.started_at) - RECOVERY * MINUTE
        held = [x for x in pool.shortfalls if self._seems_stopped(pool, x) >= told_since]
        if any(rule in x.causes for x in (lasting if heard.kind == "cause-changed" else held)):
            return ""
        unsure = rule == VAGUE or facts.finding.confidence == "possible"
        lacked_data = any(x.refused for x in self._between(lasting[0].start))
        if unsure and lacked_data and heard.kind != "cause-changed":
            return ""
        if rule == VAGUE and any(map(self._was_full_unseen, lasting)):
            return ""
        return f"the cause is not {rule} ({facts.finding.summary}) but {lasting}"

    def _was_full_unseen(self, shortfall):
        """AWS keeps no record of a reservation's past size, so only a poll can have seen it."""
        failed_at = shortfall.causes.get(EXHAUSTED)
        return failed_at and not self.minutes[failed_at.replace(second=0) + MINUTE].normal

    def _untrue_numbers(self, pool, heard, facts, lasting, earliest):
        counts = [pool.counts[at] for at in pool.counts if at >= earliest - pool.lingers - pool.lag]
        if facts.gap and not pool.lag and (facts.obtained, facts.requested) not in counts:
            return f"it did not have {facts.obtained} of {facts.requested}"
        if facts.gap and pool.lag and facts.gap > max(desired for _, desired in counts):
            return f"it never lacked {facts.gap}"
        first = min(
            x.start for x in pool.shortfalls if not x.healed or x.healed >= facts.started_at
        )
        if heard.kind in OPENINGS and facts.started_at < first - (PENDING + 1) * MINUTE:
            skewed = any(x.skewed for x in self._between(earliest - SETTLE * MINUTE))
            return "" if skewed else f"it began at {first}, not {facts.started_at}"
        return ""

    def _unwanted(self, pool, heard, facts, earliest):
        if any(x.skewed for x in self._between(earliest)):
            return ""  # a silence ends by the server's clock
        if any(a < earliest and heard.at < b for a, b in self.plot.silences[pool.name]):
            return "it is silenced"
        acknowledged = self.plot.acknowledged.get(facts.incident, heard.at) < earliest
        if heard.kind == "reminder" and acknowledged and not self._relapses[facts.incident]:
            return "it is acknowledged"
        return ""

    def _untrue_ending(self, channel, pool, heard, facts):
        earliest = self._written_after(channel)
        failing = pool.shortfall
        if failing and failing.start + pool.lag + PENDING * MINUTE < earliest - RECOVERY * MINUTE:
            return f"it is still short ({failing})"
        over = [x for x in pool.shortfalls if x.stopped and x.stopped >= facts.started_at]
        if not over:
            return "it has not ended"
        if facts.ending == "recovered":
            counts = [had for _, (had, _) in _since(pool, over[0].stopped)]
            filled = facts.requested is not None and any(had >= facts.requested for had in counts)
            came = any(not x.lowered for x in over) or filled
            return "" if came else f"its request was lowered ({over})"
        if facts.ending == "request-lowered":
            desired = [wanted for _, (_, wanted) in _since(pool, over[0].start)]
            lowered = any(a > b for a, b in pairwise(desired))
            return "" if lowered or over[0].lowered else f"its nodes came ({over})"
        return f"it did not end as {facts.ending}"

    def _check_source_message(self, channel, heard):
        lost, title = heard.kind == "source-unreadable", heard.message.title
        recent = self._between(self._written_after(channel) - PENDING * MINUTE)
        if lost and all(minute.readable for minute in recent):
            self.fault("false message", f"{channel}: the source is readable: {title}")
        if not lost and not any(minute.readable for minute in recent):
            self.fault("false message", f"{channel}: the source is unreadable: {title}")
        if not lost and not self._lost_sight[channel]:
            self.fault("out of order", f"{channel}: {title}")
        self._lost_sight[channel] = lost

    def _check_sight(self, channel):
        recent, told = self._last(PENDING + 3), self._lost_sight[channel]
        if not told and all(x.running and x.refused - {"LookupEvents"} for x in recent):
            self.fault("lost alert", f"{channel} has not heard that the source is unreadable")
        if told and all(minute.readable for minute in self._last(RECOVERY + 4)):
            self.fault("lost recovery", f"{channel} has not heard that the source is readable")
            self._lost_sight[channel] = False

    def _check_pages(self):
        rows = fleet.pools(freshness.everywhere(timezone.now())).filter(state="healthy")
        for name in rows.values_list("name", flat=True):
            if name not in self.pools:
                self.fault("falsely healthy", f"there is no pool {name}")
            elif why := self._not_known_healthy(self.pools[name]):
                self.fault("falsely healthy", f"{name}: {why}")

    def _not_known_healthy(self, pool):
        needs = POOL_DATA | ({"LookupEvents"} if pool.lag else set())
        needs |= {"ListClusters"} if isinstance(pool, NodeGroup) else set()
        # Data counts as fresh for five minutes.
        if not any(x.running and not x.refused & needs for x in self._last(7)):
            return "nothing has been read of it"
        (now,) = self._last(1)
        if all(x.running and x.refused & needs for x in self._last(3)):
            return f"{set(now.refused)} is refused"
        polled = all(x.running for x in self._last(3))
        seen_from = pool.shortfall and pool.shortfall.start + pool.lag
        if polled and seen_from and seen_from < self.account.now - MINUTE:
            return f"it is short ({pool.shortfall})"
        obtained, desired = pool.counts[self.account.now]
        if isinstance(pool, Group) and polled and obtained < desired and not now.skewed:
            return f"it has {obtained} of {desired}"
        return ""


def _since(pool, start):
    return [(at, counts) for at, counts in pool.counts.items() if at >= start]
