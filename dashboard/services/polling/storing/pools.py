"""Keeps a scope's pool rows, and their step series, in step with a diagnosis."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q

from capacity import launchers
from capacity.analysis.reservation_matches import ReservationMatches
from capacity.analysis.shortfall import shortfall_of, unawaited
from capacity.core import pools as core
from capacity.core.coverage import ResourceType
from capacity.core.diagnosis import Diagnosis, Health
from capacity.core.findings import Finding, NotChecked, Severity
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from dashboard.models import Pool, PoolStep, Scope
from dashboard.services.polling.storing import readings, rows
from dashboard.stored import to_json

EMPTY_POOLS_KEPT = timedelta(days=7)  # since their counts last changed
COUNTS = ("requested", "obtained", "reserved", "ready")
RANKS = {health: rank for rank, health in enumerate(Health)}
UNSEEN = dict.fromkeys((*COUNTS, "in_reservation", "usd_per_hour")) | {
    "nodes_missing": 0,
    "gpus_missing": 0,
    "health": Health.UNKNOWN.value,
    "rank": RANKS[Health.UNKNOWN],
    "rule": "",
    "summary": "",
    "digest": "",
}


def recall(scope: Scope, snapshot: Snapshot) -> None:
    """Add what only earlier polls and operators know."""
    _add_scaled_to_zero(scope, snapshot)
    known = scope.pools.values_list("name", "group_name", "intended", "gap_since", named=True)
    by_name = {row.name: row for row in known}
    by_group = {row.group_name: row for row in known if row.group_name}
    names = {pool.name for pool in snapshot.pools}
    eks_unread = readings.faults(snapshot).keys() & {
        ResourceType.CLUSTERS,
        ResourceType.NODE_GROUPS,
    }
    unbroken = scope.observed_at and snapshot.at - scope.observed_at <= Scope.longest_silence()
    for pool in snapshot.pools:
        if not pool.live:
            continue
        row = by_name.get(pool.name)
        twin = by_group.get(pool.group_name or "")
        if row is None and twin and twin.name not in names and eks_unread:
            row, pool.name = twin, twin.name  # only EKS knows this group's proper name
        if row:
            pool.intended = pool.intended if row.intended is None else row.intended
            pool.gap_since = row.gap_since if pool.gap and unbroken else None


def _add_scaled_to_zero(scope: Scope, snapshot: Snapshot) -> None:
    """AWS shows a pool that has no group only through its instances and its recent launches."""
    shown = {pool.name for pool in snapshot.pools if pool.live}
    candidates = scope.pools.filter(group_name="", gone_at=None)
    absent = [pk for pk, name in candidates.values_list("pk", "name") if name not in shown]
    if not absent:
        return
    counted = PoolStep.objects.filter(pool=OuterRef("pk"), obtained__isnull=False)
    wanted = (
        Q(Exists(counted.filter(at__gte=snapshot.at - EMPTY_POOLS_KEPT)))
        | Q(Exists(scope.incidents.filter(subject=OuterRef("name"), state="open")))
        | Q(obtained__gt=0)
        | Q(intended__gt=0)
    )
    for row in candidates.filter(wanted, pk__in=absent):
        last = row.core
        pool = core.Pool(row.name, last.kind, cluster=last.cluster, tags=last.tags, node=last.node)
        pool.launches, pool.places, pool.intended = last.launches, last.places, last.intended
        launchers.add_if_scaled_to_zero(snapshot, pool)


def store(scope: Scope, diagnosis: Diagnosis) -> tuple[dict[str, Pool], set[str]]:
    """Returns all the scope's rows by name, and the names of those that are new."""
    snapshot = diagnosis.snapshot
    known = {row.name: row for row in scope.pools.defer("detail", "not_checked_json", "tags")}
    live = {pool.name: pool for pool in snapshot.pools if pool.live}
    _follow_renamed(scope, known, live)
    new = live.keys() - known.keys()
    counted = {name: _counts(row) for name, row in known.items()}

    # A partial poll cannot end an incident, so it cannot call that pool healthy either.
    ongoing = scope.incidents.filter(state="open").values_list("subject", flat=True)
    unconfirmed = set() if readings.is_whole(snapshot) else set(ongoing)
    describer, changed, columns = _Describer(diagnosis, unconfirmed), [], []
    for name, pool in live.items():
        fields = describer.fields(pool, known.get(name))
        if name in new or fields["digest"] != known[name].digest:
            changed.append(Pool(scope=scope, name=name, first_seen_at=snapshot.at, **fields))
            columns = list(fields)
    rows.upsert(changed, "name", columns)
    known |= {row.name: row for row in changed}
    _note_unseen(snapshot, [r for n, r in known.items() if n not in live and not r.gone_at])

    steps = (
        PoolStep(pool=row, at=snapshot.at, **_counts(row))
        for name, row in known.items()
        if _counts(row) != counted.get(name)
    )
    PoolStep.objects.bulk_create(steps, batch_size=rows.BATCH)
    return known, new


def _counts(row: Pool) -> dict[str, Any]:
    return {name: getattr(row, name) for name in COUNTS}


