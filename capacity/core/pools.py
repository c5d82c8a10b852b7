"""A pool is anything that asks for nodes, whether it runs in an account or stands in a file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime

from capacity.core.attempts import LaunchAttempt, Termination
from capacity.core.coverage import ResourceType
from capacity.core.documents import Location
from capacity.core.launcher_reports import LauncherReport
from capacity.core.open_enum import OpenEnum
from capacity.core.resources import (
    Activity,
    Instance,
    PlacementGroup,
    ReservationPolicy,
    SubnetOrZone,
    TemplateVersion,
)
from capacity.core.traits import Traits
from capacity.core.waiting import WaitingWork


class PoolKind(OpenEnum):
    AUTO_SCALING_GROUP = "auto-scaling-group"
    EKS_NODE_GROUP = "eks-node-group"
    KARPENTER = "karpenter"
    PARALLELCLUSTER = "parallelcluster"
    RAY = "ray"
    INSTANCES = "instances"  # instances that belong to nothing else


class Tool(OpenEnum):
    """What made the pool, and so the language of its fixes."""

    AWS_CLI = "aws-cli"
    EKSCTL = "eksctl"
    TERRAFORM = "terraform"
    TERRAFORM_EKS_MODULE = "terraform-eks-module"
    CLOUDFORMATION = "cloudformation"
    KARPENTER = "karpenter"
    PARALLELCLUSTER = "parallelcluster"
    RAY = "ray"
    KUBERNETES = "kubernetes"


@dataclass(frozen=True)
class LaunchSpec:
    """One way in which a pool starts an instance. A pool has one for each type that it lists."""

    instance_type: str | None
    weight: int | None = None
    image_id: str | None = None
    architecture: str | None = None  # the image's: "x86_64", "arm64"
    platform: str | None = None  # None: not known
    tenancy: str | None = "default"
    market: str = "on-demand"  # or "spot", "capacity-block", "interruptible-capacity-reservation"
    placement_group: PlacementGroup | None = None
    policy: ReservationPolicy = field(default_factory=ReservationPolicy)
    # False when the template is unread or a value unresolved, so that market, tenancy, placement
    # group and policy are mere defaults. Rules on those then answer "not checked".
    settings_known: bool = True
    template: TemplateVersion | None = None
    location: Location | None = None  # where a config file lists the type
    follows: str | None = None  # "$Latest" or "$Default", where no version number is named
    configuration: str | None = None  # the launch configuration that stands in for a template

    @classmethod
    def of_instance(cls, instance: Instance) -> LaunchSpec:
        return cls(
            instance_type=instance.instance_type,
            platform=instance.platform,
            tenancy=instance.tenancy,
            market=instance.market,
            placement_group=instance.placement_group,
            policy=instance.policy,
        )

    @property
    def markets(self) -> list[str]:
        """A group with distribution segments buys in several, which `market` joins with "+"."""
        return self.market.split("+")

    @property
    def uses_efa(self) -> bool:
        group, settings = self.placement_group, self.template.settings if self.template else {}
        interfaces = (value for path, value in settings.items() if path.endswith(".InterfaceType"))
        added_for_efa = group is not None and "efa" in group.added_by
        return added_for_efa or any(kind.startswith("efa") for kind in interfaces)


@dataclass(frozen=True, slots=True)
class Member:
    """An instance as its Auto Scaling group lists it."""

    instance_id: str
    instance_type: str | None
    state: str
    units: int = 1
    zone: str | None = None
    template_version: str | None = None
    booting_since: datetime | None = None  # where its launcher says

    @property
    def booting(self) -> bool:
        return self.state.startswith("Pending")

    @property
    def in_service(self) -> bool:
        """A member keeps its place while its root volume is replaced."""
        return self.state == "InService" or "RootVolume" in self.state


@dataclass(frozen=True)
class HealthIssue:
    code: str
    message: str
    resource_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class ScheduledAction:
    name: str
    starts_at: datetime | None = None  # of a recurring action, its next run
    desired: int | None = None
    min_size: int | None = None
    recurrence: str | None = None
    max_size: int | None = None


@dataclass(frozen=True)
class CountStep:
    """A pool's counts, which hold from `at` until the next step."""

    at: datetime
    requested: int
    obtained: int


@dataclass(frozen=True)
class Resize:
    """A change of a pool's desired capacity."""

    at: datetime
    cause: str  # in the launcher's own words
    ref: str
    by_policy: bool = False  # a scaling policy or a schedule made it
    by_hand: bool = False  # made with a call that no autoscaler uses


@dataclass(frozen=True)
class Taint:
    key: str
    value: str = ""
    effect: str = "NoSchedule"


@dataclass
class NodeSettings:
    """What a pool's Kubernetes nodes will look like."""

    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    ami_family: str | None = None  # "AL2", "AL2023", "Bottlerocket", "Windows"; None: not known
    max_pods: int | None = None
    kube_reserved: dict[str, str] = field(default_factory=dict)
    system_reserved: dict[str, str] = field(default_factory=dict)
    eviction_hard: dict[str, str] = field(default_factory=dict)
    labels_complete: bool = True  # False when labels or taints may be set where we cannot see
    kubelet_known: bool = True  # False when user data or a custom image may change reservations


