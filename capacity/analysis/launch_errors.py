"""The one table that interprets AWS's failure texts."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from capacity.core.attempts import ErrorType, LaunchAttempt

# These say that something ran out and not why, so placement and reservations are asked first.
VAGUE = frozenset({ErrorType.NO_CAPACITY, ErrorType.UNFULFILLABLE, ErrorType.RESERVATION_FULL})
QUOTAS = frozenset(
    {ErrorType.VCPU_QUOTA, ErrorType.SPOT_QUOTA, ErrorType.INSTANCE_QUOTA, ErrorType.FLEET_QUOTA}
)

# The first match wins, so specific texts stand before vague ones that may accompany them.
_PATTERNS: tuple[tuple[ErrorType, tuple[str, ...]], ...] = (
    (ErrorType.KMS_KEY, ("InvalidKMSKey", r"\bKMS key")),
    (ErrorType.SPOT_QUOTA, ("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")),
    (ErrorType.VCPU_QUOTA, ("VcpuLimitExceeded", "current vCPU limit")),
    (ErrorType.FLEET_QUOTA, ("MaxFleetCountExceeded", "quota for maximum Fleet Requests")),
    (
        ErrorType.INSTANCE_QUOTA,
        (
            r"instance\(s\) are already running",
            r"\bInstanceLimitExceeded",
            "your current instance limit",
            r"quota allows for \d+ more running instance",
        ),
    ),
    (
        ErrorType.NO_ADDRESSES,
        ("InsufficientFreeAddresses", "enough free addresses", "sufficient free Ipv4 addresses"),
    ),
    (
        ErrorType.ACCOUNT_RESTRICTED,
        (
            "eligible for Free Tier",
            "OptInRequired",
            "accept terms and subscribe",
            "ServiceLinkedRoleCreationNotPermitted",
            "create the service-linked role",
            "account is currently (blocked|being verified)",
            "PendingVerification",
            "not subscribed to this service",
        ),
    ),
    (ErrorType.ARCHITECTURE, ("does not match the architecture",)),
    (ErrorType.GROUP_IN_OTHER_ZONE, ("in use in another availability zone",)),
    (
        ErrorType.GROUP_LIMIT,
        (
            "Placement groups may not be used with",
            "placement groups? (is|are) not supported",
            "spread placement group.{0,120}(limit|maximum|seven)",
            "(limit|maximum).{0,120}spread placement group",
        ),
    ),
    (ErrorType.RESERVATION_NOT_STARTED, ("is not active yet",)),
    (ErrorType.RESERVATION_MISMATCH, ("Reservation's attribute does not match",)),
    (
        ErrorType.RESERVATION_GONE,
        (
            r"InvalidCapacityReservationId\.NotFound",
            r"capacity reservation (ID )?\S+ (was not found|does not exist)",
        ),
    ),
    (ErrorType.MARKET_TYPE, (r"market type \(purchasing\) option is not valid",)),
    (
        ErrorType.TYPE_NOT_OFFERED,
        (
            "not supported in (your|the) requested Availability Zone",
            "Ec2InstanceTypeDoesNotExist",
            "instance types? (does|do) not exist",
        ),
    ),
    (ErrorType.SPOT_PRICE, ("SpotMaxPriceTooLow", "Spot request price of")),
    (ErrorType.NO_SPOT_CAPACITY, ("no Spot capacity available", "Spot request was not fulfilled")),
    (
        ErrorType.RESERVATION_FULL,
        ("ReservationCapacityExceeded", "sufficient compatible and available capacity"),
    ),
    (
        ErrorType.NO_CAPACITY,
        (
            "Insufficient(Instance|Host)?Capacity",
            r"do not have sufficient \S+ capacity",
            r"\bInsufficient capacity",
        ),
    ),
    (
        ErrorType.INVALID_TEMPLATE,
        (
            r"\b(AMI|image|key pair|security group|snapshot|launch template|placement group|subnet"
            r"|instance profile)\b.{0,200}(does not exist|do not exist|not found|is unknown)",
            r"\bAMI \S+ is (pending|disabled)",
            r"Invalid(AMIID|KeyPair|Group|Snapshot|SubnetID|LaunchTemplate\w*|PlacementGroup)\.",
            "InvalidBlockDeviceMapping|Invalid device name|smaller than +snapshot",
            "Invalid IAM Instance Profile|parameter iamInstanceProfile",
            "Not authorized for images",
            "belong to different networks",
            "either a CapacityReservationId or a CapacityReservationPreference",
            "are not supported for your requested configuration",
            "InvalidParameterCombination",
            "valid fully-formed launch template",
            "(AmiId|Ec2SecurityGroup|Ec2LaunchTemplate|Ec2Subnet|IamInstanceProfile)NotFound",
        ),
    ),
    (ErrorType.UNSUPPORTED, ("configuration is currently not supported",)),
    (ErrorType.CLIENT_ERROR, (r"Client\.InternalError",)),
    (ErrorType.UNFULFILLABLE, ("UnfulfillableCapacity", "Unable to fulfill capacity")),
)
_TABLE = [(kind, re.compile("|".join(patterns), re.IGNORECASE)) for kind, patterns in _PATTERNS]
_TYPE = re.compile(r"(?:sufficient |instance type \(|of type ')([a-z][\w-]*\.[\w-]+)")
_ZONE = re.compile(r"(?:you requested|requested Availability Zone) \(([a-z0-9-]+)\)")


@lru_cache(maxsize=4096)
def error_type(text: str) -> ErrorType:
    return next((kind for kind, pattern in _TABLE if pattern.search(text)), ErrorType.UNKNOWN)


def classified(attempt: LaunchAttempt) -> LaunchAttempt:
    """A failed attempt with its error type, and the market, type and zone that its text names."""
    market, instance_type, zone = _named_in(attempt.message)
    return replace(
        attempt,
        error_type=error_type(attempt.text),
        market=attempt.market or market,
        instance_type=instance_type or attempt.instance_type,
        zone=zone or attempt.zone,
    )


@lru_cache(maxsize=4096)
def _named_in(text: str) -> tuple[str | None, str | None, str | None]:
    market = "on-demand" if "launch On-Demand" in text else "spot" if "Spot" in text else None
    instance_type, zone = _TYPE.search(text), _ZONE.search(text)
    return market, instance_type and instance_type[1], zone and zone[1]
