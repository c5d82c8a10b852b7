"""Kubernetes objects, reduced to what decides where a pod can run.

Each names its cluster. None means that the input does not say, as with a manifest.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from capacity.core.documents import Location
from capacity.core.kubernetes.access import AwsAuth, ClusterAccess
from capacity.core.kubernetes.autoscaler import Autoscaler, AutoscalerStatus
from capacity.core.kubernetes.karpenter import Condition, LoggedFailure, NodeClaim, NodeClass
from capacity.core.kubernetes.quantities import Resources
from capacity.core.kubernetes.scheduling import Placement, Requirement, Toleration
from capacity.core.pools import NodeSettings, Taint

CLUSTER_KEY = "nodegapCluster"  # a poll adds this to each list that it reads
POLLED = "kubernetes:"  # and starts the origin of such a document with this

# Of the Events about pods, a poll keeps these only: the messages of others can hold secrets.
EVENT_REASONS = (
    "FailedScheduling",
    "FailedToScaleUpGroup",
    "InsufficientCapacityError",
    "Nominated",
    "NotTriggerScaleUp",
    "TriggeredScaleUp",
)

KUBELET_SIGNS = ("reserved", "eviction", "maxpods", "max-pods")
LABEL_SIGNS = ("node-labels", "taints")


def signs_in_user_data(user_data: str) -> list[str]:
    """The words that show it to change the kubelet's settings. Only these are ever kept."""
    return [sign for sign in (*KUBELET_SIGNS, *LABEL_SIGNS) if sign in user_data.lower()]


