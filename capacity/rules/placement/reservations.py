"""A placement group that stands between a pool and its reservation."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.analysis import matching
from capacity.analysis.costs import charged
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.matching import PHYSICAL
from capacity.analysis.reservation_matches import (
    LAUNCH_DATA,
    ReservationMatch,
    has_capacity_errors,
    matches_of,
    missing_instances,
    on_demand_instances,
)
from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import PlacementGroup
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes, reservation_fixes
from capacity.rules.evidence import about, counts, quotes, setting
from capacity.rules.not_checked import not_comparable, settings_unread, target_unread
from capacity.rules.pool_findings import cause_priority
from capacity.wording import counted, listed


def grouped_launches(pool: Pool) -> list[tuple[LaunchSpec, PlacementGroup]]:
    return [(x, x.placement_group) for x in pool.launches if x.placement_group]


def launches_into(pool: Pool, group: PlacementGroup) -> Evidence:
    why = "".join(f"; {note.rstrip('.')}" for note in (group.added_by, group.unless) if note)
    text = f"{pool.name} launches into the placement group {group.label}{why}."
    return setting(pool, "placement_group", text)


@pool_rule(
    "placement-group-blocks-reservation",
    priority=550,
    needs=(ResourceType.RESERVATIONS,),
    uses=LAUNCH_DATA,
    title="Placement group blocks the reservation",
    meaning="The pool launches into a placement group, but its reservation was not created in "
    "that group. eksctl and the Terraform EKS module add such a group for EFA without being "
    "asked. If the reservation is in another group, the pool cannot use it at all. If it is in no "
    "group, like every Capacity Block, it guarantees the pool nothing. That is an error while "
    "launches fail for capacity despite free slots, and otherwise a warning.",
    evidence="Both placement groups, the free slots, and the capacity failures in that zone.",
    fix="Launch without the placement group, or create the reservation inside it.",
)
def blocks_reservation(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not grouped_launches(pool):
        yield settings_unread(snapshot, blocks_reservation.id, pool) or RuledOut(
            blocks_reservation.id, pool.name, "The pool uses no placement group."
        )
        return
    found, seen = [], set()
    for match in matches_of(snapshot, pool):
        reservation, group = match.reservation, match.launch.placement_group
        if group is None or not match.serves or not reservation.current:
            continue
        verdict = match.verdict(matching.PLACEMENT)
        is_idle = reservation.free and not reservation.standby
        if verdict == "unknown":
            yield not_comparable(blocks_reservation.id, match)
        if (alike := (match.kind, bool(reservation.free), reservation.standby)) in seen:
            continue  # its finding would not outrank the earlier one
        seen.add(alike)
        if verdict == "risk" and not match.differs(*PHYSICAL):
            found.append(_not_held_inside(snapshot, match, group))
        elif verdict == "mismatch" and (match.named or is_idle):
            found.append(_cannot_match(snapshot, match, group))
    if found:
        yield max(found, key=lambda finding: (finding.severity is Severity.ERROR, finding.explains))
    elif added := _in_config(snapshot, pool):
        yield added
    else:
        reason = "None of the pool's reservations is outside its placement group."
        yield target_unread(snapshot, blocks_reservation.id, pool) or RuledOut(
            blocks_reservation.id, pool.name, reason
        )


def _severity(group: PlacementGroup, is_error: bool) -> Severity:
    if group.unless:  # the tool's version decides whether the group exists at all
        return Severity.INFO
    return Severity.ERROR if is_error else Severity.WARNING


def _not_held_inside(snapshot: Snapshot, match: ReservationMatch, group: PlacementGroup) -> Finding:
    """The launch matches, but the slots are held somewhere in the zone and not in the group."""
    pool, reservation = match.pool, match.reservation
    shortfall = shortfall_of(snapshot, pool)
    here = [
        failed
        for failed in shortfall.errors_of(*VAGUE)
        if failed.zone in (None, reservation.place.zone) or reservation.place.zone is None
    ]
    is_error = bool(
        has_capacity_errors(snapshot, pool)
        and here
        and reservation.free
        and match.agrees(matching.ZONE)
    )
    where = "may not be in" if reservation.shared else "is not in"
    summary = (
        f"{pool.name} launches into the placement group {group.label}. "
        f"Reservation {reservation.id} {where} that group, so "
    ) + (
        f"launches fail despite its {counted(reservation.free, 'idle slot')}."
        if is_error
        else "launches can fail while reserved slots are idle."
    )
    reason = (
        "A reservation that was created outside a placement group guarantees no capacity inside "
        "that group."
    )
    if reservation.shared:
        reason += " The placement group of a shared reservation is hidden: ask its owner."
    finding = Finding(
        rule=blocks_reservation.id,
        subject=pool.name,
        severity=_severity(group, is_error),
        confidence=Confidence.POSSIBLE if reservation.shared else Confidence.LIKELY,
        summary=summary,
        evidence=(
            counts(pool),
            launches_into(pool, group),
            about(reservation),
            Evidence(reason, background=not reservation.shared),
            *(quotes(shortfall, here) if is_error else ()),
        ),
        fix=_drop(snapshot, pool, match.launch, group),
        comparison=match.explained(snapshot),
        location=pool.locate("placement_group"),
        explains=CausePriority.CIRCUMSTANCE if is_error else CausePriority.NOTHING,
    )
    return charged(snapshot, finding, reservation, reservation.free if is_error else 0)


def _cannot_match(snapshot: Snapshot, match: ReservationMatch, group: PlacementGroup) -> Finding:
    pool, reservation = match.pool, match.reservation
    shortfall, theirs = shortfall_of(snapshot, pool), reservation.placement_group
    on_demand = len(match.in_zone(on_demand_instances(pool)))
    summary = (
        f"{pool.name} launches into the placement group {group.label}. Reservation "
        f"{reservation.id} is in another placement group "
        f"({theirs.label if theirs else 'name unknown'}), so the pool cannot use the reservation."
    )
    stops = match.launch.policy.required and match.named
    is_error = match.named or has_capacity_errors(snapshot, pool) or on_demand > 0
    finding = Finding(
        rule=blocks_reservation.id,
        subject=pool.name,
        severity=_severity(group, is_error),
        confidence=Confidence.CONFIRMED,
        summary=summary,
        evidence=(
            counts(pool),
            launches_into(pool, group),
            about(reservation),
            *quotes(shortfall),
        ),
        fix=_leave_group(snapshot, match, group),
        comparison=match.explained(snapshot),
        location=pool.locate("placement_group"),
        explains=cause_priority(snapshot, pool, stops=stops),
    )
    unreserved = on_demand + missing_instances(snapshot, pool, match.launch)
    return charged(snapshot, finding, reservation, unreserved)


def _in_config(snapshot: Snapshot, pool: Pool) -> Finding | None:
    """What a config file shows by itself, without the reservation having been read."""
    for launch, group in () if pool.live else grouped_launches(pool):
        outside = _is_new(group) and _wants_unread_reservation(snapshot, launch)
        if not launch.policy.opted_out and (outside or "capacity-block" in launch.markets):
            return _outside_new_group(snapshot, pool, launch, group)
    return None


def _is_new(group: PlacementGroup) -> bool:
    """The config creates it, so no existing reservation is in it. Such a group has no ARN yet."""
    return bool(group.added_by or (group.strategy and not group.arn and not group.id))


def _wants_unread_reservation(snapshot: Snapshot, launch: LaunchSpec) -> bool:
    policy = launch.policy
    if policy.reservation_ids:
        return any(i not in snapshot.reservations for i in policy.reservation_ids)
    return bool(policy.required or policy.group_arns)


def _outside_new_group(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, group: PlacementGroup
) -> Finding:
    block = "capacity-block" in launch.markets
    unlisted = [i for i in launch.policy.reservation_ids if i not in snapshot.reservations]
    sure = (group.added_by or block) and not group.unless
    target = listed(unlisted or launch.policy.group_arns) or "its reservation"
    return Finding(
        rule=blocks_reservation.id,
        subject=pool.name,
        severity=_severity(group, is_error=False),
        confidence=Confidence.LIKELY if sure else Confidence.POSSIBLE,
        summary=f"The pool {'may get' if group.unless else 'gets'} a placement group, and "
        f"{target} is not in that group. Launches can fail while reserved slots are idle.",
        evidence=(
            launches_into(pool, group),
            setting(pool, "reservation", f"The pool targets {target}."),
        ),
        fix=_drop(snapshot, pool, launch, group),
        location=pool.locate("placement_group"),
    )


def _leave_group(snapshot: Snapshot, match: ReservationMatch, group: PlacementGroup) -> Fix:
    if match.named or match.reservation.is_block:
        return _drop(snapshot, match.pool, match.launch, group)
    return reservation_fixes.join_placement_group(
        snapshot, match.pool, match.launch, match.reservation
    )


def _drop(snapshot: Snapshot, pool: Pool, launch: LaunchSpec, group: PlacementGroup) -> Fix:
    summary = (
        f"Launch without the placement group {group.label}. If the nodes need that group, "
        "create a new reservation in it: an existing one cannot be moved there."
    )
    return fixes.drop_placement_group(snapshot, pool, launch, summary)
