"""Keys of a ClusterConfig that eksctl refuses or drops. keys.json lists its schema's keys.

eksctl parses a file twice: in any case to find unknown keys, then in the exact case to read
values. So a key in the wrong case passes the check, and its value is lost.
"""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files
from typing import Any

from capacity.core.snapshot import Snapshot, UnknownOption
from capacity.readers.declared.keys import nearest_key
from capacity.readers.declared.values import Block, Setting

_GROUPS = ("ManagedNodeGroup", "NodeGroup")
# Unknown keys are reported only where they bear on nodes. Elsewhere eksctl adds keys often.
_CHECKED_FOR_UNKNOWN = {
    *_GROUPS,
    "CapacityReservation",
    "CapacityReservationTarget",
    "InstanceMarketOptions",
    "LaunchTemplate",
    "NodeGroupInstancesDistribution",
    "Placement",
}


@cache
def _schema() -> dict[str, dict[str, str]]:
    types: dict[str, dict[str, str]] = json.loads(
        files(__package__).joinpath("keys.json").read_bytes()
    )
    return types


def drop_unread_keys(config: Setting, snapshot: Snapshot) -> None:
    """Report each, and take it out of the config as eksctl does."""
    cluster = config.get("metadata").get("name").text or "cluster"
    _check(config.value, "ClusterConfig", cluster, snapshot)


def _check(value: Any, kind: str, subject: str, snapshot: Snapshot) -> None:
    if isinstance(value, list):
        for item in value:
            _check(item, kind, subject, snapshot)
    if not isinstance(value, Block):
        return
    if kind in _GROUPS:
        subject += f"/{Setting(value).get('name').text or 'unnamed'}"
    known = _schema()[kind]
    lowered = {key.lower(): key for key in known}
    for key, setting in Setting(value).entries().items():
        if key in known:
            if known[key]:
                _check(setting.value, known[key], subject, snapshot)
            continue
        if nearest := lowered.get(key.lower()):
            del value[key]
            consequence = (
                f"eksctl accepts {key} without an error and ignores its value, because only the "
                f"spelling {nearest} is read."
            )
        elif kind in _CHECKED_FOR_UNKNOWN and key.replace("-", "_").isidentifier():
            nearest = nearest_key(key, known)
            consequence = f"eksctl refuses a file with an unknown field in a {kind}."
        else:
            continue
        option = UnknownOption(subject, "eksctl", key, nearest, consequence, setting.location)
        snapshot.unknown_options.append(option)
