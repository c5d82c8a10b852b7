"""What rules know of launches and terminations, whichever launcher made or reported them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from capacity.core.open_enum import OpenEnum


class ErrorType(StrEnum):
    """Why a launch failed. `analysis.launch_errors` maps AWS's codes and texts to these."""

    NO_CAPACITY = "no-capacity"
    UNFULFILLABLE = "unfulfillable"
    NO_SPOT_CAPACITY = "no-spot-capacity"
    SPOT_PRICE = "spot-price"
    VCPU_QUOTA = "vcpu-quota"
    SPOT_QUOTA = "spot-quota"
    INSTANCE_QUOTA = "instance-quota"
    FLEET_QUOTA = "fleet-quota"
    VOLUME_QUOTA = "volume-quota"  # EBS storage or IOPS
    INTERFACE_QUOTA = "interface-quota"
    NO_VOLUME_CAPACITY = "no-volume-capacity"
    THROTTLED = "throttled"  # the API's request rate, which is no quota on instances
    NO_ADDRESSES = "no-addresses"
    TYPE_NOT_OFFERED = "type-not-offered"
    UNSUPPORTED = "unsupported"
    ACCOUNT_RESTRICTED = "account-restricted"
    INVALID_TEMPLATE = "invalid-template"
    ARCHITECTURE = "architecture"
    KMS_KEY = "kms-key"
    CLIENT_ERROR = "client-error"
    RESERVATION_FULL = "reservation-full"
    RESERVATION_MISMATCH = "reservation-mismatch"
    RESERVATION_NOT_STARTED = "reservation-not-started"
    RESERVATION_GONE = "reservation-gone"
    MARKET_TYPE = "market-type"
    GROUP_IN_OTHER_ZONE = "group-in-other-zone"
    GROUP_LIMIT = "group-limit"
    DENIED = "denied"  # by IAM or a service control policy
    # RunInstances or a fleet gave fewer instances than asked, and no error. The attempt's
    # `message` is then ours, and is never quoted as AWS's words.
    PARTIAL = "partial"
    UNKNOWN = "unknown"


class AttemptSource(OpenEnum):
    SCALING_ACTIVITY = "scaling activity"
    CLOUDTRAIL = "CloudTrail event"
    NODE_CLAIM = "NodeClaim"
    EVENT = "Kubernetes Event"
    KARPENTER_LOG = "Karpenter log"
    HEALTH_ISSUE = "EKS health issue"


class Outcome(StrEnum):
    LAUNCHING = "launching"
    LAUNCHED = "launched"
    FAILED = "failed"  # and nothing since has made up for it
    ABANDONED = "abandoned"  # failed, and the request was lowered afterwards
    OVERCOME = "overcome"  # failed, and the request was filled then or later


@dataclass(frozen=True, slots=True)
class LaunchAttempt:
    """One try to start instances. A call with several errors gives one record for each."""

    at: datetime | None  # None: the source gives no time
    source: AttemptSource
    ref: str  # the id of the activity, event or object that reports it
    outcome: Outcome
    asked: int | None = None  # in the pool's unit; None: the source does not say
    got: int | None = None
    desired: int | None = None  # the capacity that the pool was trying to reach
    code: str = ""
    message: str = ""
    error_type: ErrorType = ErrorType.UNKNOWN
    market: str | None = None  # "spot" or "on-demand", where the source says
    instance_type: str | None = None
    zone: str | None = None
    subnet_id: str | None = None
    instance_ids: tuple[str, ...] = ()
    died_at_boot: bool = False
    caller: str = ""  # the ARN of the principal
    request_id: str = ""
    template_name: str = ""  # where the call names its launch template so

    @property
    def failed(self) -> bool:
        return self.outcome not in (Outcome.LAUNCHING, Outcome.LAUNCHED)

    @property
    def text(self) -> str:
        """AWS's words, with the code."""
        known = not self.code or self.code in self.message
        return self.message if known else f"{self.code}: {self.message}".removesuffix(": ")


LOOP_LENGTH = 3  # so many young instances that end within an hour are a launch loop


class TerminationReason(StrEnum):
    FAILED_BOOTSTRAP = "failed-bootstrap"  # it shut itself down, or its launcher gave up on it
    FAILED_HEALTH_CHECK = "failed-health-check"
    FOUND_STOPPED = "found-stopped"  # which is also how AWS logs its own reclaims
    OTHER = "other"  # such as a refresh, a Spot interruption, or its maximum lifetime


@dataclass(frozen=True, slots=True)
class Termination:
    """An instance that ended without the pool having asked for fewer."""

    instance_id: str
    at: datetime
    reason: TerminationReason
    message: str
    ref: str
