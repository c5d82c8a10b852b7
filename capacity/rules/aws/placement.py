"""Placement groups that stand between a pool and its nodes."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core import matching
from capacity.core.costs import charged
from capacity.core.coverage import Data
from capacity.core.failures import VAGUE, Kind
from capacity.core.findings import (
    Answer,
    Confidence,
    Evidence,
    Explains,
    Finding,
    Fix,
    NotChecked,
    RuledOut,
    Severity,
)
from capacity.core.pools import Launch, Pool
from capacity.core.resources import PlacementGroup
from capacity.core.rule import Rule, lacking
from capacity.core.shortfall import shortfall_of
from capacity.core.snapshot import Snapshot
from capacity.core.wording import counted, listed
from capacity.rules.aws import fixes
from capacity.rules.aws.evidence import about, counts, quotes, setting
from capacity.rules.aws.pairs import (
    LAUNCH_DATA,
    PHYSICAL,
    Pair,
    missing_instances,
    pairs_of,
    payers,
    starved,
    undecided,
    unseen,
    unseen_target,
)
from capacity.rules.aws.verdicts import fault

BLOCKS = "placement-group-blocks-reservation"
SPANS = "placement-group-spans-zones"
LIMIT = "placement-group-limit"
SPREAD_PER_ZONE = 7


def _grouped(pool: Pool) -> list[tuple[Launch, PlacementGroup]]:
    return [(x, x.placement_group) for x in pool.launches if x.placement_group]


def _launches_into(pool: Pool, group: PlacementGroup) -> Evidence:
    why = "".join(f"; {note.rstrip('.')}" for note in (group.added_by, group.unless) if note)
    text = f"{pool.name} launches into the placement group {group.label}{why}."
    return setting(pool, "placement_group", text)


def blocks_reservation(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    if not _grouped(pool):
        yield unseen(snapshot, BLOCKS, pool) or RuledOut(
            BLOCKS, pool.name, "It uses no placement group."
        )
        return
    found = []
    for pair in pairs_of(snapshot, pool):
        reservation, group = pair.reservation, pair.launch.placement_group
        if (
            group is None
            or not pair.serves
            or not (reservation.state == "active" or reservation.upcoming)
        ):
            continue
        verdict = pair.comparison.row(matching.PLACEMENT).verdict
        if verdict == "unknown":
            yield undecided(BLOCKS, pair)
        elif verdict == "risk" and not pair.differs(*PHYSICAL):
            found.append(_not_held_inside(snapshot, pair, group))
        elif verdict == "mismatch" and (pair.named or reservation.free):
            found.append(_cannot_match(snapshot, pair, group))
    if found:
        yield max(found, key=lambda finding: (finding.severity is Severity.ERROR, finding.explains))
    elif added := _added_unasked(snapshot, pool):
        yield added
    else:
        reason = "No reservation that serves it lies outside its placement group."
        yield unseen_target(snapshot, BLOCKS, pool) or RuledOut(BLOCKS, pool.name, reason)


def _not_held_inside(snapshot: Snapshot, pair: Pair, group: PlacementGroup) -> Finding:
    """The launch matches, but the slots are held somewhere in the zone and not in the group."""
    pool, reservation = pair.pool, pair.reservation
    shortfall = shortfall_of(snapshot, pool)
    here = [
        failed
        for failed in shortfall.said(*VAGUE)
        if failed.zone in (None, reservation.place.zone) or reservation.place.zone is None
    ]
    bites = bool(
        starved(snapshot, pool) and here and reservation.free and pair.agrees(matching.ZONE)
    )
    where = "may not be in" if reservation.shared else "is not in"
    summary = f"Reservation {reservation.id} {where} the placement group {group.label}, so " + (
        f"launches fail beside {counted(reservation.free, 'idle reserved slot')}."
        if bites
        else "launches can fail while reserved slots stand idle."
    )
    reason = "A reservation made outside a placement group holds no capacity inside it."
    if reservation.shared:
        reason += " The placement group of a shared reservation is hidden: ask its owner."
    finding = Finding(
        rule=BLOCKS,
        subject=pool.name,
        severity=Severity.INFO if group.unless else Severity.ERROR if bites else Severity.WARNING,
        confidence=Confidence.POSSIBLE if reservation.shared else Confidence.LIKELY,
        summary=summary,
        evidence=(
            counts(pool),
            _launches_into(pool, group),
            about(reservation),
            Evidence(reason),
            *(quotes(shortfall, here) if bites else ()),
        ),
        fix=_drop(snapshot, pool, pair.launch, group, reservation.id),
        comparison=pair.explained(snapshot),
        location=pool.locate("placement_group"),
        explains=Explains.CIRCUMSTANCE if bites else Explains.NOTHING,
    )
    return charged(snapshot, finding, reservation, reservation.free if bites else 0)


def _cannot_match(snapshot: Snapshot, pair: Pair, group: PlacementGroup) -> Finding:
    pool, reservation = pair.pool, pair.reservation
    shortfall, theirs = shortfall_of(snapshot, pool), reservation.placement_group
    paying = len(pair.in_zone(payers(pool)))
    summary = f"It launches into the placement group {group.label}, " + (
        f"and reservation {reservation.id} is in {theirs.label}, so the two cannot match."
        if theirs and not reservation.is_block
        else f"which the Capacity Block {reservation.id} does not allow."
    )
    stops = pair.launch.policy.required and pair.named
    bites = pair.named or starved(snapshot, pool) or (paying and not reservation.standby)
    explains = Explains.CIRCUMSTANCE if starved(snapshot, pool) else Explains.NOTHING
    finding = Finding(
        rule=BLOCKS,
        subject=pool.name,
        severity=Severity.INFO if group.unless else Severity.ERROR if bites else Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=summary,
        evidence=(
            counts(pool),
            _launches_into(pool, group),
            about(reservation),
            *quotes(shortfall),
        ),
        fix=_drop(snapshot, pool, pair.launch, group, reservation.id),
        comparison=pair.explained(snapshot),
        location=pool.locate("placement_group"),
        explains=Explains.CONTRADICTION if stops else explains,
    )
    kept_out = paying + missing_instances(snapshot, pool, pair.launch)
    return charged(snapshot, finding, reservation, kept_out)


def _added_unasked(snapshot: Snapshot, pool: Pool) -> Finding | None:
    """A tool's own placement group is new, so a reservation that we cannot see is not in it."""
    for launch, group in _grouped(pool):
        policy, block = launch.policy, "capacity-block" in launch.markets
        unlisted = [i for i in policy.reservation_ids if i not in snapshot.reservations]
        unseen_slots = unlisted or (
            not policy.reservation_ids and (policy.required or policy.group_arns)
        )
        if pool.live or policy.opted_out or not ((group.added_by and unseen_slots) or block):
            continue
        target = listed(unlisted or policy.group_arns) or "its reservation"
        outcome = "which a Capacity Block does not allow" if block else f"and {target} is not in it"
        return Finding(
            rule=BLOCKS,
            subject=pool.name,
            severity=Severity.INFO
            if group.unless
            else Severity.ERROR
            if block
            else Severity.WARNING,
            confidence=Confidence.POSSIBLE if group.unless else Confidence.LIKELY,
            summary=f"It {'may get' if group.unless else 'gets'} a placement group, {outcome}: "
            "launches can fail while reserved slots stand idle.",
            evidence=(
                _launches_into(pool, group),
                setting(pool, "reservation", f"It targets {target}."),
            ),
            fix=_drop(snapshot, pool, launch, group, next(iter(unlisted), "cr-ID")),
            location=pool.locate("placement_group"),
        )
    return None


