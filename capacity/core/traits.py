"""How launchers differ, as far as a diagnosis depends on it. Rules ask this, never the kind."""

from __future__ import annotations

from dataclasses import dataclass

from capacity.core.coverage import ResourceType

BLOCK_DRAIN_MINUTES = 30


@dataclass(frozen=True)
class Traits:
    # What must be read, beyond the data that every pool needs, before its pool is called healthy.
    needs: tuple[ResourceType, ...] = ()
    # The same for data that a role may lack altogether: once any of it is readable, all must be.
    needs_once_allowed: tuple[ResourceType, ...] = ()
    managed_by: str = ""  # the service that writes its group and templates, which nobody may edit
    block_drain_minutes: int = BLOCK_DRAIN_MINUTES  # before the end of a Capacity Block
    is_declared: bool = True  # False: instances that share only their type
    shares_work: bool = False  # what one pool cannot launch goes at once to another of its cluster
    hides_settings: bool = False  # its config, which AWS does not show, may name a reservation
    lists_types: bool = True  # a person writes the list of types, and may expect its order to count
    lists_subnets: bool = False  # likewise for subnets
    has_group_strategies: bool = False  # takes Auto Scaling's names of allocation strategies
    refuses_unoffered_type: bool = False  # one type that the region lacks fails the whole pool
    reserves_maximum: bool = False  # refuses a maximum size above what its reservation holds
    may_not_join: bool = (
        False  # a tag alone ties it to a cluster, so nodes may not be meant to join
    )
