"""cluster-autoscaler: the flags that decide which groups it grows, and what it reports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

STATUS_CONFIG_MAP = "cluster-autoscaler-status"
TAG_PREFIX = "k8s.io/cluster-autoscaler/"
DISCOVERY, NODES = "node-group-auto-discovery", "nodes"
CUTOFF, DELAY = "expendable-pods-priority-cutoff", "new-pod-scale-up-delay"
DEFAULT_CUTOFF = -10

_FLAG = re.compile(
    rf"""--({DISCOVERY}|{NODES}|{CUTOFF}|{DELAY})[= ]["']?((?:<[\w -]*>|[^\s;&|"'])+)"""
)


def scaling_flags(words: Iterable[object]) -> list[tuple[str, str]]:
    """Names and values. Of a container's arguments, only these are ever kept."""
    return _FLAG.findall(" ".join(map(str, words)))


@dataclass(frozen=True)
class GroupStatus:
    """One node group in the status ConfigMap."""

    name: str  # of the Auto Scaling group
    health: str = ""  # "Healthy", "Unhealthy"
    scale_up: str = ""  # "NoActivity", "InProgress", "Backoff", "Unhealthy"
    error: str = ""  # why it backs off; releases up to 1.29 do not say
    max_size: int | None = None


@dataclass
class AutoscalerStatus:
    cluster: str | None
    at: datetime | None  # it is rewritten on every loop
    health: str = ""  # of the whole cluster
    groups: dict[str, GroupStatus] = field(default_factory=dict)


@dataclass
class Autoscaler:
    """Its Deployment, or one of its pods."""

    name: str  # "deployment/cluster-autoscaler"
    namespace: str
    cluster: str | None
    flags: list[tuple[str, str]]
    running: bool | None = None  # None: a manifest does not say

    def values(self, flag: str) -> list[str]:
        return [value for name, value in self.flags if name == flag]
