"""The conditions that say why a NodePool or a node class is not Ready."""

from __future__ import annotations

from capacity.core.kubernetes.karpenter import Condition
from capacity.readers.kubernetes.fields import Record, holds, moment, plain, records
from capacity.readers.kubernetes.objects import Object

REGISTRATION = "NodeRegistrationHealthy"  # Ready does not depend on this one


def unmet(source: Object, condition: Record) -> Condition | None:
    if not condition or holds(condition):
        return None
    return Condition(
        of=f"{source.kind} {source.name}",
        type=plain(condition.get("type")),
        reason=plain(condition.get("reason")),
        message=plain(condition.get("message")),
        since=moment(condition.get("lastTransitionTime")),
        unknown=plain(condition.get("status")).lower() != "false",
    )


def faults(source: Object) -> tuple[Condition, ...]:
    """The most telling first: some conditions only repeat that another does not hold."""
    if holds(source.condition("Ready")):
        return ()
    found = (unmet(source, each) for each in records(source.get("status", "conditions")))
    return tuple(
        sorted(
            (fault for fault in found if fault and fault.type != REGISTRATION),
            key=lambda fault: (fault.unknown, "Depend" in fault.reason, fault.type == "Ready"),
        )
    )
