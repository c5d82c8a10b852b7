"""Plain text to paste into an AWS Support case. It leaves out notes, people and costs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from capacity.core.attempts import AttemptSource, LaunchAttempt
from capacity.core.resources import Reservation
from capacity.reports.diagnosis.wording import printable
from capacity.reports.incident import wording
from capacity.reports.incident.record import Report
from capacity.wording import unit_name, utc

MESSAGES_SHOWN, IDS_SHOWN = 3, 10


def render(report: Report) -> str:
    parts = (_facts(report), _errors(report), _diagnosis(report))
    paragraphs = ("\n".join(map(printable, part)) for part in parts)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _facts(report: Report) -> Iterator[str]:
    reservation = report.reservation
    places = [*report.places, *([reservation.place] if reservation and not report.places else [])]
    counts = wording.obtained(report.counts)
    window = f"{wording.clock(report.start)} to {wording.clock(report.known_until)}"
    state = "" if report.ending else " (still open then)"
    unit = unit_name(report.unit, report.counts.requested)
    facts = {
        "Account": report.account or "not known",
        "Region": report.region,
        "Availability Zones": ", ".join(dict.fromkeys(place.zone_label for place in places)),
        "Subnets": ", ".join(place.subnet_id for place in places if place.subnet_id),
        "Instance types": ", ".join(report.instance_types),
        "Resource": report.subject,
        "Auto Scaling group": report.group,
        "Placement group": ", ".join(report.placement_groups),
        "Capacity Reservation": _reservation(reservation) if reservation else "",
        "Window (UTC)": window + state,
        "Obtained": counts and f"{counts} {unit}, at {utc(report.evidence_at)}",
    }
    yield f"Subject: {report.title(report.cause.rule)}: {report.subject}"
    yield ""
    if report.redacted:
        yield "Redacted: ids and names are stand-ins, which AWS cannot look up."
    yield from (f"{label}: {value}" for label, value in facts.items() if value)


def _reservation(reservation: Reservation) -> str:
    details = [
        reservation.state,
        "targeted" if reservation.targeted else "open",
        f"{reservation.instance_type} in {reservation.place.zone_label}",
        f"{reservation.free} of {reservation.total} slots free",
        f"owned by {reservation.owner}" if reservation.shared else "",
    ]
    return f"{reservation.id} ({', '.join(filter(None, details))})"


def _errors(report: Report) -> Iterator[str]:
    by_message: dict[str, list[LaunchAttempt]] = defaultdict(list)
    for launch in report.failed_launches:
        by_message[launch.text].append(launch)
    total = len(report.failed_launches)
    for message, launches in list(by_message.items())[:MESSAGES_SHOWN]:
        yield f"Error, on {len(launches)} of the latest {total} failed launches:"
        yield f"  {message}"
        yield from (f"Called by {caller}" for caller in sorted({x.caller for x in launches} - {""}))
        yield f"{_id_name(launches[0])}, newest first (UTC):"
        for launch in launches[:IDS_SHOWN]:
            yield f"  {launch.request_id or launch.ref}  {launch.at and wording.clock(launch.at)}"
    if (more := len(by_message) - MESSAGES_SHOWN) > 0:
        yield f"Older errors left out: {more}."
    for item in report.cause.evidence:
        if item.quoted and not any(item.text in message for message in by_message):
            yield f"Message, at {utc(item.at)}:" if item.at else "Message:"
            yield f"  {item.text}"


def _id_name(launch: LaunchAttempt) -> str:
    if launch.request_id:
        return "EC2 request ids"
    return "Activity ids" if launch.source is AttemptSource.SCALING_ACTIVITY else "Ids"


def _diagnosis(report: Report) -> Iterator[str]:
    yield f"Our diagnosis ({report.cause.confidence}): {report.cause.summary}"
    yield "Please confirm or correct it, and tell us how to get this capacity."
