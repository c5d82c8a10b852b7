"""Errors that will open an incident if they last."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from dashboard.models import Pool, Scope
from dashboard.stored import from_json
from dashboard.stored.records import PendingError


@dataclass(frozen=True)
class Opening:
    subject: str
    rule: str
    source: str
    at: datetime  # the first poll from then on opens it
    pool_pk: int | None


def openings(**scopes: object) -> list[Opening]:
    """Soonest first, in the watched scopes that match `scopes`."""
    rows = Scope.objects.filter(**scopes).exclude(pending={})
    waiting = list(rows.values_list("pk", "source__name", "pending"))
    errors = Pool.objects.filter(scope__in=[pk for pk, *_ in waiting], health="error")
    pools = {(scope, name): pk for scope, name, pk in errors.values_list("scope", "name", "pk")}
    found = []
    for scope, source, pending in waiting:
        for subject, entry in pending.items():
            error = from_json(PendingError, entry)
            at = error.since + timedelta(seconds=settings.PENDING_SECONDS)
            found.append(Opening(subject, error.rule, source, at, pools.get((scope, subject))))
    return sorted(found, key=lambda opening: (opening.at, opening.subject))
