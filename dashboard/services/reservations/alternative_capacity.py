"""Where a short pool might get nodes: idle reserved slots, and launches that lately succeeded."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity.analysis import matching
from capacity.core import catalogue, pools
from capacity.core.snapshot import Snapshot
from capacity.wording import counted, unit_price, utc
from dashboard.models import Pool, RecentLaunch, Reservation, Scope, Source
from dashboard.services.sources import freshness

LATELY = timedelta(hours=24)
SHOWN = 5
QUOTA_RULE = "quota-exceeded"
MOST_TIMES_LARGER = 2


@dataclass(frozen=True)
class IdleSlots:
    reservation: Reservation
    steps: list[str]  # what it takes to use them
    standby: bool


@dataclass(frozen=True)
class Success:
    instance_type: str
    zone: str  # by its id, and by its name in the short pool's account where that is known
    source: str
    at: datetime
    price: str


@dataclass(frozen=True)
class Alternatives:
    slots: list[IdleSlots]
    launches: list[Success]
    complete: bool  # False: some account in the region could not be searched
    at_quota: bool = False  # then no other zone, and no type of the same family, can help
    more_slots: int = 0  # reservations left out
    more_launches: int = 0


def record_poll(scope: Scope, snapshot: Snapshot) -> None:
    """A launch into a reservation says nothing of what AWS has to spare, so it is left out."""
    latest: dict[tuple[str, str, bool], RecentLaunch] = {}
    for instance in snapshot.instances.values():
        at, place = instance.launched_at, instance.place
        if not (at and place.zone_id and snapshot.at - at < LATELY):
            continue
        if instance.state == "running" and not instance.reservation_id:
            name, spot = instance.instance_type, instance.market == "spot"
            key = (name, place.zone_id, spot)
            if key not in latest or at > latest[key].at:
                where = {"zone_id": place.zone_id, "zone": place.zone or ""}
                rate = snapshot.type_rate(name, instance.platform)
                price = rate.usd_per_hour if rate else None
                latest[key] = RecentLaunch(
                    scope=scope, instance_type=name, spot=spot, at=at, usd_per_hour=price, **where
                )
    if not latest:
        return
    known = {(x.instance_type, x.zone_id, x.spot): x.at for x in scope.launches.all()}
    RecentLaunch.objects.bulk_create(
        [row for key, row in latest.items() if key not in known or row.at > known[key]],
        update_conflicts=True,
        unique_fields=["scope", "instance_type", "zone_id", "spot"],
        update_fields=["at", "usd_per_hour"],
    )


def for_pool(pool: Pool, now: datetime) -> Alternatives | None:
    """None unless the pool is short."""
    if not pool.nodes_missing or pool.gone_at:
        return None
    near = [
        scope
        for scope in freshness.everywhere(now).scopes
        if scope.region == pool.scope.region
        and (scope.source.kind != Source.Kind.IMPORT or scope.pk == pool.scope_id)
    ]
    seen = freshness.Freshness(near, now)
    fresh = [scope for scope in near if scope.pk not in seen.stale_ids]
    at_quota = pool.rule == QUOTA_RULE
    launches = [] if at_quota else _successes(pool, near, now)
    slots = _idle_slots(pool, fresh)
    left_out = len(slots[SHOWN:]), len(launches[SHOWN:])
    return Alternatives(slots[:SHOWN], launches[:SHOWN], seen.complete, at_quota, *left_out)


def lines(pool: Pool | None, now: datetime) -> list[str]:
    """The same in plain sentences, for alerts and reports. Empty when there is nothing to offer."""
    alternatives = for_pool(pool, now) if pool else None
    if alternatives is None:
        return []
    slots, launches = alternatives.more_slots, alternatives.more_launches
    return [
        *map(_slots_line, alternatives.slots),
        *([f"And {counted(slots, 'more reservation')} with idle slots."] if slots else []),
        *map(_launch_line, alternatives.launches),
        *([f"And {launches} more of other types or in other zones."] if launches else []),
    ]


def _slots_line(idle: IdleSlots) -> str:
    row, kept = idle.reservation, ", kept as standby" if idle.standby else ""
    slots = counted(row.free, f"idle {row.instance_type} slot")
    what = f"{row.aws_id} ({row.scope.source.name}{kept}) has {slots}"
    return " ".join([f"{what} in {row.zone_id}.", *idle.steps])


def _launch_line(launch: Success) -> str:
    what = f"{launch.instance_type} ({launch.price})"
    return f"{launch.source} launched {what} in {launch.zone} at {utc(launch.at)}."


def _idle_slots(pool: Pool, scopes: list[Scope]) -> list[IdleSlots]:
    """Skips reservations that already serve the pool, since they are no alternative."""
    rows = Reservation.objects.filter(
        scope__in=scopes,
        gone_at=None,
        state="active",
        free__gt=0,
        instance_type__in=pool.core.instance_types,
        zone_id__in=[place.zone_id for place in pool.core.places if place.zone_id],
    ).exclude(aws_id__in=pool.reservation_ids)
    views: dict[str, list[Reservation]] = {}
    for row in rows.select_related("scope__source").order_by("shared", "-free", "pk"):
        views.setdefault(row.aws_id, []).append(row)
    found = [idle for same in views.values() if (idle := _usable(pool, same))]
    return sorted(found, key=lambda idle: (idle.standby, -idle.reservation.free))


def _usable(pool: Pool, views: list[Reservation]) -> IdleSlots | None:
    row = views[0]
    comparison = matching.explain(pool.core, row.core)
    visible = any(view.scope_id == pool.scope_id for view in views)
    if any(comparison.row(name).verdict == "mismatch" for name in matching.PHYSICAL):
        return None
    if not visible and row.core.tenancy == "dedicated":  # AWS cannot share these
        return None
    steps = [attribute.change for attribute in comparison.attributes if attribute.change]
    if not visible:
        account = pool.scope.source.account_id or pool.scope.source.name
        steps.insert(0, f"Have its owner share it with {account} through AWS RAM.")
    return IdleSlots(row, steps, any(view.standby or view.core.standby for view in views))


def _successes(pool: Pool, scopes: list[Scope], now: datetime) -> list[Success]:
    """Leaves out what the pool already tries, since its own later failures are better evidence."""
    core = pool.core
    rows = RecentLaunch.objects.filter(scope__in=scopes, spot=not core.buys_on_demand)
    sources = {scope.pk: scope.source.name for scope in scopes}
    names = dict(RecentLaunch.objects.filter(scope=pool.scope_id).values_list("zone_id", "zone"))
    names |= {place.zone_id: place.zone or "" for place in core.places if place.zone_id}
    tried = {(name, place.zone_id) for name in core.instance_types for place in core.places}
    found: dict[tuple[str, str], Success] = {}
    for row in rows.filter(at__gt=now - LATELY).order_by("-at"):
        key = (row.instance_type, row.zone_id)
        if key not in tried and _could_serve(core, row.instance_type):
            zone = f"{name} ({row.zone_id})" if (name := names.get(row.zone_id)) else row.zone_id
            source = sources[row.scope_id]
            found.setdefault(key, Success(row.instance_type, zone, source, row.at, _price(row)))
    return sorted(found.values(), key=lambda x: x.instance_type not in core.instance_types)


def _price(row: RecentLaunch) -> str:
    if row.usd_per_hour is None:
        return "price not known"
    return f"{unit_price(row.usd_per_hour, min_places=2)} an hour On-Demand"


def _could_serve(pool: pools.Pool, name: str) -> bool:
    """One of its own types, or one of the same kind that is at most twice as large."""
    if name in pool.instance_types:
        return True
    theirs = catalogue.instance_type(name)
    return theirs is not None and any(
        bool({*ours.architectures} & {*theirs.architectures})
        and (ours.gpu_maker, bool(ours.neuron_devices))
        == (theirs.gpu_maker, bool(theirs.neuron_devices))
        and ours.gpus <= theirs.gpus <= MOST_TIMES_LARGER * ours.gpus
        and (theirs.vcpus or 0) <= MOST_TIMES_LARGER * (ours.vcpus or 0)
        # G and P types differ severalfold in price, whatever their size.
        and (name[0] == ours.name[0] if ours.gpus else (ours.vcpus or 0) <= (theirs.vcpus or 0))
        for ours in filter(None, map(catalogue.instance_type, pool.instance_types))
    )
