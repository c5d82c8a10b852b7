"""The snapshot that a pool is played in."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.reservation_matches import ReservationMatches, in_account, matches_of
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.what_if.draft import Draft
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot


def as_created(snapshot: Snapshot, declared: Pool) -> tuple[Snapshot, Pool]:
    """A config file's pool as an empty live one, in place of a running pool of the same name."""
    state = snapshot.kubernetes
    reservations = {
        key: replace(reservation, location=None, available=reservation.total)
        for key, reservation in snapshot.reservations.items()
        if reservation.location
    }
    draft = Draft(snapshot if in_account(snapshot, declared) else Snapshot(snapshot.at))
    if draft.has_pool(declared.name):
        old = draft.pool(declared.name)
        draft.terminate(old, [instance for instance in old.instances if instance.alive])
    pool = replace(declared, location=None, locations={}, requested=0, obtained=0, intended=None)
    if pool.on_demand_strategy and pool.max_size is not None:
        pool.group_name = pool.name  # so that it follows its strategy, whatever is reserved
    node_pools = [
        replace(each, live=True)
        for each in state.node_pools
        if each.pool == pool.name and not each.live
    ]
    created = replace(
        draft.snapshot,
        pools=[*(other for other in draft.snapshot.pools if other.name != pool.name), pool],
        reservations=draft.snapshot.reservations | reservations,
        kubernetes=replace(state, nodes=[], node_claims=[], node_pools=node_pools),
        _derived={},
    )
    return created, pool


def with_rivals(snapshot: Snapshot, pool: Pool) -> Snapshot:
    """Only the pools that want the same slots, and then this one. Quotas still count the rest."""
    index = snapshot.derived(ReservationMatches)
    ours = {match.reservation.id for match in matches_of(snapshot, pool) if match.serves}
    holders = {name for key in ours for name in index.holders.get(key, ())}

    def competes(other: Pool) -> bool:
        grows = bool(other.gap or other.scheduled)
        return other.name in holders or (
            grows and any(m.usable and m.reservation.id in ours for m in index.of(other))
        )

    rivals = [p for p in snapshot.pools if p.live and p is not pool and competes(p)]
    return replace(
        snapshot,
        pools=[_booted(snapshot, each) for each in (*rivals, pool)],
        kubernetes=replace(snapshot.kubernetes, workloads=[], cluster_queues=[]),
        ray_clusters=[],
        unresolved=[],
        _derived={},
    )


def _booted(snapshot: Snapshot, pool: Pool) -> Pool:
    """Nodes that are booting hold their slots already, unless they keep dying."""
    dying = any(failed.died_at_boot for failed in shortfall_of(snapshot, pool).latest)
    if pool.members:
        booting = sum(member.units for member in pool.members if member.booting)
    else:
        booting = sum(instance.state == "pending" for instance in pool.instances)
    if dying or not booting or pool.obtained is None:
        return pool
    return replace(
        pool,
        obtained=pool.obtained + booting,
        members=[replace(m, state="InService") if m.booting else m for m in pool.members],
    )
