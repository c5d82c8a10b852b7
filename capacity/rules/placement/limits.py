"""What a placement group cannot hold, reservations aside."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.analysis import matching
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
)
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.analysis.what_if.limits import SPREAD_PER_ZONE
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Finding,
    NotChecked,
    RuledOut,
    RuleResult,
)
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import PlacementGroup
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.not_checked import settings_unread
from capacity.rules.placement.reservations import grouped_launches, launches_into
from capacity.rules.pool_findings import cause_priority, pool_finding
from capacity.wording import listed


@pool_rule(
    "placement-group-spans-zones",
    priority=540,
    uses=LAUNCH_DATA,
    title="Cluster placement group over several zones",
    meaning="A cluster placement group is confined to one Availability Zone, but the pool has "
    "subnets in several.",
    evidence="The group and the pool's zones.",
    fix="Keep only the subnets of the group's zone.",
)
def spans_zones(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    rule, zones = spans_zones.id, _zones(pool)
    groups = [group for _, group in grouped_launches(pool)]
    cluster = next((group for group in groups if group.strategy == "cluster"), None)
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.GROUP_IN_OTHER_ZONE)
    if errors or (cluster and len(zones) > 1):
        yield _in_one_zone(snapshot, pool, cluster or next(iter(groups), PlacementGroup()))
    elif len(zones) > 1 and any(group.strategy is None for group in groups):
        yield _no_strategy(snapshot, rule, pool)
    elif cluster and len(pool.places) > 1 and not zones:
        unknown = NotChecked(
            rule, "the Availability Zones of the pool's subnets are not known", pool.name
        )
        yield lacking(snapshot, rule, pool.name, ResourceType.SUBNETS) or unknown
    else:
        reason = "The pool has no cluster placement group that spans Availability Zones."
        yield settings_unread(snapshot, rule, pool) or RuledOut(rule, pool.name, reason)


def _zones(pool: Pool) -> list[str]:
    return list(dict.fromkeys(filter(None, (place.zone or place.zone_id for place in pool.places))))


def _in_one_zone(snapshot: Snapshot, pool: Pool, group: PlacementGroup) -> Finding:
    zones = _zones(pool)
    keep, has = [], "none in that zone"
    if len(zones) > 1:
        zone = next((i.place.zone for i in pool.instances if i.alive), None) or zones[0]
        keep = [place.subnet_id for place in pool.places if place.zone == zone and place.subnet_id]
        has = f"subnets in {listed(zones)}"
    return pool_finding(
        snapshot,
        pool,
        spans_zones.id,
        f"The cluster placement group {group.label} is confined to one Availability Zone, but the "
        f"pool has {has}.",
        [launches_into(pool, group)],
        fixes.set_subnets(
            snapshot, pool, keep, "Keep only subnets in the placement group's Availability Zone."
        ),
        errors=shortfall_of(snapshot, pool).errors_of(ErrorType.GROUP_IN_OTHER_ZONE),
        explains=cause_priority(snapshot, pool),
        breaks_config=True,
        setting="places",
        info_only=bool(group.unless),
    )


def _no_strategy(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked:
    return lacking(snapshot, rule, pool.name, ResourceType.PLACEMENT_GROUPS) or NotChecked(
        rule, "the strategy of the pool's placement group is not known", pool.name
    )


@pool_rule(
    "placement-group-limit",
    priority=530,
    uses=LAUNCH_DATA,
    title="Placement group limit",
    meaning="A spread group holds seven instances in each Availability Zone, or a listed type "
    "does not support the group's strategy.",
    evidence="The room that is left, or the type's supported strategies.",
    fix="Launch without the group, or use a partition placement group.",
)
def group_limit(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.GROUP_LIMIT)
    grouped = grouped_launches(pool)
    if not grouped and not errors:
        yield settings_unread(snapshot, group_limit.id, pool) or RuledOut(
            group_limit.id, pool.name, "The pool uses no placement group."
        )
        return
    launch, group = grouped[0] if grouped else (LaunchSpec(None), PlacementGroup())
    refused = [x.instance_type for x, its_group in grouped if _refuses(snapshot, x, its_group)]
    room = _spread_room(snapshot, pool, group)
    wanted = (pool.requested or 0) + (0 if pool.gap else missing_units(snapshot, pool))
    if room is not None and wanted > room:
        stops = not pool.live or (pool.obtained or 0) >= room
        summary = (
            f"The spread placement group {group.label} holds {SPREAD_PER_ZONE} instances in each "
            f"Availability Zone, which leaves room for {room} of the {wanted} requested."
        )
    elif refused:
        stops = len(refused) == len(pool.launches)
        summary = (
            f"{listed(refused)} cannot join the {group.strategy} placement group {group.label}."
        )
    elif errors:
        stops, summary = True, f"The placement group {group.label} refuses further instances."
    else:
        reason = "The pool's instance types and size suit its placement group."
        yield (
            RuledOut(group_limit.id, pool.name, reason)
            if group.strategy
            else _no_strategy(snapshot, group_limit.id, pool)
        )
        return
    advice = (
        "Launch without the placement group, or use a partition placement group, which has no such "
        "limit."
    )
    yield pool_finding(
        snapshot,
        pool,
        group_limit.id,
        summary,
        [launches_into(pool, group)],
        fixes.drop_placement_group(snapshot, pool, launch, advice),
        errors=errors,
        explains=CausePriority.CONTRADICTION if stops else CausePriority.NOTHING,
        breaks_config=stops,
        setting="placement_group",
        info_only=bool(group.unless),
    )


def _refuses(snapshot: Snapshot, launch: LaunchSpec, group: PlacementGroup) -> bool:
    info = snapshot.type_info(launch.instance_type)
    if info is None or info.placement_strategies is None:
        return False
    return group.strategy in {"cluster", "partition", "spread"} - {*info.placement_strategies}


def _spread_room(snapshot: Snapshot, pool: Pool, group: PlacementGroup) -> int | None:
    """How many instances the pool can have in a spread group, after others' members."""
    zones = {place.zone for place in pool.places}
    if group.strategy != "spread" or not zones or None in zones or pool.unit != "instances":
        return None
    own = {instance.id for instance in pool.instances}
    others = sum(
        instance.alive and instance.place.zone in zones and instance.id not in own
        for instance in snapshot.instances.values()
        if pool.live
        and instance.placement_group
        and matching.same_group(instance.placement_group, group)
    )
    return max(0, SPREAD_PER_ZONE * len(zones) - others)
