"""Pieces of evidence that several rules share."""

from __future__ import annotations

from collections.abc import Sequence

from capacity.analysis.shortfall import Shortfall
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import Evidence
from capacity.core.pools import Pool
from capacity.core.resources import Instance, Reservation
from capacity.wording import amount, counted, listed, money


def counts(pool: Pool) -> Evidence:
    # With no count of its nodes, this sentence is all that shows the pool's size.
    shown = pool.obtained is not None or not pool.unfilled
    return Evidence(f"{pool.name} {_size(pool)}.", location=pool.location, background=shown)


def _size(pool: Pool) -> str:
    if pool.location and pool.requested is None:
        return "is declared"
    if pool.location and pool.requested is not None:
        return f"asks for {amount(pool.requested, pool.unit)}"
    if pool.unfilled and pool.obtained is None:
        return f"is failing to launch {counted(pool.unfilled, 'instance')}"
    if pool.requested is None:
        return f"runs {counted(len(pool.instances), 'instance')}"
    if pool.requested_is_lower_bound and pool.obtained is not None:
        return f"asks for at least {counted(pool.requested, 'instance')} and has {pool.obtained}"
    obtained = "an unknown number" if pool.obtained is None else pool.obtained
    return f"requests {amount(pool.requested, pool.unit)} and has {obtained} in service"


def setting(pool: Pool, name: str, text: str) -> Evidence:
    """A fact about how the pool launches, with the file and line or the template version."""
    template = next((launch.template for launch in pool.launches if launch.template), None)
    source = f"{template.id} version {template.version}" if template else ""
    return Evidence(text, ref=source, location=pool.locate(name))


def quotes(shortfall: Shortfall, chosen: Sequence[LaunchAttempt] | None = None) -> list[Evidence]:
    """Each error text once, with its newest time and id and its count; then who made the call."""
    failures = shortfall.latest if chosen is None else chosen
    newest = {failed.text: failed for failed in reversed(failures)}
    texts = [
        quote(failed, max(1, sum(other.text == text for other in shortfall.failures)))
        for text, failed in reversed(newest.items())
    ]
    return [*texts[:4], *filter(None, map(_caller, failures[:1]))]


def quote(failed: LaunchAttempt, count: int = 1) -> Evidence:
    from_aws = failed.error_type is not ErrorType.PARTIAL
    return Evidence(failed.text, quoted=from_aws, at=failed.at, ref=failed.ref, count=count)


def _caller(failed: LaunchAttempt) -> Evidence | None:
    if not failed.caller and not failed.request_id:
        return None
    who = f"was made by {failed.caller}" if failed.caller else ""
    which = f"has the request id {failed.request_id}" if failed.request_id else ""
    return Evidence(
        f"The latest failed call {listed(filter(None, (who, which)))}.", background=True
    )


def launch_records(pool: Pool) -> str:
    """What shows the pool's failed launches, in the plural."""
    names = {
        ResourceType.HYPERPOD_CLUSTERS: "status messages of its cluster",
        ResourceType.BATCH_ENVIRONMENTS: "status messages of its compute environment",
    }
    return names.get(pool.attempts_from, pool.attempts_from.noun)


def about(reservation: Reservation) -> Evidence:
    kind = reservation.noun[0].upper() + reservation.noun[1:]
    owner = f", shared by {reservation.owner}" if reservation.shared else ""
    slots = f"{reservation.free} of {counted(reservation.total, 'slot')} free"
    if reservation.state != "active" or reservation.location:
        slots = counted(reservation.total, "slot")
    return Evidence(
        f"{kind} {reservation.id} ({reservation.state}, "
        f"{'targeted' if reservation.targeted else 'open'}{owner}): {reservation.instance_type}, "
        f"{reservation.platform}, in {reservation.place.zone_label}, {slots}.",
        ref=reservation.id,
        location=reservation.location,
        background=True,
    )


def paying(instances: Sequence[Instance]) -> Evidence:
    types, zones = (
        listed(i.instance_type for i in instances),
        listed(i.place.zone for i in instances),
    )
    return Evidence(
        f"Billed On-Demand, outside any reservation: {counted(len(instances), 'instance')} of "
        f"{types} in {zones} ({listed((i.id for i in instances), 3)})."
    )


def waste(usd_per_hour: float | None, what: str) -> list[Evidence]:
    """What a cost pays for, where that is not idle slots."""
    if not usd_per_hour:
        return []
    return [Evidence(f"{money(usd_per_hour)} an hour {what}.", background=True)]


def gist(message: str) -> str:
    """The first sentence of AWS's message that is not Auto Scaling's boilerplate."""
    framing = ("Could not launch", "You must use a valid", "Launching EC2 instance failed")
    sentences = (s for s in message.split(". ") if not s.startswith(framing))
    return " ".join(next(sentences, message).split())[:160].rstrip(".") + "."
