"""AWS resources, reduced to what rules read. Enums that AWS extends stay plain text."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from capacity.core.coverage import ResourceType
from capacity.core.documents import Location

LINUX = "Linux/UNIX"
HYPERPOD = "SageMaker HyperPod"  # a training plan's platform is what the plan was bought for
SAGEMAKER_PREFIX = "ml."  # of its instance types, which are otherwise EC2's
# The states of a reservation that has yet to start. Every new Capacity Block awaits its payment.
UPCOMING_STATES = ("scheduled", "pending", "assessing", "delayed", "payment-pending")


@dataclass(frozen=True)
class SubnetOrZone:
    """Somewhere to launch. Zone names differ between accounts and zone ids do not."""

    subnet_id: str | None = None
    zone: str | None = None
    zone_id: str | None = None

    @property
    def zone_label(self) -> str:
        if self.zone and self.zone_id:
            return f"{self.zone} ({self.zone_id})"
        return self.zone or self.zone_id or "an unknown zone"


@dataclass(frozen=True)
class Subnet:
    id: str
    place: SubnetOrZone
    vpc_id: str | None = None
    free_addresses: int | None = None  # None for an IPv6-only subnet
    purpose: tuple[str, ...] = ()  # signs of what it is for, such as "public"


@dataclass(frozen=True)
class PlacementGroup:
    """An EC2 placement group. Ray's are gangs, a different thing."""

    name: str | None = None
    id: str | None = None
    arn: str | None = None
    strategy: str | None = None
    added_by: str = ""  # in a config, what adds it unasked: "eksctl adds one for efaEnabled"
    unless: str = ""  # when a tool's version decides: "eksctl 0.205.0 and later add none"

    @property
    def label(self) -> str:
        return self.name or self.id or "(unnamed)"


@dataclass(frozen=True)
class ReservationPolicy:
    """Which reservations a launch may use, after the group's settings have met the template's."""

    opted_out: bool = False
    reservation_ids: tuple[str, ...] = ()
    group_arns: tuple[str, ...] = ()
    required: bool = False  # the launch fails when no slot is free, and buys no On-Demand
    set_on_group: bool = False
    # Its launcher selects the reservations, and launches into each with the right zone and market.
    by_selector: bool = False

    @classmethod
    def of_template(
        cls,
        preference: str | None = None,
        reservation_id: str | None = None,
        group_arn: str | None = None,
    ) -> ReservationPolicy:
        return cls(
            opted_out=preference == "none",
            reservation_ids=(reservation_id,) if reservation_id else (),
            group_arns=(group_arn,) if group_arn else (),
            required=preference == "capacity-reservations-only"
            or (bool(reservation_id) and preference != "none"),
        )

    def under_group(
        self,
        preference: str | None,
        reservation_ids: tuple[str, ...] = (),
        group_arns: tuple[str, ...] = (),
    ) -> ReservationPolicy:
        """Apply an Auto Scaling group's own CapacityReservationSpecification."""
        own_target = bool(reservation_ids or group_arns)
        if preference in (None, "default") and not own_target:
            return self
        return ReservationPolicy(
            opted_out=preference == "none",
            reservation_ids=reservation_ids if own_target else self.reservation_ids,
            group_arns=group_arns if own_target else self.group_arns,
            required=preference == "capacity-reservations-only"
            or (preference in (None, "default") and bool(reservation_ids)),
            set_on_group=True,
        )

    @property
    def has_target(self) -> bool:
        return bool(self.reservation_ids or self.group_arns)


def listing_of(instance_type: str | None) -> ResourceType:
    """The data that lists reservations of this type."""
    of_sagemaker = (instance_type or "").startswith(SAGEMAKER_PREFIX)
    return ResourceType.TRAINING_PLANS if of_sagemaker else ResourceType.RESERVATIONS