def _types(pool: core.Pool) -> list[str]:
    running = Counter[str | None](i.instance_type for i in pool.instances if i.alive) or Counter(
        member.instance_type for member in pool.members
    )
    names = sorted(filter(None, running), key=lambda name: (-running[name], name))
    return list(dict.fromkeys(names + pool.instance_types)) if pool.gap or not names else names


def _follow_renamed(scope: Scope, known: dict[str, Pool], live: dict[str, core.Pool]) -> None:
    """A group takes its node group's name once EKS can be read. It is still the same pool."""
    orphans = {r.group_name: r for n, r in known.items() if n not in live and r.group_name}
    for name, pool in live.items():
        if name not in known and (row := orphans.pop(pool.group_name or "", None)):
            taken = scope.incidents.filter(subject=name, state="open").exists()
            if not taken:
                row.incidents.update(subject=name)
                known[name] = known.pop(row.name)
                rows.update([row], name=name)


def _note_unseen(snapshot: Snapshot, absent: list[Pool]) -> None:
    rows.update([row for row in absent if row.digest], **UNSEEN)
    if snapshot.has(ResourceType.GROUPS, ResourceType.INSTANCES):
        missing = [row for row in absent if not launchers.may_be_unlisted(snapshot, row.kind)]
        rows.update(rows.note_absence(missing, snapshot.at), gap_since=None)


class _Describer:
    def __init__(self, diagnosis: Diagnosis, unconfirmed: set[str]) -> None:
        self._diagnosis, self._snapshot = diagnosis, diagnosis.snapshot
        self._unconfirmed = unconfirmed
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in diagnosis.findings:
            if finding.severity is not Severity.INFO:
                self._findings[finding.subject].append(finding)
        self._not_checked: dict[str | None, list[NotChecked]] = defaultdict(list)
        for entry in diagnosis.not_checked:
            self._not_checked[entry.subject].append(entry)

    def fields(self, pool: core.Pool, row: Pool | None) -> rows.Fields:
        snapshot, health = self._snapshot, self._diagnosis.health[pool.name]
        if pool.name in self._unconfirmed and health is not Health.ERROR:
            health = Health.UNKNOWN
        instance_type = next(iter(pool.instance_types), None) or next(
            (instance.instance_type for instance in pool.instances), ""
        )
        info = snapshot.type_info(instance_type or None)
        gpus = info.gpus if info else 0
        nodes_missing = self._nodes_missing(pool, instance_type)
        first = next(iter(self._findings[pool.name]), None)
        gap_since = (pool.gap_since or snapshot.at) if unawaited(snapshot, pool) else None
        return rows.with_digest(
            {
                "kind": pool.kind.value,
                "group_name": pool.group_name or "",
                "unit": pool.unit,
                "instance_type": instance_type,
                "instance_types": _types(pool),
                "requested": pool.requested,
                "requested_is_lower_bound": pool.requested_is_lower_bound and pool.unfilled > 0,
                "obtained": pool.obtained,
                "ready": pool.ready,
                **self._reservations(pool),
                "gpus_per_node": gpus,
                "nodes_missing": nodes_missing,
                "gpus_missing": nodes_missing * gpus,
                "health": health.value,
                "rank": RANKS[health],
                "rule": first.rule if first else "",
                "summary": first.summary if first else "",
                "usd_per_hour": first.usd_per_hour if first else None,
                "tags": pool.tags,
                "gap_since": row.gap_since if row and pool.obtained is None else gap_since,
                "missing_since": None,
                "gone_at": None,
                "not_checked_json": [to_json(entry) for entry in self._not_checked[pool.name]],
                "detail": to_json(replace(pool, gap_since=gap_since)),
            }
        )

    def _nodes_missing(self, pool: core.Pool, instance_type: str) -> int:
        missing = pool.gap if shortfall_of(self._snapshot, pool).short else 0
        errors = {f.rule for f in self._findings[pool.name] if f.severity is Severity.ERROR}
        if "below-intended" in errors and pool.intended and pool.obtained is not None:
            missing = max(missing, pool.intended - pool.obtained)
        return self._snapshot.instances_for(pool, instance_type or None, missing)

    def _reservations(self, pool: core.Pool) -> rows.Fields:
        snapshot, pairs = self._snapshot, self._snapshot.derived(ReservationMatches)
        held = [i.reservation_id for i in pool.instances if i.alive and i.reservation_id]
        serving: dict[str, Reservation] = {
            **{i: snapshot.reservations[i] for i in held if i in snapshot.reservations},
            **{pair.reservation.id: pair.reservation for pair in pairs.of(pool) if pair.serves},
        }
        slots = [
            (held.count(r.id) + r.free) * (snapshot.units_of(pool, r.instance_type) or 1)
            for r in serving.values()
        ]
        known = snapshot.has(ResourceType.RESERVATIONS, ResourceType.INSTANCES)
        return {
            "reserved": sum(slots) if slots and known else None,
            "in_reservation": len(held) if snapshot.has(ResourceType.INSTANCES) else None,
            "reservation_ids": sorted(serving),
        }
