"""One alert when a source cannot be read, or is no longer polled, and one when it is back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from django.conf import settings

from capacity.core.coverage import Status
from capacity.wording import duration, short_utc
from dashboard.channels.message import Message
from dashboard.models import Channel, Outage, PollRun, Scope, Silence, Source, Thread
from dashboard.services.alerts import outbox, source_wording
from dashboard.services.alerts.routing import matches
from dashboard.services.alerts.source_wording import BUG, OTHER, STALE, Fault
from dashboard.services.alerts.wording import names
from dashboard.stored import from_json, to_json
from dashboard.stored.records import OutageNotice

POLICY = "nodegap iam-policy"

Faults = dict[int, list[Fault]]  # by source


def polled_scopes() -> list[Scope]:
    scopes = Scope.with_listings.filter(source__kind=Source.Kind.AWS, source__removed_at=None)
    return list(scopes.select_related("source").defer("not_checked_json", "pending").order_by("pk"))


def fault_of(scope: Scope, now: datetime) -> Fault | None:
    last = scope.polled_at or scope.created_at
    if now - last > Scope.longest_silence():
        detail = f"No poll has finished since {short_utc(last)}."
        return Fault(scope, STALE, f"not polled for {duration(now - last)}", detail)
    if last - now > Scope.longest_silence():
        detail = f"The last poll is dated {short_utc(last)}, which is later than the server's time."
        return Fault(scope, STALE, "the clock is wrong", detail)
    if scope.outcome in ("", PollRun.Outcome.WHOLE):
        return None
    readings = [x for kind, x in scope.coverage.items() if not kind.optional]
    if expired := next((x for x in readings if x.status is Status.EXPIRED), None):
        detail = "The AWS login has expired."
        return Fault(scope, Status.EXPIRED.value, "the login has expired", detail, expired.detail)
    actions = (x.action or "access" for x in readings if x.status is Status.DENIED)
    if denied := list(dict.fromkeys(actions)):
        brief, listed = f"{names(denied[0], len(denied))} denied", ", ".join(denied)
        return Fault(scope, Status.DENIED.value, brief, f"AWS denied {listed}.", POLICY)
    if any(x.status is Status.FAILED and not x.action for x in readings):  # no call failed
        return Fault(scope, BUG, "nodegap could not process the poll", scope.problem)
    return Fault(scope, OTHER, "calls to AWS fail", scope.problem)


def queue_news(channels: Sequence[Channel], scopes: Sequence[Scope], now: datetime) -> None:
    faults: Faults = defaultdict(list)
    for fault in filter(None, (fault_of(scope, now) for scope in scopes)):
        faults[fault.scope.source_id].append(fault)
    _end_unwatched(channels, scopes, now)
    outages = _track(faults, now)
    lost, back = _lasting(outages, faults, now), _over(outages, now)
    silences = Silence.objects.filter(expires_at__gt=now, incident=None, pools="", tag="")
    called = {x: [name for f in faults[x.source_id] for name in f.scope.source_names] for x in lost}
    loud = [x for x in lost if not any(matches(s.sources, *called[x]) for s in silences)]
    for channel in channels:
        _tell_unreadable(
            channel, [x for x in loud if matches(channel.sources, *called[x])], faults, now
        )
        _tell_readable(channel, back, now)
    for outage in back:
        outage.delete()


def _end_unwatched(channels: Sequence[Channel], scopes: Sequence[Scope], now: datetime) -> None:
    """Otherwise a channel's last word on a source that has gone would be that it is unreadable."""
    gone = Outage.objects.exclude(source__in={scope.source_id for scope in scopes})
    if outages := list(gone.select_related("source").order_by("source__name")):
        for channel in channels:
            for thread, batch in _by_thread(channel, outages):
                _queue(
                    channel, "source-unwatched", source_wording.unwatched(batch), batch, thread, now
                )
        gone.delete()


def _track(faults: Faults, now: datetime) -> list[Outage]:
    for source in faults.keys() - set(Outage.objects.values_list("source", flat=True)):
        failing = [fault.scope for fault in faults[source]]
        since = min(x.failing_since or x.polled_at or x.created_at for x in failing)
        Outage.objects.create(source_id=source, since=since, noticed_at=now)
    outages = list(Outage.objects.select_related("source").order_by("source__name"))
    for outage in outages:
        clear_since = None if outage.source_id in faults else outage.clear_since or now
        if clear_since != outage.clear_since:
            outage.clear_since = clear_since
            outage.save()
    return outages


