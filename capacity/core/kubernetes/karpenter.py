"""Karpenter's node classes and NodeClaims. EKS Auto Mode runs Karpenter with a class of its own."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from capacity.core.kubernetes.scheduling import Requirement
from capacity.core.resources import Reservation, SubnetOrZone

EC2_NODE_CLASS, AUTO_MODE_NODE_CLASS = "EC2NodeClass", "NodeClass"
RESERVED, SPOT, ON_DEMAND = "reserved", "spot", "on-demand"  # the capacity types
REGISTRATION_TIMEOUT = timedelta(minutes=15)  # Karpenter then deletes the claim


@dataclass(frozen=True)
class Condition:
    """One that does not hold."""

    of: str  # the object: "EC2NodeClass default"
    type: str
    reason: str
    message: str
    since: datetime | None = None
    unknown: bool = False  # its status is Unknown, as it is while the controller works on it

    @property
    def text(self) -> str:
        status = "Unknown" if self.unknown else "False"
        words = ": ".join(filter(None, (self.reason, self.message)))
        return f"{self.of}: {self.type}={status}" + (f" ({words})" if words else "")


@dataclass(frozen=True)
class SelectorTerm:
    """One of `capacityReservationSelectorTerms`."""

    id: str = ""
    tags: tuple[tuple[str, str], ...] = ()
    owner: str = ""
    match_criteria: str = ""

    def selects(self, reservation: Reservation) -> bool:
        if self.id or not (self.tags or self.match_criteria):
            return self.id == reservation.id
        criteria = "targeted" if reservation.targeted else "open"
        return (
            self.match_criteria in ("", criteria)
            and (not self.owner or reservation.owner in (None, self.owner))
            and all(
                # EC2's filters know only the wildcards * and ?.
                key in reservation.tags
                and fnmatchcase(reservation.tags[key], value.replace("[", "[[]"))
                for key, value in self.tags
            )
        )

    def __str__(self) -> str:
        parts = [self.id, *(f"tag {key}={value}" for key, value in self.tags)]
        parts += [self.owner and f"owner {self.owner}", self.match_criteria]
        return ", ".join(filter(None, parts))


@dataclass
class NodeClass:
    name: str
    kind: str = EC2_NODE_CLASS
    was_read: bool = False  # False: only a NodePool's reference to it is known
    terms: tuple[SelectorTerm, ...] = ()
    # The reservations in its status, with their types. None: the status has no such list.
    resolved: dict[str, str | None] | None = None
    subnets: tuple[SubnetOrZone, ...] = ()  # empty: not known
    placement_group_name: str | None = None
    placement_group_id: str | None = None
    faults: tuple[Condition, ...] = ()  # why it is not Ready

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}".strip()

    @property
    def auto_mode(self) -> bool:
        return self.kind == AUTO_MODE_NODE_CLASS


@dataclass
class NodeClaim:
    name: str
    pool: str
    cluster: str | None = None
    created_at: datetime | None = None
    requirements: tuple[Requirement, ...] = ()  # its NodePool's and its pods'
    instance_id: str | None = None
    launched_at: datetime | None = None
    registered: bool = False
    registered_at: datetime | None = None
    failing: bool = False
    deleting: bool = False

    def on_its_way(self, now: datetime) -> bool:
        in_time = self.created_at is None or now - self.created_at < REGISTRATION_TIMEOUT
        return in_time and not (self.registered or self.failing or self.deleting)


@dataclass(frozen=True)
class LoggedFailure:
    """A failed launch in Karpenter's log, which has the whole of an error that an Event cuts."""

    claim: str
    at: datetime
    error: str
