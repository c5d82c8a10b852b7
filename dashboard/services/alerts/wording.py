"""Words the alert for one incident, or for several that share a cause."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.urls import reverse

from capacity.reports import fixes
from capacity.rules import rule_title
from capacity.wording import counted, duration, money, short_utc
from dashboard.channels.message import Message, Section, Tone, shorten
from dashboard.models import Incident
from dashboard.services.alerts.decision import SETTLE, News
from dashboard.services.alerts.facts import Facts, place

NAME_LIMIT = 70  # a longer name would push the numbers out of the title
MOST_QUOTES = 3
MOST_EVIDENCE = 4
OPENERS = {  # the title's prefix, and the label
    News.OPENED: ("", "Opened"),
    News.REOPENED: ("Back again: ", "Reopened"),
    News.CAUSE_CHANGED: ("New cause: ", "Cause changed"),
    News.GREW: ("Worse: ", "Gap grew"),
    News.UNSILENCED: ("Still open: ", "Silence ended"),
    News.REMINDER: ("Still open: ", "Not acknowledged"),
}
ENDINGS: dict[str, tuple[str, str]] = {
    Incident.Ending.RECOVERED: ("Recovered", "The error is gone, and has stayed gone."),
    Incident.Ending.REQUEST_LOWERED: (
        "Request lowered",
        "The request was lowered, not met. The problem may return when you ask for more nodes.",
    ),
    Incident.Ending.RESOURCE_DELETED: (
        "Resource deleted",
        "The resource was deleted, not repaired.",
    ),
    Incident.Ending.UNWATCHED: (
        "No longer watched",
        "nodegap no longer watches this. The problem may not have ended.",
    ),
}
MIXED_ENDINGS = ("Ended", "The incidents ended in different ways, listed below.")


def about_incidents(news: News, incidents: Sequence[Facts], now: datetime) -> Message:
    ranked = sorted(
        incidents, key=lambda x: (-(x.finding.usd_per_hour or 0), -x.gap, x.finding.subject)
    )
    first, alone = ranked[0], len(ranked) == 1
    if news is News.ENDED:
        title, tone, sections = _ending(ranked)
        label = "Closed"
    else:
        prefix, label = OPENERS[news]
        title = prefix + (_headline(first) if alone else _group_headline(ranked))
        tone, sections = Tone.PROBLEM, tuple(_diagnosis(news, ranked))
    return Message(
        title=title,
        label=label if alone else f"{label} ({len(ranked):,})",
        tone=tone,
        place=_place(ranked),
        sections=sections,
        link=link("incident", first.incident) if alone else link("incidents"),
        link_text=f"Open incident {first.incident}" if alone else "Open the incidents",
        footer=data_age(min(x.data_at for x in ranked), now),
        prominent=news is not News.GREW,
    )


def link(route: str, *args: Any) -> str:
    return f"{settings.BASE_URL}{reverse(route, args=args)}"


def data_age(read_at: datetime, now: datetime) -> str:
    return f"Data read {duration(now - read_at)} ago, at {short_utc(read_at)}."


def dollars(usd: float) -> str:
    return money(usd, 0 if usd >= 100 else 2)


def names(first: str, count: int) -> str:
    return shorten(first, NAME_LIMIT) + (f" and {count - 1:,} more" if count > 1 else "")


def _headline(facts: Facts) -> str:
    return f"{names(facts.finding.subject, 1)}: {_state(facts)}"


def _state(facts: Facts) -> str:
    what = rule_title(facts.finding.rule) + ","
    if facts.gap:
        what = f"{facts.obtained:,} of {facts.requested:,} {facts.unit}"
    elif facts.finding.rule == "below-intended" and facts.nodes_missing:
        what = f"{counted(facts.nodes_missing, 'node')} below the intended count"
    just_seen = facts.until - facts.started_at < timedelta(minutes=1)  # its start is not known
    state = what.rstrip(",") if just_seen else f"{what} for {_lasted([facts])}"
    return ", ".join([state, *_waste([facts])])


def _group_headline(group: Sequence[Facts]) -> str:
    missing = sum(x.nodes_missing for x in group)
    what = f"{counted(missing, 'node')} missing" if missing else "in trouble"
    numbers = ", ".join([f"{what} for {_lasted(group)}", *_waste(group)])
    cause = f". {rule_title(group[0].finding.rule)}" if _one_rule(group) else ""
    return f"{names(group[0].finding.subject, len(group))}: {numbers}{cause}"


def _one_rule(group: Sequence[Facts]) -> bool:
    return len({x.finding.rule for x in group}) == 1


def _lasted(group: Sequence[Facts]) -> str:
    return duration(max(x.until - x.started_at for x in group))


def _waste(group: Sequence[Facts]) -> Iterator[str]:
    if idle := sum(x.finding.idle_slots for x in group):
        yield f"{idle:,} reserved {'slot' if idle == 1 else 'slots'} idle"
    rates = [x.finding.usd_per_hour for x in group]
    if hourly := sum(rate or 0 for rate in rates):
        yield f"{'at least ' if None in rates else ''}{dollars(hourly)}/h"


def _place(group: Sequence[Facts]) -> str:
    places = list(dict.fromkeys(place(x.source, x.account, x.region) for x in group))
    return places[0] if len(places) == 1 else f"{len(places)} accounts or regions"


def _listing(group: Sequence[Facts], states: Iterable[str]) -> Section:
    scattered = len({(x.source, x.region) for x in group}) > 1
    lines = []
    for facts, state in zip(group, states, strict=True):
        notes = [place(facts.source, facts.account, facts.region)] if scattered else []
        notes += [] if _one_rule(group) else [rule_title(facts.finding.rule)]
        lines.append(f"{facts.finding.subject}: {state}" + "".join(f" ({n})" for n in notes))
    return Section(counted(len(group), "incident"), tuple(lines), listed=True)


def _diagnosis(news: News, group: Sequence[Facts]) -> Iterator[Section]:
    """For several incidents: the costliest one's details, then a list of them all."""
    first = group[0]
    finding, fix = first.finding, first.finding.fix
    whose = f" for {finding.subject}" if len(group) > 1 or len(finding.subject) > NAME_LIMIT else ""
    if changes := tuple(_changes(news, group)):
        yield Section("Status", changes)
    yield Section(
        f"Cause{whose} ({finding.confidence})",
        (finding.summary, *_idle_counts(group)),
        remark=_rate(first),
    )
    for quote in [x for x in finding.evidence if x.quoted][:MOST_QUOTES]:
        times = "once" if quote.count == 1 else f"{quote.count:,} times"
        latest = f", latest {short_utc(quote.at)}" if quote.at else ""
        yield Section(f"Reported {times}{latest}", (quote.text,), quoted=True)
    if not any(x.quoted for x in finding.evidence) and finding.evidence:
        shown = [x for x in finding.evidence if not x.background] or finding.evidence
        yield Section("Evidence", tuple(x.text for x in shown[:MOST_EVIDENCE]), listed=True)
    yield Section("Next step", (fix.summary, *fixes.notes(fix)), code=fix.snippet)
    if first.alternatives:
        yield Section("Where to get nodes", first.alternatives, listed=True)
    if len(group) > 1:
        yield _listing(group, map(_state, group))


