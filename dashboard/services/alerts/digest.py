"""The day's warnings, in one message for each channel that has any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta

from capacity.core.findings import Severity
from capacity.rules import rule_title
from capacity.wording import counted, short_utc
from dashboard.channels.message import Message, Section, Tone
from dashboard.models import Channel, Finding, Pool, Route, Scope, Silence
from dashboard.services.alerts import outbox
from dashboard.services.alerts.routing import covers, matches
from dashboard.services.alerts.source_health import fault_of
from dashboard.services.alerts.wording import dollars, link

MOST_PER_RULE = 10
DAY = timedelta(days=1)


def latest_hour(now: datetime, hour: int) -> datetime:
    today = datetime.combine(now.astimezone(UTC).date(), time(hour), UTC)
    return today if today <= now else today - DAY


def queue(channels: Sequence[Channel], scopes: Sequence[Scope], now: datetime) -> None:
    rows = Finding.objects.filter(scope__in=scopes, severity=Severity.WARNING)
    pools = Pool.objects.current().filter(scope__in=scopes, name__in=rows.values("subject"))
    tags = {(scope, name): own for scope, name, own in pools.values_list("scope", "name", "tags")}
    silences = list(Silence.objects.filter(expires_at__gt=now, incident=None))

    def covered(route: Route, row: Finding) -> bool:
        own = tags.get((row.scope_id, row.subject), {})
        return covers(route, row.scope.source_names, row.subject, own)

    warnings = [
        row
        for row in rows.select_related("scope__source").defer("detail")
        if not any(covered(silence, row) for silence in silences)
    ]
    warnings.sort(key=lambda row: (-(row.usd_per_hour or 0), row.rule, row.subject))
    unreadable = [scope for scope in scopes if fault_of(scope, now)]
    for channel in channels:
        wanted = channel.digest and not channel.traits.pages
        if wanted and (mine := [row for row in warnings if covered(channel, row)]):
            unread = [
                scope for scope in unreadable if matches(channel.sources, *scope.source_names)
            ]
            outbox.queue_message(channel, "digest", _message(mine, unread, now), now)


def _message(warnings: Sequence[Finding], unread: Sequence[Scope], now: datetime) -> Message:
    by_rule = defaultdict(list)
    for row in warnings:
        by_rule[row.rule].append(row)
    sections = [_section(rule, rows, now) for rule, rows in by_rule.items()]
    if unread:
        lines = tuple(map(str, unread))
        sections.insert(
            0, Section("Only partly read, so there may be more warnings", lines, listed=True)
        )
    new = sum(now - row.first_seen_at < DAY for row in warnings)
    seen = [row.scope.observed_at for row in warnings if row.scope.observed_at]
    return Message(
        title=f"Daily digest: {counted(len(warnings), 'warning')}, {new or 'none'} new",
        label="Risks and waste",
        tone=Tone.WARNING,
        place=counted(len({row.scope.source_id for row in warnings}), "source"),
        sections=tuple(sections),
        link=link("findings"),
        link_text="Open the findings",
        footer=f"Data read at {short_utc(min(seen))} or later." if seen else "",
    )


def _section(rule: str, rows: Sequence[Finding], now: datetime) -> Section:
    lines = []
    for row in rows[:MOST_PER_RULE]:
        notes = [str(row.scope)]
        notes += [f"{dollars(row.usd_per_hour)}/h"] if row.usd_per_hour else []
        notes += ["new"] if now - row.first_seen_at < DAY else []
        named = row.summary if row.subject in row.summary else f"{row.subject}: {row.summary}"
        lines.append(f"{named} ({', '.join(notes)})")
    more = f"And {len(rows) - len(lines):,} more." if len(rows) > len(lines) else ""
    return Section(rule_title(rule), tuple(lines), listed=True, remark=more)
