"""Words the alerts about a source that cannot be read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings

from capacity.core import coverage
from capacity.wording import counted, duration, short_utc
from dashboard.channels.message import Message, Section, Status, Tone
from dashboard.models import Incident, Outage, Scope, Source
from dashboard.services.alerts.facts import place_of
from dashboard.services.alerts.wording import link, names

STALE, OTHER, BUG = "stale", "other", "bug"
NEXT_STEPS = {  # by kind of fault, the gravest first
    coverage.Status.EXPIRED.value: "Renew the login where nodegap runs.",
    coverage.Status.DENIED.value: (
        "Allow what was denied. The command below prints the whole policy."
    ),
    STALE: "Check that nodegap's server, or its Celery beat and workers, are running.",
    OTHER: "See the coverage page for each call that fails.",
    BUG: "This is a fault in nodegap, not in AWS. Please report it, with the poller's log.",
}


@dataclass(frozen=True)
class Fault:
    scope: Scope
    kind: str
    brief: str
    detail: str
    command: str = ""


def unreadable(faults: Sequence[Fault]) -> Message:
    faults = sorted(faults, key=lambda fault: list(NEXT_STEPS).index(fault.kind))
    scopes = [fault.scope for fault in faults]
    sources = list(dict.fromkeys(scope.source for scope in scopes))
    frozen = Incident.objects.filter(scope__in=scopes, state=Incident.State.OPEN).count()
    effect = "New shortfalls may go unseen."
    if frozen:
        effect += (
            f" Open incidents ({frozen}) stay open, and are not updated while their data is "
            "missing."
        )
    details = _reasons(faults)
    steps = tuple(dict.fromkeys(NEXT_STEPS[fault.kind] for fault in faults))
    commands = dict.fromkeys(fault.command for fault in faults if fault.command)
    whole = [scope.whole_at for scope in scopes if scope.whole_at]
    return Message(
        # People filter on the starts of titles, so these stay as released.
        title=f"Lost sight of {names(sources[0].name, len(sources))}: {faults[0].brief}, so "
        "shortfalls may go unseen",
        label="Source unreadable",
        status=Status.FIRING,
        tone=Tone.WARNING,
        place=_place(sources, ", ".join(scope.region for scope in scopes)),
        sections=(
            Section("Cause", details, listed=len(details) > 1),
            Section("Effect", (effect,)),
            Section("Next step", steps, code="\n".join(commands)),
        ),
        link=f"{settings.BASE_URL}/coverage/",
        link_text="Open the coverage page",
        footer=f"Last complete read: {short_utc(min(whole))}."
        if whole
        else "No read has been complete yet.",
        prominent=True,
    )


def _reasons(faults: Sequence[Fault]) -> tuple[str, ...]:
    """Each reason once, after the sources and regions that it holds for."""
    places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for fault in faults:
        places[fault.detail][fault.scope.source.name].append(fault.scope.region)
    return tuple(
        ", ".join(f"{name} ({', '.join(regions)})" for name, regions in where.items())
        + f": {reason}"
        for reason, where in places.items()
    )


def readable(outages: Sequence[Outage], now: datetime) -> Message:
    sources = [outage.source for outage in outages]
    spans = [(x.source.name, x.since, x.clear_since or now) for x in outages]
    longest = duration(max(end - start for _, start, end in spans))
    lines = tuple(
        f"{name}: from {short_utc(start)} to {short_utc(end)}" for name, start, end in spans
    )
    return Message(
        title=f"Sight restored: {names(sources[0].name, len(sources))} can be read again, after "
        f"{longest}",
        label="Source readable again",
        status=Status.RESOLVED,
        tone=Tone.GOOD,
        place=_place(sources, ""),
        sections=(Section("Data was missing", lines, listed=len(lines) > 1),),
        link=link("overview"),
        footer="Incidents are being checked again.",
        prominent=True,
    )


def unwatched(outages: Sequence[Outage]) -> Message:
    sources = [outage.source for outage in outages]
    lines = tuple(
        f"{source.name} was removed, or is no longer an active account of its Organization."
        if source.removed_at
        else f"{source.name} has no region of its own to poll any more."
        for source in sources
    )
    return Message(
        title=f"No longer watched: {names(sources[0].name, len(sources))}",
        label="No longer watched",
        status=Status.RESOLVED,
        tone=Tone.NEUTRAL,
        place=_place(sources, ""),
        sections=(Section("How it ended", lines, listed=len(lines) > 1),),
        link=link("sources"),
        footer="The source was still unreadable when nodegap stopped watching it.",
    )


def _place(sources: Sequence[Source], regions: str) -> str:
    return place_of(sources[0], regions) if len(sources) == 1 else counted(len(sources), "source")
