"""PagerDuty, through its Events API v2."""

from __future__ import annotations

import re

from django.conf import settings
from django.core.exceptions import ValidationError

from dashboard.channels.kind import Input, Kind, Target
from dashboard.channels.pagerduty.client import PagerDuty


def _clean_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]{32}", key):
        raise ValidationError("An integration key has 32 letters and digits.")
    return key


def _default() -> Target | None:
    key = settings.PAGERDUTY_ROUTING_KEY
    return Target(secret=key) if key else None


PAGERDUTY = Kind(
    name="pagerduty",
    label="PagerDuty",
    description=(
        "One PagerDuty alert for each incident and each unreadable source. nodegap triggers, "
        "acknowledges and resolves the alert. Reminders, notes and digests are not sent."
    ),
    inputs={
        "secret": Input(
            "Integration key", "From a service's Events API v2 integration.", _clean_key
        )
    },
    connect=lambda target: PagerDuty(settings.PAGERDUTY_API_URL, target.secret),
    recipients=lambda target: [target.secret],
    default_name="Default PagerDuty",
    default=_default,
    groups=False,
    pages=True,
)