def same_cluster(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


@dataclass
class PodShape:
    requests: Resources  # what the scheduler counts for the whole pod
    placement: Placement = field(default_factory=Placement)
    written: dict[str, str] = field(default_factory=dict)  # each resource's largest single request
    locations: dict[str, Location] = field(default_factory=dict)  # and where that stands
    count: int = 1


@dataclass
class Workload:
    """Pods that have no node yet: a manifest, a pending pod or a queued job."""

    name: str  # "namespace/kind/name" of the owner, which outlives its pods
    shapes: list[PodShape]
    cluster: str | None = None
    location: Location | None = None
    namespace: str = "default"
    queue: str | None = None  # Kueue's LocalQueue
    queued: bool = False  # Kueue holds it now, and has reserved no quota for it
    as_one: bool = False  # Kueue admits all of its pods together, as it does a Job's
    dormant: bool = False  # scaled to zero, or a suspended CronJob
    unschedulable: bool = False  # the scheduler has tried it and found no node
    expendable: bool = False  # of negative priority, as placeholders for spare capacity are
    since: datetime | None = None
    message: str = ""  # the scheduler's or Kueue's own words
    pod: str = ""  # the pod's own name, where this is one pod
    priority: int = 0
    one_for_each_zone: bool = False  # by an anti-affinity over more than a single node

    @property
    def subject(self) -> str:
        return f"{self.cluster}/{self.name}" if self.cluster else self.name


@dataclass
class Daemon:
    """A DaemonSet or static pod, which takes its share of a node before anything else."""

    name: str
    shape: PodShape
    cluster: str | None = None
    declared: bool = True  # False: known from its pods, which no longer show its affinity
    nodes: set[str] = field(default_factory=set)  # where its pods were seen


@dataclass
class Node:
    name: str
    allocatable: Resources
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()  # lasting ones, without those of booting and draining
    instance_id: str | None = None
    ready: bool = False
    since: datetime | None = None  # when `ready` last changed
    message: str = ""  # the kubelet's, on readiness
    cluster: str | None = None
    pool: str = ""
    created_at: datetime | None = None
    hardware_fault: str = ""  # the hardware condition that is false, with its reason and message
    faulty_since: datetime | None = None


@dataclass
class Flavor:
    name: str
    labels: dict[str, str]
    tolerations: tuple[Toleration, ...] = ()
    cluster: str | None = None


@dataclass(frozen=True)
class Quota:
    flavor: str
    resource: str
    nominal: int
    written: str
    ceiling: int | None  # with all that it may borrow; None: the cohort decides
    location: Location | None = None


@dataclass
class ClusterQueue:
    name: str
    quotas: list[Quota]
    cluster: str | None = None
    remote: bool = False  # an admission check may send its jobs to another cluster


@dataclass
class LocalQueue:
    namespace: str
    name: str
    cluster_queue: str
    cluster: str | None = None


@dataclass
class NodePool:
    """Karpenter's. It may launch any instance type that meets its requirements."""

    pool: str
    requirements: tuple[Requirement, ...]
    settings: NodeSettings
    limits: Resources = field(default_factory=dict)
    in_use: Resources = field(default_factory=dict)
    cluster: str | None = None
    location: Location | None = None
    live: bool = False  # read from a cluster, and not from a manifest
    node_class: NodeClass = field(default_factory=lambda: NodeClass(""))
    replicas: int | None = None  # of a static pool
    nodes: int | None = None  # by its status, which counts claims that have no node yet
    faults: tuple[Condition, ...] = ()  # why it is not Ready
    registration_fault: Condition | None = None  # its latest claims never became nodes

    @property
    def name(self) -> str:
        return self.pool.rpartition("/")[2]


@dataclass
class FailedClaim:
    """A Karpenter NodeClaim whose launch failed."""

    name: str
    pool: str
    message: str
    since: datetime | None = None


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    kind: str  # these three name the object that it is about
    name: str
    namespace: str = ""
    source: str = ""  # "karpenter", "cluster-autoscaler", "default-scheduler"
    first_at: datetime | None = None
    last_at: datetime | None = None
    count: int = 1
    cluster: str | None = None
    ref: str = ""  # the Event's own name


@dataclass
class KubernetesState:
    nodes: list[Node] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    daemons: list[Daemon] = field(default_factory=list)
    flavors: list[Flavor] = field(default_factory=list)
    cluster_queues: list[ClusterQueue] = field(default_factory=list)
    local_queues: list[LocalQueue] = field(default_factory=list)
    node_pools: list[NodePool] = field(default_factory=list)
    failed_claims: list[FailedClaim] = field(default_factory=list)
    inferred_pools: set[str] = field(default_factory=set)  # nothing but their nodes shows these
    autoscaled: set[str | None] = field(default_factory=set)  # clusters with cluster-autoscaler
    other_supply: dict[str | None, str] = field(default_factory=dict)  # such as Fargate, by cluster
    autoscalers: list[Autoscaler] = field(default_factory=list)
    autoscaler_statuses: list[AutoscalerStatus] = field(default_factory=list)
    aws_auths: list[AwsAuth] = field(default_factory=list)
    access: dict[str, ClusterAccess] = field(default_factory=dict)  # by cluster
    node_profiles: dict[str, str] = field(default_factory=dict)  # instance profile names, by pool
    node_roles: dict[str, str] = field(default_factory=dict)  # ARNs, by pool
    # When the pod of the GPU device plugin was made, by cluster and node.
    plugin_starts: dict[tuple[str | None, str], datetime] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)  # newest first
    kinds_read: set[tuple[str | None, str]] = field(default_factory=set)  # cluster and kind
    node_claims: list[NodeClaim] = field(default_factory=list)
    logged_failures: list[LoggedFailure] = field(default_factory=list)

    def was_read(self, kind: str, cluster: str | None) -> bool:
        """A poll listed this kind, or a file holds such an object or an empty list of them."""
        return any(k == kind and same_cluster(c, cluster) for c, k in self.kinds_read)

    def queue_of(self, workload: Workload) -> ClusterQueue | None:
        """None unless the input leads to exactly one."""
        names = {
            local.cluster_queue
            for local in self.local_queues
            if (local.namespace, local.name) == (workload.namespace, workload.queue)
            and same_cluster(local.cluster, workload.cluster)
        }
        queues = [
            queue
            for queue in self.cluster_queues
            if queue.name in names and same_cluster(queue.cluster, workload.cluster)
        ]
        return queues[0] if len(queues) == 1 else None

    def flavor(self, name: str, cluster: str | None) -> Flavor | None:
        found = [f for f in self.flavors if f.name == name and same_cluster(f.cluster, cluster)]
        agreed = all(
            (f.labels, f.tolerations) == (found[0].labels, found[0].tolerations) for f in found
        )
        return found[0] if found and agreed else None
