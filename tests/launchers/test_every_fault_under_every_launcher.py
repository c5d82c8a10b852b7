"""One fault gets one rule, count and cost, whoever launches."""

from dataclasses import dataclass, field

import pytest

from tests.support import autoscaled, kube
from tests.support.accounts import (
    FULL,
    GPU,
    Account,
    ago,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)
from tests.support.cloudtrail import LAUNCHERS, caller

NO_STOCK = ("InsufficientInstanceCapacity", no_capacity())
HAS, WANTS = 2, 5


@dataclass
class Fault:
    rule: str
    error: tuple
    template: dict = field(default_factory=dict)
    reservation: dict | None = None
    in_slots: bool = False


HELD = {"total": WANTS, "free": WANTS - HAS}
FAULTS = {
    "placement group": Fault(
        "placement-group-blocks-reservation", NO_STOCK, target() | in_group(), HELD, in_slots=True
    ),
    "another placement group": Fault(
        "placement-group-blocks-reservation",
        NO_STOCK,
        target() | in_group(),
        {"PlacementGroupArn": group_arn("other")},
    ),
    "not targeted": Fault("reservation-not-targeted", NO_STOCK, reservation={}),
    "opted out": Fault("reservation-opted-out", NO_STOCK, prefer("none"), {"match": "open"}),
    "wrong zone": Fault(
        "reservation-mismatch",
        ("InvalidParameterValue", "Capacity Reservation's attribute does not match with requested"),
        target(),
        {"zone": "b"},
    ),
    "reservation full": Fault(
        "reservation-exhausted",
        ("ReservationCapacityExceeded", FULL),
        target(),
        {"total": HAS, "free": 0},
        in_slots=True,
    ),
    "reservation expired": Fault(
        "reservation-inactive",
        ("ReservationCapacityExceeded", FULL),
        target(),
        {"State": "expired", "EndDate": ago(100)},
    ),
    "market type": Fault(
        "capacity-block-market-type",
        ("InvalidParameterValue", "The market type (purchasing) option is not valid."),
        target(),
        {"ReservationType": "capacity-block"},
    ),
    "no stock": Fault("insufficient-capacity", NO_STOCK),
    "no spot": Fault(
        "spot-unavailable",
        ("InsufficientInstanceCapacity", "There is no Spot capacity available that matches."),
        {"InstanceMarketOptions": {"MarketType": "spot"}},
    ),
    "quota": Fault(
        "quota-exceeded",
        (
            "VcpuLimitExceeded",
            "You have requested more than your current vCPU limit of 192 allows.",
        ),
    ),
    "addresses": Fault(
        "subnet-exhausted",
        ("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet-a"),
    ),
    "not offered": Fault(
        "type-not-offered",
        (
            "Unsupported",
            f"Your requested instance type ({GPU}) is not supported in your requested "
            "Availability Zone (us-east-1a).",
        ),
    ),
    "image": Fault(
        "launch-template-invalid", ("InvalidAMIID.NotFound", "The image id does not exist")
    ),
    "architecture": Fault(
        "architecture-mismatch",
        (
            "InvalidParameterValue",
            "The architecture 'x86_64' does not match the architecture 'arm64'",
        ),
    ),
    "blocked": Fault("account-restricted", ("Blocked", "This account is currently blocked.")),
    "denied": Fault(
        "launch-denied",
        ("UnauthorizedOperation", "You are not authorized to perform this operation."),
    ),
    "never seen": Fault("unexplained-shortfall", ("Novel", "The moon is in the wrong phase.")),
}


def account_with(fault):
    account = Account()
    account.price(GPU, 20)
    account.offer(GPU, "abc")
    if fault.reservation is not None:
        account.reservation(**fault.reservation)
    slots = {"slot": "cr-1"} if fault.in_slots else {}
    return account, slots


