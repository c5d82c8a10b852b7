"""The part of a snapshot that a change can affect, so that a check costs the same in any fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.attempts import Outcome
from capacity.core.changes import Change, PoolChange, ReservationChange
from capacity.core.kubernetes.state import KubernetesState, Node
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot

MOST_NEIGHBOURS = 5  # of each kind: pools on one reservation or template, and idle reservations


class _Index:
    def __init__(self, snapshot: Snapshot) -> None:
        self.named: dict[str, list[Pool]] = defaultdict(list)
        self.users: dict[str, list[Pool]] = defaultdict(list)  # by reservation id, short ones first
        self.idle: dict[str | None, list[Reservation]] = defaultdict(
            list
        )  # open or unused, by type
        self.members: dict[str, list[str]] = defaultdict(list)  # by resource group
        for pool in sorted(snapshot.pools, key=lambda pool: -pool.gap):
            self.named[pool.name].append(pool)
            for reservation_id in _own_reservations(pool):
                self.users[reservation_id].append(pool)
        for reservation in sorted(snapshot.reservations.values(), key=lambda r: -r.free):
            reachable = not reservation.targeted or reservation.id not in self.users
            if reservation.current and reservation.available and reachable:
                self.idle[reservation.instance_type].append(reservation)
            for arn in {*(reservation.group_arns or ()), *reservation.reached_through}:
                self.members[arn].append(reservation.id)


def _own_reservations(pool: Pool) -> list[str]:
    named = (i for launch in pool.launches for i in launch.policy.reservation_ids)
    held = (i.reservation_id for i in pool.instances if i.alive and i.reservation_id)
    return [*dict.fromkeys(chain(named, held))]


def around(
    snapshot: Snapshot, changes: Sequence[Change], subjects: Iterable[str | None] = ()
) -> Snapshot:
    """The changed pools and reservations, and what shares their slots or their template.

    `subjects` are the names of more pools, and the ids of more reservations, to include.
    """
    index, edits = snapshot.derived(_Index), [c for c in changes if isinstance(c, PoolChange)]
    names = [name for name in subjects if name]
    for change in edits:
        names += [change.pool, change.reservation_id or "", *change.also_reaches[:MOST_NEIGHBOURS]]
    names += [change.reservation for change in changes if isinstance(change, ReservationChange)]
    named = (pool for name in dict.fromkeys(names) for pool in index.named.get(name, ()))
    centre = [_asking_again(snapshot, pool) for pool in named]
    types = [name for pool in centre for name in pool.instance_types]
    types += [name for change in edits for name in change.instance_types or ()]
    ids = [*names, *_reservations_of(index, centre)]
    ids += [r.id for name in types for r in index.idle.get(name, ())[:MOST_NEIGHBOURS]]
    sharing = (pool for i in ids for pool in index.users.get(i, ()))
    others = islice((p for p in sharing if p.name not in names), MOST_NEIGHBOURS)
    pools = [*{id(pool): pool for pool in chain(centre, others)}.values()]
    ids += _reservations_of(index, pools)
    return replace(
        snapshot,
        pools=pools,
        reservations={i: snapshot.reservations[i] for i in ids if i in snapshot.reservations},
        instances={instance.id: instance for pool in pools for instance in pool.instances},
        kubernetes=_cluster_state(snapshot, pools, edits),
        unresolved=[],
        _derived={},
    )


def _asking_again(snapshot: Snapshot, pool: Pool) -> Pool:
    """An autoscaler that lowered its request after a failure will raise it again."""
    if pool.gap or not (missing := missing_units(snapshot, pool)):
        return pool
    standing = {id(failed) for failed in shortfall_of(snapshot, pool).failures}
    attempts = [
        replace(a, outcome=Outcome.FAILED) if id(a) in standing else a for a in pool.attempts
    ]
    return replace(pool, requested=(pool.obtained or 0) + missing, attempts=attempts)


def _reservations_of(index: _Index, pools: list[Pool]) -> list[str]:
    arns = {arn: None for pool in pools for x in pool.launches for arn in x.policy.group_arns}
    grouped = [i for arn in arns for i in index.members.get(arn, ())]
    return [*(i for pool in pools for i in _own_reservations(pool)), *grouped]


def _cluster_state(
    snapshot: Snapshot, pools: list[Pool], edits: list[PoolChange]
) -> KubernetesState:
    """Pods come along only where the change decides how many of them fit."""
    state, by_name = snapshot.kubernetes, {pool.name: pool for pool in pools}
    about_pods = any(
        change.max_size is not None
        or change.limit
        or not {*by_name[change.pool].instance_types}
        <= {*(change.instance_types or by_name[change.pool].instance_types)}
        for change in edits
    )
    nodes = snapshot.derived(_nodes_by_pool)
    return replace(
        state,
        nodes=[node for name in by_name for node in nodes.get(name, ())],
        node_pools=[each for each in state.node_pools if each.pool in by_name],
        workloads=state.workloads if about_pods else [],
        cluster_queues=[],
    )


def _nodes_by_pool(snapshot: Snapshot) -> dict[str, list[Node]]:
    nodes = defaultdict(list)
    for node in snapshot.kubernetes.nodes:
        nodes[node.pool].append(node)
    return nodes
