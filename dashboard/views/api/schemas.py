"""What the API answers. These names are public, so they are spelt out and never generated."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

STALE = "Its data has not been read lately, so this is only the last that was known."
COST = "What it costs an hour. Null if no price is known."


class Placed(BaseModel):
    id: int
    source: str
    account_id: str | None
    region: str


class Pool(Placed):
    name: str
    kind: str
    unit: str = Field(description="Of the counts: instances, unless the group uses weights.")
    instance_type: str | None = Field(description="The first that the pool lists.")
    requested: int | None
    obtained: int | None
    reserved: int | None
    ready: int | None = Field(description="Ready Kubernetes nodes.")
    nodes_missing: int | None = Field(description="0 while a gap is expected, as in a scale-up.")
    health: str = Field(description="error, warning, stale, unknown, waiting or healthy.")
    rule: str | None
    summary: str | None
    usd_per_hour: float | None = Field(description=COST)
    observed_at: datetime | None
    stale: bool = Field(description=STALE)


class Incident(Placed):
    subject: str
    pool_id: int | None
    state: str = Field(description="open or resolved. Acknowledging leaves it open.")
    rule: str
    confidence: str
    summary: str
    requested: int | None = Field(description="As of the latest poll that showed the error.")
    obtained: int | None
    usd_per_hour: float | None = Field(description=COST)
    started_at: datetime
    opened_at: datetime
    frozen_since: datetime | None = Field(description="Set while it cannot be checked.")
    resolved_at: datetime | None
    ending: str | None = Field(
        description="recovered, request-lowered, resource-deleted or unwatched."
    )
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    owner: str | None
    url: str


class Fix(BaseModel):
    summary: str
    snippet: str | None = Field(description="A command or a piece of config, to copy.")
    replaces_nodes: bool
    notes: list[str] = Field(description="What the change costs, and how it was checked.")


class IncidentDetail(Incident):
    evidence: list[str]
    fix: Fix


class Finding(Placed):
    subject: str
    rule: str
    severity: str = Field(description="error, warning or info.")
    confidence: str = Field(description="confirmed, likely or possible.")
    summary: str
    evidence: list[str]
    fix: Fix
    usd_per_hour: float | None = Field(description=COST)
    first_seen_at: datetime
    stale: bool = Field(description=STALE)


class Rate(BaseModel):
    usd_per_hour: float = Field(description="Of one slot.")
    source: str
    estimate: bool


class Reservation(Placed):
    reservation_id: str
    owner: str | None
    shared: bool = Field(description="Seen from an account that does not own it.")
    state: str
    capacity_block: bool
    standby: bool
    instance_type: str | None
    zone: str | None
    zone_id: str | None
    total: int
    used: int
    free: int
    starts_at: datetime | None
    ends_at: datetime | None
    rate: Rate | None
    observed_at: datetime | None
    stale: bool = Field(description=STALE)


class LedgerEntry(BaseModel):
    month: str = Field(description="In UTC, such as 2026-03.")
    account_id: str | None = Field(description="The reservation's owner.")
    region: str
    reservation_id: str
    instance_type: str | None
    part: str = Field(description="used, blocked, never-requested, standby or unobserved.")
    cause: str | None = Field(description="The rule that explains blocked hours.")
    hours: float
    gpu_hours: float
    usd: float | None = Field(description="Null if no price is known.")
    rate: Rate | None


class Source(BaseModel):
    id: int
    name: str
    kind: str = Field(description="aws, import or demo.")
    account_id: str | None
    regions: list[str]
    profile: str | None
    role_arn: str | None
    role_name: str | None = Field(description="For an Organization: the role in its accounts.")
    organization: str | None = Field(description="For one of its accounts: that source's name.")


class Reading(BaseModel):
    kind: str
    state: str = Field(description="As in Coverage, or absent if it was not asked for.")
    optional: bool
    read_at: datetime | None = Field(description="When AWS last gave this data.")
    action: str | None = Field(description="The IAM action.")
    detail: str | None = Field(description="The error, or the command that renews the login.")


class Coverage(Placed):
    state: str = Field(
        description="expired, denied, failed, throttled, partial, stale, waiting or fresh."
    )
    problem: str | None
    polled_at: datetime | None = Field(description="The latest poll, however it went.")
    observed_at: datetime | None = Field(description="The latest that read pools or reservations.")
    data: list[Reading]


class Note(BaseModel):
    id: int
    at: datetime
    author: str
    text: str


class Silence(BaseModel):
    id: int
    incident_id: int | None = Field(description="Null for a silence by pattern.")
    sources: str | None
    pools: str | None
    tag: str | None
    reason: str
    created_by: str
    created_at: datetime
    expires_at: datetime


Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    # A misspelt pattern that was ignored would widen a silence.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class NewOwner(Body):
    owner: Text | None = Field(max_length=254, description="A person or a team. Null for nobody.")


class NewNote(Body):
    text: Text = Field(min_length=1, max_length=4000)


class NewIncidentSilence(Body):
    reason: Text = Field(min_length=1, max_length=500)
    hours: float = Field(4, gt=0, le=168, description="At most 168; 4 by default.")


class NewSilence(NewIncidentSilence):
    sources: Text = Field("", description="Names or patterns, separated by commas.")
    pools: Text = Field("", description="Names or patterns, separated by commas.")
    tag: Text = Field("", description="A pool's tag: team, or team=ml.")
    everything: bool = Field(False, description="Must be true if no pattern narrows the silence.")