def _lasting(outages: Sequence[Outage], faults: Faults, now: datetime) -> list[Outage]:
    """Outages past the pending time, and newer outages with the same kind of fault."""
    failing = [x for x in outages if x.clear_since is None]
    ripe = [x for x in failing if (now - x.noticed_at).total_seconds() >= settings.PENDING_SECONDS]
    kinds = {kind for x in ripe if not x.told for kind in _kinds(faults, x)} - {OTHER}
    return [x for x in failing if x in ripe or kinds & _kinds(faults, x)]


def _over(outages: Sequence[Outage], now: datetime) -> list[Outage]:
    """Outages past the recovery time, and cleared outages that were announced with them."""
    clear = {x: (now - x.clear_since).total_seconds() for x in outages if x.clear_since}
    ripe = [x for x, seconds in clear.items() if seconds >= settings.RECOVERY_SECONDS]
    notices = [notice for x in ripe for notice in _notices(x).values()]
    return [x for x in clear if not x.told or any(n in notices for n in _notices(x).values())]


def _notices(outage: Outage) -> dict[str, OutageNotice]:
    return {channel: from_json(OutageNotice, told) for channel, told in outage.told.items()}


def _kinds(faults: Faults, outage: Outage) -> set[str]:
    return {fault.kind for fault in faults[outage.source_id]}


def _tell_unreadable(
    channel: Channel, outages: Sequence[Outage], faults: Faults, now: datetime
) -> None:
    """Alert again for each new kind of fault, so that a denial cannot hide an expired login."""
    batches: dict[int | None, list[Outage]] = defaultdict(list)
    for outage in outages:
        told, source = _notices(outage).get(str(channel.pk)), outage.source
        if told and (channel.traits.pages or not _kinds(faults, outage) - {OTHER, *told.kinds}):
            continue
        if told or channel.traits.groups:
            batches[told.thread if told else None].append(outage)
        else:
            own = outbox.own_thread(channel, f"source-{source.pk}", (source.name,), now)
            batches[own.pk].append(outage)
    for thread_id, batch in batches.items():
        thread = channel.threads.filter(pk=thread_id or 0).first()
        thread = thread or outbox.start_thread(channel, "source unreadable", now)
        found = [fault for outage in batch for fault in faults[outage.source_id]]
        _queue(channel, "source-unreadable", source_wording.unreadable(found), batch, thread, now)
        for outage in batch:
            told = _notices(outage).get(str(channel.pk))
            kinds = _kinds(faults, outage).union(told.kinds if told else ())
            outage.told[str(channel.pk)] = to_json(OutageNotice(thread.pk, sorted(kinds)))
            outage.save()


def _queue(
    channel: Channel,
    kind: str,
    message: Message,
    about: Sequence[Outage],
    thread: Thread | None,
    now: datetime,
) -> None:
    outbox.queue_message(channel, kind, message, now, thread, sources=[x.source_id for x in about])


def tell_again(channel: Channel, sources: Collection[int] | None = None) -> None:
    """Makes the next tick tell the channel of outages that go on, as if they were new."""
    for outage in Outage.objects.filter(clear_since=None):
        if (sources is None or outage.source_id in sources) and str(channel.pk) in outage.told:
            del outage.told[str(channel.pk)]
            outage.save(update_fields=["told"])


def _tell_readable(channel: Channel, outages: Sequence[Outage], now: datetime) -> None:
    for thread, batch in _by_thread(channel, outages):
        _queue(channel, "source-readable", source_wording.readable(batch, now), batch, thread, now)


def _by_thread(
    channel: Channel, outages: Sequence[Outage]
) -> list[tuple[Thread | None, list[Outage]]]:
    """Only the outages that the channel was told of."""
    batches: dict[int, list[Outage]] = defaultdict(list)
    for outage in outages:
        if told := _notices(outage).get(str(channel.pk)):
            batches[told.thread].append(outage)
    return [(channel.threads.filter(pk=pk).first(), batch) for pk, batch in batches.items()]