@dataclass
class Pool:
    name: str  # a group's name, "cluster/nodegroup", "cluster/nodepool" or "cluster/queue/resource"
    kind: PoolKind
    tool: Tool = Tool.AWS_CLI
    requested: int | None = None  # None: not known, which is not zero
    obtained: int | None = None
    unit: str = "instances"  # or "units", "vcpu", "memory-mib"
    min_size: int | None = None
    max_size: int | None = None
    intended: int | None = None
    cluster: str | None = None
    region: str | None = None  # for a config file, which may name another than the account's
    launches: list[LaunchSpec] = field(
        default_factory=list
    )  # in the order listed; empty: not known
    places: list[SubnetOrZone] = field(
        default_factory=list
    )  # in the order listed; empty: not known
    on_demand_strategy: str | None = None  # None: no choice between types, or not known
    spot_strategy: str | None = None
    on_demand_base: int = 0
    on_demand_percent: int = 100  # above the base; 0 for a pool that is all Spot
    type_in_template: bool = False  # a node group that lists no types, as its template names one
    zone_strategy: str = "balanced-best-effort"
    node: NodeSettings | None = None  # set for every pool that supplies Kubernetes nodes
    tags: dict[str, str] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)  # of its launcher

    # Only for a pool in a config file. Keys of `locations` are "types", "placement_group",
    # "reservation", "market", "places", "strategy" and "size".
    location: Location | None = None
    locations: dict[str, Location] = field(default_factory=dict)

    # Only for a pool in an account.
    group_name: str | None = None
    created_at: datetime | None = None
    modified_at: datetime | None = None
    sets_placement_group: bool = False  # on the group itself, overriding the template
    status: str | None = None  # EKS's, or "Delete in progress"
    members: list[Member] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    ended: list[Instance] = field(default_factory=list)  # lately; a group has them in `instances`
    activities: list[Activity] = field(default_factory=list)  # newest first; rules read attempts
    health_issues: list[HealthIssue] = field(default_factory=list)
    suspended: dict[str, str] = field(default_factory=dict)  # process -> reason
    scheduled: list[ScheduledAction] = field(default_factory=list)
    source_template: str | None = None  # the user's template, of which EKS runs a copy
    source_version: str | None = None
    source_name: str | None = None
    other_tools: tuple[Tool, ...] = ()  # that may own it instead, where its traces leave doubt
    kubernetes_version: str | None = None  # a node group's, which may lag behind the cluster's
    release_version: str | None = None  # of EKS's image
    custom_image: bool = False
    spot_price_cap: str | None = None  # on the group itself
    ready: int | None = None  # Ready nodes, where the cluster was read
    registered: int | None = None  # of a Batch pool: hosts in its ECS cluster, where that was read
    launcher_ids: tuple[str, ...] = ()  # what its launcher's own API calls it, outermost first
    reports: list[LauncherReport] = field(default_factory=list)
    provisioning_minutes: int = 0  # while its launcher says that nodes are coming: for how long
    gap_since: datetime | None = None  # when earlier polls first saw obtained below requested
    attempts: list[LaunchAttempt] = field(default_factory=list)  # newest first
    # What `attempts` were made from, to tell when a script has changed `activities` since.
    activities_read: tuple[Activity, ...] = field(default=(), repr=False, compare=False)
    attempts_from: ResourceType = ResourceType.ACTIVITIES  # the data that shows its failed launches
    attempts_complete: bool = True  # False: that data lacks the result of its latest request
    # Without a desired capacity, a pool requests what it has plus what it is failing to launch.
    unfilled: int = 0
    requested_is_lower_bound: bool = False
    terminations: list[Termination] = field(default_factory=list)  # newest first
    unmet_since: datetime | None = None  # when it asked for its present count, if it never got it
    scaled_at: datetime | None = None  # when it last gained or lost an instance
    last_resize: Resize | None = None
    rolled_at: datetime | None = None  # the latest step of a rolling update
    waiting: list[WaitingWork] = field(default_factory=list)  # rules ask `analysis.waiting`
    selected_reservations: tuple[str, ...] = ()  # by its launcher, even those that it cannot use

    @property
    def live(self) -> bool:
        return self.location is None

    @property
    def deleting(self) -> bool:
        return (self.status or "").lower().startswith("delet")

    @property
    def uncounted(self) -> bool:
        """Its Auto Scaling group was not read, so we cannot see whether it is short."""
        return self.group_name is not None and self.obtained is None

    @property
    def demand_unseen(self) -> bool:
        """It launches by request, and those requests were not read."""
        return self.requested_is_lower_bound and self.requested is None and not self.unfilled

    @property
    def gap(self) -> int:
        if self.requested is None or self.obtained is None:
            return self.unfilled
        return max(0, self.requested - self.obtained)

    @property
    def has_nodes(self) -> bool:
        return bool(self.obtained or any(instance.alive for instance in self.instances))

    @property
    def instance_types(self) -> list[str]:
        return list(dict.fromkeys(x.instance_type for x in self.launches if x.instance_type))

    @property
    def buys_on_demand(self) -> bool:
        """Whether any of its capacity is not Spot, and so may use a reservation."""
        all_spot = bool(self.launches) and all(x.market == "spot" for x in self.launches)
        return not all_spot and bool(self.on_demand_percent or self.on_demand_base)

    @property
    def effective_launches(self) -> list[LaunchSpec]:
        """Its launches, with Spot as their market where the distribution buys nothing else."""
        if self.buys_on_demand:
            return self.launches
        return [replace(launch, market="spot") for launch in self.launches]

    @property
    def group_created_at(self) -> datetime | None:
        """Only a plain group's name can be used again. EKS makes a new one each time."""
        return self.created_at if self.kind is PoolKind.AUTO_SCALING_GROUP else None

    def launch_of(self, instance_type: str | None) -> LaunchSpec:
        """The launch of that type, or else the first."""
        listed = (launch for launch in self.launches if launch.instance_type == instance_type)
        return next(listed, None) or next(iter(self.launches), LaunchSpec(None))

    def locate(self, setting: str) -> Location | None:
        return self.locations.get(setting, self.location)


Launch = LaunchSpec  # the name under which 0.1.0 released it
