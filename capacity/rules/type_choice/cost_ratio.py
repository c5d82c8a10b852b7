"""How much dearer one instance type is than another: by price, else by size, else by name."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from capacity.core.pools import LaunchSpec
from capacity.core.resources import Rate
from capacity.core.snapshot import Snapshot
from capacity.wording import unit_price

MUCH_DEARER = 1.5


@dataclass(frozen=True)
class Ratio:
    times: float
    basis: str
    rates: tuple[Rate, Rate] | None = None

    @property
    def large(self) -> bool:
        return round(self.times, 6) >= MUCH_DEARER


def cost_ratio(snapshot: Snapshot, one: LaunchSpec, other: LaunchSpec) -> Ratio | None:
    """How many times dearer one type is than another, for each unit of weight."""
    ratio = (
        _by_price(snapshot, one, other) or _by_size(snapshot, one, other) or _by_name(one, other)
    )
    weights = (other.weight or 1) / (one.weight or 1)
    return ratio and replace(ratio, times=ratio.times * weights)


def _by_price(snapshot: Snapshot, one: LaunchSpec, other: LaunchSpec) -> Ratio | None:
    ours, theirs = (snapshot.type_rate(x.instance_type, x.platform) for x in (one, other))
    if not (ours and theirs and theirs.usd_per_hour):
        return None
    basis = (
        f"{one.instance_type} costs {unit_price(ours.usd_per_hour)} an hour and "
        f"{other.instance_type} {unit_price(theirs.usd_per_hour)} ({ours.source})."
    )
    return Ratio(ours.usd_per_hour / theirs.usd_per_hour, basis, (ours, theirs))


def _by_size(snapshot: Snapshot, one: LaunchSpec, other: LaunchSpec) -> Ratio | None:
    big, small = (snapshot.type_info(x.instance_type) for x in (one, other))
    if not (big and small and big.vcpus and small.vcpus and big.memory_mib and small.memory_mib):
        return None
    basis = (
        f"No prices were read. {big.name} has {big.vcpus} vCPUs and {big.memory_mib / 1024:g} "
        f"GiB, and {small.name} has {small.vcpus} vCPUs and {small.memory_mib / 1024:g} GiB."
    )
    sizes = [big.vcpus / small.vcpus, big.memory_mib / small.memory_mib]
    if big.gpus or small.gpus:  # GPUs set the price, so more of the rest proves little
        sizes.append(big.gpus / small.gpus if big.gpu_name == small.gpu_name else 1)
    same_family = big.name.split(".")[0] == small.name.split(".")[0]
    return Ratio(sizes[0] if same_family else min(sizes), basis)


def _by_name(one: LaunchSpec, other: LaunchSpec) -> Ratio | None:
    big, small = (
        re.fullmatch(r"([\w-]+)\.(\d*)xlarge", x.instance_type or "") for x in (one, other)
    )
    if not (big and small and big[1] == small[1]):
        return None
    times = int(big[2] or 1) / (int(small[2] or 1) or 1)
    return Ratio(times, "No prices were read, so the sizes in their names are compared.")