def _idle_counts(group: Sequence[Facts]) -> Iterator[str]:
    """The cause counts a reservation's idle slots, and the title those of its own incidents."""
    first, total = group[0], sum(x.finding.idle_slots for x in group)
    own, whole = first.finding.idle_slots, first.reservation_idle
    if 0 < own < whole:
        yield (
            f"{first.finding.reservation_id} has {whole:,} idle slots. This incident accounts "
            f"for {own:,} of them, and its cost counts only those."
        )
    if total > own:
        yield f"The title adds up the idle slots of all {len(group):,} incidents."


def _changes(news: News, group: Sequence[Facts]) -> Iterator[str]:
    if news is News.CAUSE_CHANGED:
        earlier = dict.fromkeys(rule_title(x.earlier_rule) for x in group)
        yield f"The cause was: {'; '.join(earlier)}."
    if len(group) == 1 and group[0].remedy_status:
        yield group[0].remedy_status
    if news is News.GREW and len(group) == 1:
        yield f"The shortfall grew from {group[0].earlier_gap:,} to {group[0].gap:,}."
    if news is News.REMINDER:
        yield "Nobody has acknowledged this. Doing so stops the reminders."
    if any(x.flapping for x in group):
        yield (
            "This problem keeps coming back, so nodegap reports recovery only after "
            f"{duration(SETTLE)} without it."
        )
    if any(x.frozen for x in group):
        yield "nodegap cannot check this incident now. This is what it last saw."