@dataclass
class Reservation:
    id: str  # for one that a config file declares, its address there
    instance_type: str | None
    place: SubnetOrZone
    total: int  # a scheduled Capacity Block's size too, which AWS keeps in a tag
    available: int
    state: str = "active"
    platform: str | None = LINUX
    tenancy: str | None = "default"
    targeted: bool = False
    is_block: bool = False
    interruptible: bool = False
    placement_group: PlacementGroup | None = None
    owner: str | None = None
    shared: bool = False  # another account owns it, so its placement group is hidden from us
    billed_to_us: bool = True
    arn: str | None = None
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    group_arns: tuple[str, ...] | None = None  # resource groups; None when they were not read
    reached_through: tuple[str, ...] = ()  # resource groups that its occupants show it to be in
    used_by: dict[str, int] = field(default_factory=dict)  # slots by account, where that was read
    standby: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    location: Location | None = None  # set when a config file declares it
    unlisted: bool = False  # this poll missed it, so it stands as the last poll saw it
    fleet_id: str | None = None  # the Capacity Reservation Fleet that manages it
    committed_until: datetime | None = None  # it is charged until then, even if it is cancelled
    is_training_plan: bool = False  # SageMaker's, which EC2 does not know. `is_block` is set too.
    prepaid_rate: Rate | None = None  # of one slot, where AWS gives the fee

    @property
    def listed_by(self) -> ResourceType:
        return listing_of(self.instance_type)

    @property
    def noun(self) -> str:
        if self.is_training_plan:
            return "training plan"
        return "Capacity Block" if self.is_block else "reservation"

    @property
    def free(self) -> int:
        """Slots that exist now and stand empty."""
        return self.available if self.state == "active" and self.location is None else 0

    @property
    def upcoming(self) -> bool:
        return self.state in UPCOMING_STATES

    @property
    def current(self) -> bool:
        """Active, or yet to start."""
        return self.state == "active" or self.upcoming

    def is_late(self, now: datetime) -> bool:
        overdue = self.starts_at is not None and now - self.starts_at > timedelta(minutes=30)
        return self.state == "delayed" or (self.upcoming and overdue)

    @property
    def market(self) -> str:
        """The market type that a launch into it needs."""
        if self.interruptible:
            return "interruptible-capacity-reservation"
        return "capacity-block" if self.is_block and not self.is_training_plan else "on-demand"

    @property
    def used(self) -> int:
        return self.total - self.available if self.state == "active" else 0


@dataclass(slots=True)
class Instance:
    id: str
    instance_type: str
    state: str
    place: SubnetOrZone
    launched_at: datetime | None = None
    market: str = "on-demand"
    platform: str | None = None  # in the vocabulary of reservations
    tenancy: str | None = "default"
    image_id: str | None = None
    placement_group: PlacementGroup | None = None
    reservation_id: str | None = None  # the one that it occupies
    policy: ReservationPolicy = field(default_factory=ReservationPolicy)  # what it asked for
    state_reason: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    ended_at: datetime | None = None  # where EC2 says

    @property
    def alive(self) -> bool:
        return self.state in ("pending", "running")

    @property
    def pays_on_demand(self) -> bool:
        return self.state == "running" and self.market == "on-demand" and not self.reservation_id


@dataclass(frozen=True, slots=True)
class Activity:
    """One Auto Scaling activity, in AWS's own words."""

    id: str
    group: str
    started_at: datetime
    status: str
    description: str = ""
    cause: str = ""
    message: str = ""
    ended_at: datetime | None = None
    zone: str | None = None
    subnet_id: str | None = None

    @property
    def is_launch(self) -> bool:
        """A launch into the group. One into its warm pool adds no node."""
        return self.description.startswith("Launching") and "into warm pool" not in self.description

    @property
    def is_failed_launch(self) -> bool:
        return self.is_launch and self.status in ("Failed", "Cancelled")


@dataclass(frozen=True)
class TemplateVersion:
    id: str
    name: str
    version: int
    is_default: bool = False
    created_at: datetime | None = None
    created_by: str | None = None
    settings: dict[str, str] = field(default_factory=dict)  # dotted path -> value; no user data

    @property
    def label(self) -> str:
        return f"{self.id} version {self.version}"


@dataclass(frozen=True)
class Image:
    id: str
    architecture: str | None = None
    platform: str | None = None
    state: str = "available"


@dataclass(frozen=True)
class InstanceType:
    name: str
    vcpus: int | None = None
    memory_mib: int | None = None
    architectures: tuple[str, ...] = ()
    gpus: int = 0
    gpu_name: str | None = None
    gpu_maker: str | None = None
    neuron_devices: int = 0
    network_interfaces: int | None = None  # on the default network card
    addresses_per_interface: int | None = None
    efa: bool | None = None
    placement_strategies: tuple[str, ...] | None = None
    usage_classes: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Rate:
    """What one instance or reserved slot costs, and who says so."""

    usd_per_hour: float
    source: str  # "On-Demand list price of p3dn.24xlarge in us-east-1"
    estimate: bool = True  # a list price ignores discounts


Place = SubnetOrZone  # the name under which 0.1.0 released it
