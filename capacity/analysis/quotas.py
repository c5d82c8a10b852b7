"""EC2's vCPU quotas: which one a type counts against, and how much of each is in use."""

from __future__ import annotations

from collections import Counter

from capacity.core.snapshot import Snapshot

# Prefixes, the family's name, and its On-Demand and Spot quota codes, from the EC2 User Guide.
# Longer prefixes come first: "inf" and "trn" would otherwise pass for standard types.
_FAMILIES = (
    (("mac", "ml."), "", None, None),
    (("inf",), "Inf", "L-1945791B", "L-B5D1601B"),
    (("trn",), "Trn", "L-2C3B7624", "L-6B0D517C"),
    (("dl",), "DL", "L-6E869C2A", "L-85EED4F7"),
    (("hpc",), "HPC", "L-F7808C92", None),
    (("g", "vt"), "G and VT", "L-DB2E81BA", "L-3819A6DF"),
    (("p",), "P", "L-417A185B", "L-7212CCBC"),
    (("f",), "F", "L-74FC7D96", "L-88CF9481"),
    (("x",), "X", "L-7295265B", "L-E3A00192"),
    (("u",), "High Memory", "L-43DA4232", None),
    (tuple("acdhimrtz"), "Standard", "L-1216C47A", "L-34B43A08"),
)


def quota_for(instance_type: str | None, spot: bool) -> tuple[str, str] | None:
    """The code and the name of the vCPU quota that a type counts against."""
    for prefixes, family, on_demand_code, spot_code in _FAMILIES:
        if (instance_type or "").startswith(prefixes):
            code = spot_code if spot else on_demand_code
            return (code, f"{'Spot' if spot else 'On-Demand'} {family}") if code else None
    return None


def vcpus_in_use(snapshot: Snapshot) -> Counter[str]:
    """vCPUs by quota code. Our own reservations count, used or not; others' and Blocks do not."""
    held = [
        (r.instance_type, r.total, False)
        for r in snapshot.reservations.values()
        if r.current and not (r.shared or r.is_block or r.location)
    ]
    held += [
        (i.instance_type, 1, i.market == "spot")
        for i in snapshot.instances.values()
        if i.pays_on_demand or (i.market == "spot" and i.alive)
    ]
    usage: Counter[str] = Counter()
    for name, number, spot in held:
        if (quota := quota_for(name, spot)) and (info := snapshot.type_info(name)):
            usage[quota[0]] += number * (info.vcpus or 0)
    return usage