def under_a_group(fault):
    account, slots = account_with(fault)
    account.group(WANTS, template=fault.template)
    account.members(HAS, **slots)
    account.fails(fault.error[1])
    return account.diagnose().causes()["pool"]


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_cause_is_the_one_that_a_group_gets(fault, launcher):
    account, slots = account_with(fault)
    launcher.template(account, **fault.template)
    launcher.launch(account, 200, HAS, HAS, **slots)
    for minutes in (25, 13, 1):
        launcher.launch(account, minutes, WANTS - HAS, error=fault.error)

    diagnosis = account.diagnose()
    (pool,) = diagnosis.snapshot.pools
    assert (pool.name, pool.requested, pool.obtained) == (launcher.pool, WANTS, HAS)
    (cause,) = (finding for finding in diagnosis.findings if finding.severity == "error")
    of_a_group = under_a_group(fault)
    assert (cause.subject, cause.rule, of_a_group.rule) == (pool.name, fault.rule, fault.rule)
    assert (cause.usd_per_hour, cause.confidence) == (
        of_a_group.usd_per_hour,
        of_a_group.confidence,
    )
    assert cause.since.isoformat() == ago(25)
    assert caller("launcher") in str(cause.evidence)
    assert pool.attempts[0].request_id in str(cause.evidence)
    assert "reservation-idle" not in {finding.rule for finding in diagnosis.findings}


def under_an_autoscaler(fault, desired):
    cluster = autoscaled.Cluster(autoscaled.autoscaler())
    cluster.objects += [kube.pending("400Gi", name=f"align-{n}") for n in range(WANTS - HAS)]
    cluster.price(GPU, 20)
    cluster.offer(GPU, "abc")
    if fault.reservation is not None:
        cluster.reservation(**fault.reservation)
    cluster.pool(0, type=GPU)
    cluster.records["LaunchTemplateVersions"][-1]["LaunchTemplateData"] |= fault.template
    cluster.last["DesiredCapacity"] = desired
    cluster.members(HAS, **({"slot": "cr-1"} if fault.in_slots else {}))
    for instance in (member["InstanceId"] for member in cluster.last["Instances"]):
        cluster.objects.append(kube.node(instance, instance=instance, type=GPU, labels={"a": "b"}))
    cluster.fails(fault.error[1], 12, 25, aim=WANTS)
    return cluster.diagnose().causes()["pool"]


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_lowered_request_changes_neither_cause_nor_cost_nor_fix(fault):
    lowered, standing = (under_an_autoscaler(fault, desired) for desired in (HAS, WANTS))
    assert lowered.rule == fault.rule
    assert (lowered.summary, lowered.usd_per_hour) == (standing.summary, standing.usd_per_hour)
    assert lowered.fix.change == standing.fix.change


KEY = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"
DEATHS = {
    KEY: "kms-key-unusable",
    "Client.InternalError: Client error on launch": "kms-key-unusable",
    "Client.VolumeLimitExceeded: Volume limit exceeded": "quota-exceeded",
    "Client.InvalidSnapshot.NotFound: The snapshot was not found": "launch-template-invalid",
    "Client.UserInitiatedShutdown: User initiated shutdown": None,
    "Server.SpotInstanceTermination: Spot instance termination": None,
}


def launches_end(launcher, reason):
    account = Account()
    launcher.template(account)
    for minutes in (25, 15, 8):
        launcher.launch(account, minutes, 2, 2, state="terminated", StateReason={"Message": reason})
    return account


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
@pytest.mark.parametrize(("reason", "rule"), DEATHS.items())
def test_an_instance_that_dies_at_boot_is_a_failed_launch(reason, rule, launcher):
    account = launches_end(launcher, reason)
    (pool,) = account.diagnose().snapshot.pools
    assert account.verdicts() == ([f"error {rule}"] if rule else [])
    assert (pool.requested, pool.obtained) == (2 if rule else 0, 0)


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
def test_deaths_at_boot_are_history_once_instances_last(launcher):
    account = launches_end(launcher, KEY)
    launcher.launch(account, 5, 2, 2)
    assert account.verdicts() == []


def test_a_groups_deaths_at_boot_are_history_too():
    account = Account()
    account.group(2)
    dead = {"state": "terminated", "tags": {"aws:autoscaling:groupName": "pool"}}
    for minutes in (45, 40, 35):
        account.instance(minutes=minutes, StateReason={"Message": KEY}, **dead)
    account.members(2, minutes=20)
    assert account.verdicts() == []
