"""Pools as AWS would run them. Each keeps the truth that alerts are later checked against."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

MINUTE = timedelta(minutes=1)
ZONE = "us-east-1a"
PLACEMENT, EXHAUSTED = "placement-group-blocks-reservation", "reservation-exhausted"
CAPACITY, QUOTA, ADDRESSES = "insufficient-capacity", "quota-exceeded", "subnet-exhausted"
TEMPLATE, SUSPENDED = "launch-template-invalid", "launch-suspended"
NO_CAPACITY = (
    "InsufficientInstanceCapacity",
    "We currently do not have sufficient {type} capacity in the Availability Zone you requested "
    f"({ZONE}). Our system will be working on provisioning additional capacity.",
)
ERRORS = {  # by the rule that names the cause, in the order in which AWS meets them
    TEMPLATE: ("InvalidKeyPair.NotFound", "The key pair 'gone' does not exist"),
    QUOTA: (
        "VcpuLimitExceeded",
        "You have requested more vCPU capacity than your current vCPU limit of 192 allows for the "
        "instance bucket that the specified instance type belongs to.",
    ),
    ADDRESSES: (
        "InsufficientFreeAddressesInSubnet",
        "There are not enough free addresses in subnet '{subnet}' to satisfy the requested number "
        "of instances.",
    ),
    PLACEMENT: NO_CAPACITY,
    CAPACITY: NO_CAPACITY,
    EXHAUSTED: (
        "ReservationCapacityExceeded",
        "The requested reservation does not have sufficient compatible and available capacity for "
        "this request.",
    ),
}


@dataclass
class Node:
    id: str
    launched_at: datetime
    ready_at: datetime
    version: int
    subnet: str


@dataclass
class Shortfall:
    """From the first launch that fails until none does."""

    start: datetime
    causes: dict[str, datetime] = field(default_factory=dict)  # each with its first failure
    stopped: datetime | None = None  # the missing nodes were launched, or are no longer wanted
    healed: datetime | None = None  # and have booted
    lowered: bool = False

    def __repr__(self):
        times = {**self.causes, "lowered" if self.lowered else "stopped": self.stopped}
        return "(" + ", ".join(f"{name} {at:%H:%M:%S}" for name, at in times.items() if at) + ")"


class Pool:
    """A subclass writes launches and terminations down as its launcher does."""

    serial = count(1)
    lag = timedelta()  # the most by which AWS reports a failed launch late
    lingers = timedelta()  # how long a request that is withdrawn still seems to stand

    def __init__(self, account, name, instance_type, size, *, reserved=False, churn=0.0):
        self.account, self.random = account, account.random
        self.name, self.type, self.size, self.churn = name, instance_type, size, churn
        number = next(self.serial)
        self.template_id, self.subnet = f"lt-{number:017x}", f"subnet-{number:017x}"
        self.reservation_id = f"cr-{number:017x}" if reserved else None
        self.slots = size + 8
        self.desired, self.boot_minutes, self.retry_minutes = size, (1, 5), (1, 6)
        self.blockers: set[str] = set()
        self.versions, self.nodes, self.shortfalls = [], [], []
        self.ended = []  # (time, node), for those that DescribeInstances still lists
        self.counts = {}  # (obtained, desired) by time
        self.retry_at = long_ago = account.now - timedelta(days=3)
        self.edit_template(long_ago)
        self._add_nodes(size, long_ago)

    @property
    def shortfall(self):
        last = self.shortfalls[-1] if self.shortfalls else None
        return last if last and not last.stopped else None

    @property
    def obtained(self):
        return sum(node.ready_at <= self.account.now for node in self.nodes)

    @property
    def tags(self):
        return {}

    def edit_template(self, at=None):
        """A new version, which has the faults that are among the blockers now."""
        data = {"ImageId": "ami-1", "InstanceType": self.type}
        if self.reservation_id:
            target = {"CapacityReservationId": self.reservation_id}
            data["CapacityReservationSpecification"] = {"CapacityReservationTarget": target}
        if PLACEMENT in self.blockers:
            data["Placement"] = {"GroupName": "tight"}
        if TEMPLATE in self.blockers:
            data["KeyName"] = "gone"
        self.versions.append((at or self.account.now, data))

    def resize(self, desired):
        at = self.account.now
        if desired < self.desired and self.shortfall:
            self.shortfall.lowered = True
        self.desired, self.retry_at = desired, at
        while len(self.nodes) > desired:
            self.terminated(self.nodes.pop(0), at, scaled_in=True)
        if len(self.nodes) == desired:
            self._stop_failing(at)

    def lose(self, number, at=None):
        """The replacement follows within a minute and a half."""
        at = at or self.account.now
        for node in [node for node in self.nodes if node.ready_at <= at][:number]:
            self.nodes.remove(node)
            self.terminated(node, at, scaled_in=False)
        if not self.shortfall and self.retry_at <= at:
            self.retry_at = at + self.random.uniform(0.1, 1.5) * MINUTE

    def advance(self, since, now):
        """What happens after `since`, up to and including `now`."""
        self._launch_if_due(since, now)
        if self.random.random() < self.churn and not self.blockers and not self.shortfall:
            self.lose(1, now - timedelta(seconds=self.random.randint(1, 5)))
        self.counts[now] = (self.obtained, self.desired)

    def _launch_if_due(self, since, now):
        missing = self.desired - len(self.nodes)
        if missing > 0 and SUSPENDED in self.blockers:
            self._fail(SUSPENDED, since)
            return
        if missing <= 0 or self.retry_at > now - timedelta(seconds=10):
            return
        at = max(self.retry_at, since + timedelta(seconds=2)).replace(microsecond=0)
        cause = next((rule for rule in ERRORS if rule in self.blockers), None)
        got = 0 if cause else missing
        if self.reservation_id and not cause and len(self.nodes) + missing > self.slots:
            cause, got = EXHAUSTED, max(0, self.slots - len(self.nodes))
        had, error = len(self.nodes), None
        if cause:
            code, text = ERRORS[cause]
            error = code, text.format(type=self.type, subnet=self.subnet)
            self._fail(cause, at)
            self.retry_at = at + self.random.uniform(*self.retry_minutes) * MINUTE
        self.launched(at, had, self._add_nodes(got, at), error)
        if not cause:
            self._stop_failing(at)

    def _add_nodes(self, number, at):
        new = []
        for _ in range(number):
            ready_at = at + self.random.uniform(*self.boot_minutes) * MINUTE
            name = f"i-{next(self.serial):017x}"
            new.append(Node(name, at, ready_at, len(self.versions), self.subnet))
        self.nodes += new
        return new

    def _fail(self, cause, at):
        if not self.shortfall:
            self.shortfalls.append(Shortfall(at))
        self.shortfall.causes.setdefault(cause, at)

    def _stop_failing(self, at):
        if shortfall := self.shortfall:
            shortfall.stopped = at
            shortfall.healed = max([at, *(node.ready_at for node in self.nodes)])

    def launched(self, at, had, nodes, error):
        raise NotImplementedError

    def terminated(self, node, at, *, scaled_in):
        pass
