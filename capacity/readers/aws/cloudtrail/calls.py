"""A call that asks EC2 for instances, as CloudTrail recorded it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from capacity.core.resources import ReservationPolicy


@dataclass(frozen=True)
class TemplateReference:
    id: str | None = None
    name: str | None = None
    version: str | None = None


@dataclass(frozen=True)
class Override:
    """One way to launch that a call allows. What it leaves out comes from its template."""

    template: TemplateReference | None = None
    instance_type: str | None = None
    subnet_id: str | None = None
    zone: str | None = None
    image_id: str | None = None
    placement_group: str | None = None
    placement_group_id: str | None = None
    tenancy: str | None = None
    policy: ReservationPolicy | None = None
    weight: float = 1


@dataclass(frozen=True)
class CallError:
    code: str
    message: str
    override: Override = field(default_factory=Override)  # which one failed, where a fleet says
    market: str | None = None


@dataclass(frozen=True)
class Launched:
    id: str
    override: Override


@dataclass
class LaunchCall:
    event_id: str
    at: datetime
    request_id: str
    caller: str  # the principal's ARN
    user_agent: str
    # In instances. None where CloudTrail left out the request or the response for its size.
    asked: int | None = None
    launched: list[Launched] | None = None
    errors: list[CallError] = field(default_factory=list)
    overrides: list[Override] = field(default_factory=list)  # by priority, if they have one
    tags: dict[str, str] | None = None  # for its instances; None: the request was left out
    market: str | None = None
    allocation_strategy: str | None = None
    restarts: tuple[str, ...] = ()  # the stopped instances that StartInstances names

    @property
    def filled(self) -> bool:
        return bool(self.launched) and len(self.launched or ()) >= (self.asked or 0)

    @property
    def tried(self) -> list[Override]:
        """Those that the response names."""
        return [*(e.override for e in self.errors), *(i.override for i in self.launched or ())]

    @property
    def role(self) -> str:
        """The caller without its session name, which differs between a launcher's restarts."""
        return self.caller.rpartition("/")[0] if ":assumed-role/" in self.caller else self.caller
