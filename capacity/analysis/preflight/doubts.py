"""Why a played launch may not come true: data that was not read, and what AWS has yet to do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime

from capacity.analysis.failed_launches import STILL_RELEVANT
from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.analysis.quotas import quota_for
from capacity.analysis.reservation_matches import matches_of
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.what_if import schedule
from capacity.analysis.what_if.limits import addresses_per_node
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.resources import listing_of
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot
from capacity.wording import listed


def unread(snapshot: Snapshot, *kinds: ResourceType) -> Iterator[str]:
    if entry := lacking(snapshot, "", None, *kinds):
        yield f"{entry.reason[0].upper()}{entry.reason[1:]}."


def about_slots(snapshot: Snapshot, pool: Pool) -> Iterator[str]:
    """While there is any of these, nobody can say which nodes get a reserved slot."""
    if not pool.launches or not all(launch.settings_known for launch in pool.launches):
        yield f"The launch settings of {pool.name} were not read."
    if pool.buys_on_demand:
        listings = dict.fromkeys(listing_of(launch.instance_type) for launch in pool.launches)
        yield from unread(snapshot, *(listings or [ResourceType.RESERVATIONS]))
    for match in matches_of(snapshot, pool):
        reservation = match.reservation
        rows = [row.name.lower() for row in match.comparison.attributes if row.verdict == "unknown"]
        if match.blockers or not (reservation.free or reservation.upcoming):
            continue
        if rows:
            yield f"The {listed(rows)} of {pool.name} could not be compared with {reservation.id}."
        if not reservation.total:
            yield f"AWS does not give the size of {reservation.id} yet."


def about_promises(snapshot: Snapshot, reservation_ids: Iterable[str]) -> Iterator[str]:
    for reservation in map(snapshot.reservations.__getitem__, reservation_ids):
        if reservation.upcoming and reservation.state != "scheduled":
            yield f"{reservation.id} is {reservation.state}: AWS has not confirmed it yet."
        elif reservation.unlisted:
            yield f"AWS did not list {reservation.id} in the latest poll."


def about_the_present(snapshot: Snapshot, pool: Pool, at: datetime) -> Iterator[str]:
    """A pool that has been short for a while may be so for a reason that no rule sees."""
    if pool.gap and shortfall_of(snapshot, pool).short and at - snapshot.at <= STILL_RELEVANT:
        yield f"{pool.name} is short now, and no launch has shown that it can grow."


def about_launches(snapshot: Snapshot, pool: Pool) -> Iterator[str]:
    """What could stop any new node, reserved or not."""
    kinds = [ResourceType.INSTANCES, ResourceType.SUBNETS]
    if any(launch.image_id and not launch.architecture for launch in pool.launches):
        kinds.append(ResourceType.IMAGES)
    if any(launch.placement_group for launch in pool.launches):
        kinds.append(ResourceType.PLACEMENT_GROUPS)
    yield from unread(snapshot, *kinds)
    known = pool.places and all(place.subnet_id in snapshot.subnets for place in pool.places)
    if snapshot.has(ResourceType.SUBNETS) and not known:
        yield f"The subnets of {pool.name} are not known, so free addresses were not counted."
    if pool.max_size is None and node_pool_of(snapshot, pool) is None:
        yield f"The maximum size of {pool.name} is set in its launcher, and was not read."


def about_stock(snapshot: Snapshot, pool: Pool) -> Iterator[str]:
    """What could stop a node outside reservations."""
    if not snapshot.has(ResourceType.QUOTAS, ResourceType.OFFERINGS):
        yield from unread(snapshot, ResourceType.QUOTAS, ResourceType.OFFERINGS)
        return
    markets = {False} if pool.buys_on_demand else set()
    markets |= {True} if pool.on_demand_percent < 100 or not pool.buys_on_demand else set()
    for launch in pool.launches:
        quotas = [quota_for(launch.instance_type, spot) for spot in markets]
        if not all(quota and quota[0] in snapshot.quotas for quota in quotas):
            yield f"The vCPU quota for {launch.instance_type or 'its next node'} is not known."


def about_pods(snapshot: Snapshot, pool: Pool, nodes: int) -> Iterator[str]:
    """The VPC CNI fills a node's first interface with addresses at boot, unless told otherwise."""
    free = [s.free_addresses for p in pool.places if (s := snapshot.subnets.get(p.subnet_id or ""))]
    info = snapshot.type_info(pool.launch_of(None).instance_type)
    if pool.node and free and None not in free and info and info.addresses_per_interface:
        needed = nodes * (addresses_per_node(pool) + info.addresses_per_interface - 1)
        if needed > (left := sum(filter(None, free))):
            yield (
                f"With the VPC CNI's defaults the new nodes need {needed:,} IP addresses at boot, "
                f"and {left:,} are free. The CNI's settings were not read."
            )


def about_schedule(snapshot: Snapshot, pool: Pool, at: datetime) -> Iterator[str]:
    if at > snapshot.at and pool.group_name:
        yield from unread(snapshot, ResourceType.SCHEDULED_ACTIONS)
        if action := schedule.recurring_before(pool, snapshot.at, at):
            yield (
                f"The scheduled action {action.name} recurs ({action.recurrence}). Check which "
                "sizes it will have set by then."
            )
