"""Keys in a node group map that terraform-aws-modules/eks drops without a word.

Up to version 20 the maps have the type `any`, and from 21 an object type. Terraform reports an
extra key in neither. eks_module_keys.json has the minor version that added each key.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from capacity.core.snapshot import Snapshot, UnknownOption
from capacity.readers.declared.keys import nearest_key
from capacity.readers.declared.values import Block, Setting

_MODULE = "terraform-aws-modules/eks"
_NESTED = {
    "capacity_reservation_specification": (
        "capacity_reservation_preference capacity_reservation_target"
    ),
    "capacity_reservation_target": (
        "capacity_reservation_id capacity_reservation_resource_group_arn"
    ),
    "instance_market_options": "market_type spot_options",
    "instances_distribution": """on_demand_allocation_strategy on_demand_base_capacity
        on_demand_percentage_above_base_capacity spot_allocation_strategy spot_instance_pools
        spot_max_price""",
    "placement": """affinity availability_zone group_name host_id host_resource_group_arn
        partition_number spread_domain tenancy""",
}
# Names from the module's older versions and from the resources that it wraps.
_MEANT = {
    "asg_desired_capacity": "desired_size",
    "asg_max_size": "max_size",
    "asg_min_size": "min_size",
    "desired_capacity": "desired_size",
    "k8s_labels": "labels",
    "max_capacity": "max_size",
    "min_capacity": "min_size",
    "node_group_name": "name",
    "scaling_config": "desired_size",
    "subnets": "subnet_ids",
}
_HARMLESS = {"comment", "description", "timeouts"}  # no node is different for losing these
_ONLY_FOR_ONE_GROUP = ("name", "create")


@dataclass(frozen=True)
class Version:
    major: int | None  # None: the constraint admits several
    minor: int | None

    @classmethod
    def of(cls, constraint: str) -> Version:
        found = re.match(r"\s*(~>|=|v)?\s*(\d{1,3})\.(\d{1,3})?(\.\d)?", constraint)
        if not found:
            return cls(None, None)
        fixes_minor = found[3] and (found[1] != "~>" or found[4])
        return cls(int(found[2]), int(found[3]) if fixes_minor else None)

    @property
    def label(self) -> str:
        number = ".".join(str(part) for part in (self.major, self.minor) if part is not None)
        return f"Version {number} of the module" if number else "The module"


@cache
def _table() -> dict[str, dict[str, int]]:
    table: dict[str, dict[str, int]] = json.loads(
        files(__package__).joinpath("eks_module_keys.json").read_bytes()
    )
    return table


@cache
def _group_keys(version: Version, kind: str) -> frozenset[str]:
    """Empty for a version that we do not know."""
    rows = [f"{version.major} {kind}"] if version.major else [r for r in _table() if kind in r]
    return frozenset(
        key
        for row in rows
        for key, added in _table().get(row, {}).items()
        if version.minor is None or added <= version.minor
    )


@dataclass(frozen=True)
class KeyCheck:
    snapshot: Snapshot
    version: Version
    kind: str  # "eks" or "self"
    own_keys: frozenset[str]  # those that the caller's own code reads, and so may keep in the map

    def kept(self, subject: str, group: Setting, is_defaults: bool = False) -> Setting:
        """The group as the module sees it. What is left out is reported."""
        known = _group_keys(self.version, self.kind)
        if is_defaults:
            known -= set(_ONLY_FOR_ONE_GROUP)
        return self._kept(subject, group, known) if known else group

    def _kept(self, subject: str, block: Setting, known: frozenset[str]) -> Setting:
        if not isinstance(block.value, dict):
            return block
        kept = Block.merged(block.value)
        for key, setting in block.entries().items():
            if key not in known:
                del kept[key]
                excused = key in self.own_keys or key in _HARMLESS
                if setting.value not in (None, "", [], {}) and not excused:
                    self.snapshot.unknown_options.append(self._option(subject, key, setting, known))
            elif inner := self._keys_inside(key):
                kept[key] = self._kept(subject, setting, inner).value
        return Setting(kept, block.location)

    def _keys_inside(self, key: str) -> frozenset[str]:
        if key != "mixed_instances_policy":
            return frozenset(_NESTED.get(key, "").split())
        types = {19: ["override"], 20: ["override"], 21: ["launch_template"]}
        either = types.get(self.version.major or 0, ["override", "launch_template"])
        return frozenset(["instances_distribution", *either])

    def _paths(self, known: frozenset[str], prefix: str = "") -> Iterator[str]:
        for key in sorted(known):
            yield prefix + key
            yield from self._paths(self._keys_inside(key), f"{prefix}{key}.")

    def _option(
        self, subject: str, key: str, setting: Setting, known: frozenset[str]
    ) -> UnknownOption:
        paths = self._paths(_group_keys(self.version, self.kind))
        moved = next((path for path in paths if path.rpartition(".")[2] == key), None)
        meant = _MEANT.get(key) if _MEANT.get(key) in known else None
        nearest = (moved if moved != key else None) or meant or nearest_key(key, known)
        consequence = self._consequence(key, setting, nearest)
        return UnknownOption(subject, _MODULE, key, nearest, consequence, setting.location)

    def _consequence(self, key: str, setting: Setting, nearest: str | None) -> str:
        is_type = (nearest or "").startswith("instance_type")
        listed = ", ".join(item.text for item in setting.items() if item.text)
        value = f" ({listed[:100]})" if is_type and listed else ""
        text = f"{self.version.label} ignores {key}{value} here, and Terraform reports no error."
        if is_type:
            default = "t3.medium" if self.kind == "eks" else "m6i.large"
            text += f" Without {nearest}, the group gets the default type, {default}."
        elif key in _group_keys(self.version, "self" if self.kind == "eks" else "eks"):
            other = "self_managed" if self.kind == "eks" else "eks_managed"
            if key not in _group_keys(self.version, self.kind):
                text += f" Only {other}_node_groups has this key."
        elif key in _group_keys(Version(None, None), self.kind) - set(_ONLY_FOR_ONE_GROUP):
            text += " Another version of the module has this key."
        return text


def keys_read_in(source: str) -> Iterator[str]:
    """Attributes that Terraform code reads, other than to pass them on under the same name."""
    for line in source.splitlines():
        read = re.findall(r'(?<!\bvar)(?<!\blocal)\.(\w+)|(?:\[|lookup\([\w.]+, )"(\w+)"', line)
        assigned = set(re.findall(r"\b(\w+) *=(?!=)", line))
        yield from ({dotted or quoted for dotted, quoted in read} - assigned)
