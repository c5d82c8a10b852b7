"""Everything that is stored."""

from dashboard.models.access import ApiToken, AuditEntry, SsoIdentity, Submission
from dashboard.models.alerts import (
    AlertClock,
    Announcement,
    Channel,
    Delivery,
    NotificationLog,
    Outage,
    Route,
    Silence,
    Thread,
)
from dashboard.models.changes import LastSettings, SettingChange
from dashboard.models.history import FleetDay, LaunchCount, ObservedSpan, PoolStep, ReservationStep
from dashboard.models.incidents import Incident, IncidentEvent, IncidentStep
from dashboard.models.ledger import (
    Booking,
    LedgerMonth,
    LedgerStretch,
    OwnRate,
    Readiness,
    RecentLaunch,
)
from dashboard.models.resources import Activity, Finding, Pool, Reservation
from dashboard.models.sources import PollRun, Scope, ScopeData, Source

__all__ = [
    "Activity",
    "AlertClock",
    "Announcement",
    "ApiToken",
    "AuditEntry",
    "Booking",
    "Channel",
    "Delivery",
    "Finding",
    "FleetDay",
    "Incident",
    "IncidentEvent",
    "IncidentStep",
    "LastSettings",
    "LaunchCount",
    "LedgerMonth",
    "LedgerStretch",
    "NotificationLog",
    "ObservedSpan",
    "Outage",
    "OwnRate",
    "PollRun",
    "Pool",
    "PoolStep",
    "Readiness",
    "RecentLaunch",
    "Reservation",
    "ReservationStep",
    "Route",
    "Scope",
    "ScopeData",
    "SettingChange",
    "Silence",
    "Source",
    "SsoIdentity",
    "Submission",
    "Thread",
]
