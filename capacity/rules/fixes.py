"""The fixes that rules share. Each is a change or an inspection, which a launcher words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capacity.core.changes import Inspection, PoolChange, Proposal, Topic
from capacity.core.findings import Fix
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot


def change_pool(pool: Pool, summary: str, **settings: Any) -> Fix:
    """`settings` are fields of `PoolChange`."""
    return Fix(summary, tool=pool.tool, change=PoolChange(pool.name, pool.location, **settings))


def first_safe(*options: Fix | None) -> Fix:
    """The first of these whose change passes the what-if is offered. With none, the first is."""
    given = [fix for fix in options if fix]
    proposals = [
        proposal
        for fix in given
        if fix.change
        for proposal in (Proposal(fix.summary, fix.change), *fix.alternatives)
    ]
    if not proposals:
        return given[0]
    first, *rest = proposals
    return replace(given[0], summary=first.summary, change=first.change, alternatives=tuple(rest))


def standby_hint(reservation: Reservation) -> str:
    if reservation.is_training_plan:
        return "If the slots are idle on purpose, mark the plan as standby in the dashboard."
    return f"If the slots are idle on purpose, tag {reservation.id} with nodegap:standby=true."


def drop_placement_group(snapshot: Snapshot, pool: Pool, launch: LaunchSpec, summary: str) -> Fix:
    return change_pool(pool, summary, of_type=launch.instance_type, placement_group="")


def set_market(
    snapshot: Snapshot, pool: Pool, launch: LaunchSpec, market: str, summary: str
) -> Fix:
    return change_pool(pool, summary, of_type=launch.instance_type, market=market)


def set_types(
    snapshot: Snapshot, pool: Pool, types: Sequence[str], summary: str, *, in_order: bool = False
) -> Fix:
    """`in_order` also makes On-Demand purchases follow the list."""
    reorders = in_order and pool.on_demand_strategy != "prioritized" and pool.buys_on_demand
    if [*types] == pool.instance_types and not reorders:
        return Fix(summary, tool=pool.tool)
    return change_pool(pool, summary, instance_types=tuple(types), prioritized=reorders or None)


def set_subnets(snapshot: Snapshot, pool: Pool, subnets: Sequence[str], summary: str) -> Fix:
    if not subnets:
        return Fix(summary, tool=pool.tool, replaces_nodes=pool.has_nodes)
    return change_pool(pool, summary, subnets=tuple(subnets))


def set_desired(snapshot: Snapshot, pool: Pool, desired: int, summary: str) -> Fix:
    return change_pool(pool, summary, desired=desired)


def show_template(snapshot: Snapshot, pool: Pool, summary: str) -> Fix:
    """For faults whose right value only the user knows: print the settings to be corrected."""
    return _inspect(pool, summary, Topic.LAUNCH_SETTINGS)


def show_activities(snapshot: Snapshot, pool: Pool, summary: str) -> Fix:
    return _inspect(pool, summary, Topic.LAUNCH_HISTORY)


def _inspect(pool: Pool, summary: str, topic: Topic) -> Fix:
    return Fix(summary, tool=pool.tool, inspection=Inspection(pool.name, pool.location, topic))
