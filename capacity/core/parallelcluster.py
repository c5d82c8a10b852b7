"""ParallelCluster's queues as its config declares them, and its clusters as they run."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePath

from capacity.core.attempts import LaunchAttempt, Termination
from capacity.core.documents import Location
from capacity.core.pools import Pool
from capacity.core.resources import Instance

# By CapacityType. Both prioritized strategies came with ParallelCluster 3.14.0.
STRATEGIES: dict[str, tuple[str, ...]] = {
    "ONDEMAND": ("lowest-price", "prioritized"),
    "SPOT": (
        "lowest-price",
        "capacity-optimized",
        "price-capacity-optimized",
        "capacity-optimized-prioritized",
    ),
    "CAPACITY_BLOCK": (),
}
PRIORITIZED = {"ONDEMAND": "prioritized", "SPOT": "capacity-optimized-prioritized"}
CLUSTER_TAG = "parallelcluster:cluster-name"
PROTECTED = "PROTECTED"  # the status of a compute fleet after too many failed bootstraps
_LAST = datetime.max.replace(tzinfo=UTC)
ALL_STRATEGIES = frozenset(name for names in STRATEGIES.values() for name in names)


@dataclass
class ComputeResource:
    name: str
    pool: Pool
    flexible: bool  # lists `Instances`; the strategy does not touch a single `InstanceType`
    nodes: list[Instance] | None = None  # None: no running cluster is known to be this one


@dataclass
class SlurmQueue:
    name: str
    capacity_type: str | None  # None: a placeholder
    strategy: str | None  # None: not set, or not known
    strategy_known: bool = True
    single_zone: Location | None = None  # where EnableSingleAvailabilityZone is switched on
    resources: list[ComputeResource] = field(default_factory=list)
    rival_clusters: tuple[str, ...] = ()  # running clusters that the file cannot be told from

    @property
    def prioritized(self) -> bool:
        return bool(self.strategy) and self.strategy == PRIORITIZED.get(self.capacity_type or "")


@dataclass(frozen=True)
class SlurmNodes:
    """Nodes of one compute resource that Slurm lists alike."""

    resource: str  # "queue/resource"
    static: bool
    numbers: frozenset[int]
    down: bool = False
    reason: str = ""
    since: datetime | None = None  # of the reason


@dataclass
class SlurmReport:
    """What one file says of a running cluster: ParallelCluster's status, Slurm's nodes or a log."""

    origin: str
    cluster: str | None = None
    region: str | None = None
    cluster_status: str = ""
    cluster_failures: tuple[str, ...] = ()  # why it could not be created or updated
    fleet_status: str = ""
    fleet_status_at: datetime | None = None  # where a log gives the status
    active_queues: set[str] = field(default_factory=set)
    inactive_queues: set[str] = field(default_factory=set)
    nodes: list[SlurmNodes] = field(default_factory=list)
    # Each with its "queue/resource", or "" where the log does not say. Only `launches` give
    # EC2's own errors; the codes of the next two are ParallelCluster's summary of those.
    launches: list[tuple[str, LaunchAttempt]] = field(default_factory=list)
    codes: list[tuple[str, LaunchAttempt]] = field(default_factory=list)
    disabled: list[tuple[str, LaunchAttempt]] = field(default_factory=list)
    bootstrap_errors: list[tuple[str, Termination]] = field(default_factory=list)

    @property
    def file_name(self) -> str:
        """For references, which redacted reports keep. Folders may hold any name."""
        return PurePath(self.origin).name

    @property
    def resources(self) -> set[str]:
        named = (*self.launches, *self.codes, *self.disabled, *self.bootstrap_errors)
        return {nodes.resource for nodes in self.nodes} | {name for name, _ in named if name}


@dataclass
class SlurmCluster:
    name: str | None  # None: only Slurm's output shows it, and that names no cluster
    head: Instance | None = None
    reports: list[SlurmReport] = field(default_factory=list)
    configs: dict[str, ComputeResource] = field(default_factory=dict)  # by "queue/resource"
    # By pool name, the static nodes of a fleet that may as well be stopped as failing.
    doubtful_minimums: dict[str, int] = field(default_factory=dict)
    protected_pools: list[str] = field(default_factory=list)  # those that set off protected mode

    @property
    def fleet_report(self) -> SlurmReport | None:
        """ParallelCluster's own answer, or else the newest log."""
        stating = [report for report in self.reports if report.fleet_status]
        return max(stating, key=lambda report: report.fleet_status_at or _LAST, default=None)

    @property
    def fleet_status(self) -> str:
        return self.fleet_report.fleet_status if self.fleet_report else ""

    @property
    def inactive_queues(self) -> set[str]:
        return {queue for report in self.reports for queue in report.inactive_queues}

    def pool_name(self, resource: str) -> str:
        return f"{self.name}/{resource}" if self.name else resource