def _drop(
    snapshot: Snapshot, pool: Pool, launch: Launch, group: PlacementGroup, reservation_id: str
) -> Fix:
    summary = (
        f"Launch without the placement group {group.label}. If the nodes need one, "
        "use a reservation that was created inside it: an existing one cannot be moved in."
    )
    return fixes.drop_placement_group(snapshot, pool, launch, summary, reservation_id)


def spans_zones(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    said = shortfall_of(snapshot, pool).said(Kind.GROUP_IN_OTHER_ZONE)
    zones = list(dict.fromkeys(p.zone or p.zone_id for p in pool.places if p.zone or p.zone_id))
    groups = [group for _, group in _grouped(pool)]
    cluster = next((group for group in groups if group.strategy == "cluster"), None)
    if not said and not (cluster and len(zones) > 1):
        if len(zones) > 1 and any(group.strategy is None for group in groups):
            yield _no_strategy(snapshot, SPANS, pool)
        elif cluster and len(pool.places) > 1 and not zones:
            yield lacking(snapshot, SPANS, pool.name, Data.SUBNETS) or NotChecked(
                SPANS, "the zones of its subnets are not known", pool.name
            )
        else:
            reason = "It has no cluster placement group over several zones."
            yield unseen(snapshot, SPANS, pool) or RuledOut(SPANS, pool.name, reason)
        return
    group = cluster or next(iter(groups), PlacementGroup())
    held = next((i.place.zone for i in pool.instances if i.alive), None) or next(iter(zones), None)
    keep = [place.subnet_id for place in pool.places if place.zone == held and place.subnet_id]
    several = f"subnets in {listed(zones)}" if len(zones) > 1 else "none in that zone"
    yield fault(
        snapshot,
        pool,
        SPANS,
        f"The cluster placement group {group.label} lives in one zone, and the pool has {several}.",
        [_launches_into(pool, group)],
        fixes.set_subnets(
            snapshot,
            pool,
            keep * (len(zones) > 1),
            "Keep only subnets in the placement group's zone.",
        ),
        said=said,
        explains=Explains.CIRCUMSTANCE if starved(snapshot, pool) else Explains.NOTHING,
        breaks_config=True,
        setting="places",
        only_a_note=bool(group.unless),
    )


def _no_strategy(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked:
    return lacking(snapshot, rule, pool.name, Data.PLACEMENT_GROUPS) or NotChecked(
        rule, "the strategy of its placement group is not known", pool.name
    )


def limit(snapshot: Snapshot, pool: Pool) -> Iterator[Answer]:
    said = shortfall_of(snapshot, pool).said(Kind.GROUP_LIMIT)
    grouped = _grouped(pool)
    if not grouped and not said:
        yield unseen(snapshot, LIMIT, pool) or RuledOut(
            LIMIT, pool.name, "It uses no placement group."
        )
        return
    launch, group = grouped[0] if grouped else (Launch(None), PlacementGroup())
    refused = [x.instance_type for x, its_group in grouped if _refuses(snapshot, x, its_group)]
    room = _spread_room(snapshot, pool, group)
    if room is not None and pool.requested is not None and pool.requested > room:
        total, summary = (
            True,
            (
                f"The spread placement group {group.label} holds {SPREAD_PER_ZONE} instances "
                "in each "
                f"zone, which leaves room for {room} of the {pool.requested} requested."
            ),
        )
    elif refused:
        total = len(refused) == len(pool.launches)
        summary = (
            f"{listed(refused)} cannot join the {group.strategy} placement group {group.label}."
        )
    elif said:
        total, summary = True, f"The placement group {group.label} refuses further instances."
    else:
        reason = "Its types and its size suit its placement group."
        yield (
            RuledOut(LIMIT, pool.name, reason)
            if group.strategy
            else _no_strategy(snapshot, LIMIT, pool)
        )
        return
    advice = (
        "Launch without the placement group, or use a partition group, which has no such limit."
    )
    yield fault(
        snapshot,
        pool,
        LIMIT,
        summary,
        [_launches_into(pool, group)],
        fixes.drop_placement_group(snapshot, pool, launch, advice),
        said=said,
        explains=Explains.CONTRADICTION if total else Explains.NOTHING,
        breaks_config=total,
        setting="placement_group",
        only_a_note=bool(group.unless),
    )


def _refuses(snapshot: Snapshot, launch: Launch, group: PlacementGroup) -> bool:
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


RULES = (
    Rule(
        BLOCKS,
        title="Placement group blocks the reservation",
        meaning="The pool launches into a placement group, and the reservation that serves it "
        "is in "
        "none or in another. In none, this is an error while launches fail for capacity beside "
        "free "
        "slots, and otherwise a warning. In another, or with a Capacity Block, it cannot work. "
        "eksctl and the Terraform EKS module add such a group for EFA without being asked.",
        evidence="Both placement groups, the free slots, and the capacity failures in that zone.",
        fix="Launch without the placement group, or reserve inside it.",
        check_pool=blocks_reservation,
        needs=(Data.RESERVATIONS,),
        uses=LAUNCH_DATA,
    ),
    Rule(
        SPANS,
        title="Cluster placement group over several zones",
        meaning="A cluster placement group lives in one zone, and the pool has subnets in several.",
        evidence="The group and the pool's zones.",
        fix="Keep only the subnets of the group's zone.",
        check_pool=spans_zones,
        uses=LAUNCH_DATA,
    ),
    Rule(
        LIMIT,
        title="Placement group limit",
        meaning="A spread group holds seven instances in each zone, or a listed type does not "
        "support the group's strategy.",
        evidence="The room that is left, or the type's supported strategies.",
        fix="Launch without the group, or use a partition group.",
        check_pool=limit,
        uses=LAUNCH_DATA,
    ),
)