def _rate(facts: Facts) -> str:
    rate, hourly = facts.finding.rate, facts.finding.usd_per_hour
    if not (rate and hourly):
        return (
            "The cost is unknown: no price was found for this instance type."
            if facts.finding.idle_slots
            else ""
        )
    return f"{money(hourly)} an hour{', estimated' if rate.estimate else ''}. Rate: {rate.source}."


def _ending(group: Sequence[Facts]) -> tuple[str, Tone, tuple[Section, ...]]:
    first, kinds = group[0], list(dict.fromkeys(x.ending for x in group))
    word, meaning = ENDINGS[first.ending] if len(kinds) == 1 else MIXED_ENDINGS
    title = f"{word}: {names(first.finding.subject, len(group))} {_outcome(group)}"
    if first.why_unwatched and all(x.why_unwatched == first.why_unwatched for x in group):
        meaning = first.why_unwatched
    if len(group) == 1 and first.counts_at_end:
        meaning += f" The pool now has {first.counts_at_end}."
    if len(group) == 1 and first.remedy_status:
        meaning += f" {first.remedy_status}"
    whose = f" for {first.finding.subject}" if len(group) > 1 else ""
    sections = [
        Section("How it ended", (meaning,)),
        Section("Impact", tuple(_impact(group)), listed=True, remark=_rate(first)),
        Section(f"The cause{whose} was", (first.finding.summary,)),
    ]
    if len(group) > 1:
        states = (f"{ENDINGS[x.ending][0].lower()} {_outcome([x])}" for x in group)
        sections.append(_listing(group, states))
    tone = Tone.GOOD if kinds == [Incident.Ending.RECOVERED] else Tone.NEUTRAL
    return title, tone, tuple(sections)


def _impact(group: Sequence[Facts]) -> Iterator[str]:
    start, end = min(x.started_at for x in group), max(x.until for x in group)
    yield f"From {short_utc(start)} to {short_utc(end)}"
    if node_hours := round(sum(x.node_hours for x in group), 1):
        yield f"{node_hours:,.1f} node-hours missing"
    if any(x.cost is not None and not x.cost_complete for x in group):
        yield "The cost counts only the time in which polls showed the error and its price"
    if (unobserved := max(x.unobserved for x in group)) >= timedelta(minutes=1):
        yield f"{duration(unobserved)} not observed, and left out of the totals"


def _outcome(group: Sequence[Facts]) -> str:
    return f"after {_lasted(group)}, {_cost(group)}"


def _cost(group: Sequence[Facts]) -> str:
    hourly = sum(x.finding.usd_per_hour or 0 for x in group)
    if not hourly and all(x.cost is None for x in group):
        return "cost unknown" if any(x.finding.idle_slots for x in group) else "no known cost"
    total = sum(x.cost or 0 for x in group)
    if all(x.cost_complete for x in group):
        return f"cost {dollars(total)}"
    # If most of the incident preceded the first poll, the total alone understates the cost.
    if hourly and total < 1:
        return f"cost {dollars(hourly)}/h"
    return f"cost at least {dollars(total)}" + (f" ({dollars(hourly)}/h)" if hourly else "")
