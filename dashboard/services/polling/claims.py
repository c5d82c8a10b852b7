"""Makes sure that one process at a time polls a scope, and that a dead one's claim runs out."""

from __future__ import annotations

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.models import Scope, Source
from dashboard.services.clocks import TOLERANCE

LONGEST_HOLD_SECONDS = 900  # a poll that is stuck beyond all its time-outs loses its claim

log = logging.getLogger(__name__)
_held: set[Claim] = set()


class ClaimLost(Exception):
    """The lease ran out and another process took it, or the source was removed."""


@dataclass(frozen=True)
class Claim:
    scope_id: int
    token: str

    def _row(self) -> QuerySet[Scope]:
        return Scope.with_listings.filter(pk=self.scope_id, lease_token=self.token)

    def renew(self) -> bool:
        return bool(self._row().update(lease_until=timezone.now() + lease()))

    def confirm(self) -> None:
        """Call first in the storing transaction: the row lock keeps the claim until commit."""
        if connection.vendor == "postgresql":  # a host that dies now must not keep the lock
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '90s'")
        if not self.renew():
            raise ClaimLost

    def release(self, **fields: object) -> None:
        self._row().update(lease_token="", lease_until=None, **fields)


def lease() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def polled() -> QuerySet[Scope]:
    return Scope.with_listings.filter(source__in=Source.objects.filter(kind=Source.Kind.AWS))


def _has_come(column: str, now: datetime, longest_wait: timedelta) -> Q:
    """A time further off than any wait was set by a clock that has since gone back."""
    return Q(**{f"{column}__lte": now}) | Q(**{f"{column}__gt": now + longest_wait + TOLERANCE})


def due(now: datetime) -> QuerySet[Scope]:
    """Longest overdue first. An expired lease is a poll that never finished."""
    interval = timedelta(seconds=settings.POLL_SECONDS)
    unclaimed = Q(lease_until=None) & _has_come("next_poll_at", now, interval)
    waiting = unclaimed | _has_come("lease_until", now, lease())
    return polled().filter(waiting).order_by("next_poll_at", "pk")


def take(scope_id: int, *, even_if_not_due: bool = False) -> Claim | None:
    now, claim = timezone.now(), Claim(scope_id, secrets.token_hex(16))
    free = polled().filter(Q(lease_until=None) | _has_come("lease_until", now, lease()))
    taken = (
        (free if even_if_not_due else due(now))
        .filter(pk=scope_id)
        .update(
            lease_token=claim.token,
            lease_until=now + lease(),
            next_poll_at=now + timedelta(seconds=settings.POLL_SECONDS),
            queued_until=None,
        )
    )
    return claim if taken else None


def reserve_due(now: datetime) -> Iterator[int]:
    """The due scopes that no scheduler has queued lately. A lost task is queued again in time."""
    unqueued = due(now).filter(Q(queued_until=None) | _has_come("queued_until", now, lease()))
    for scope_id in list(unqueued.values_list("pk", flat=True)):
        if unqueued.filter(pk=scope_id).update(queued_until=now + lease()):
            yield scope_id


@contextmanager
def holding(claim: Claim) -> Iterator[None]:
    """Renews the lease meanwhile, and gives it up at the end."""
    done = threading.Event()
    threading.Thread(target=_keep_renewing, args=(claim, done), name="lease", daemon=True).start()
    _held.add(claim)
    try:
        yield
    finally:
        done.set()
        _held.discard(claim)
        with suppress(Error):  # the lease then expires
            claim.release()


def release_all() -> None:
    """At shutdown, make the scopes that this process was polling due again."""
    for claim in list(_held):
        with suppress(Error):
            claim.release(next_poll_at=timezone.now())


def _keep_renewing(claim: Claim, done: threading.Event) -> None:
    deadline = time.monotonic() + LONGEST_HOLD_SECONDS
    while not done.wait(settings.LEASE_SECONDS / 3) and time.monotonic() < deadline:
        try:
            if not claim.renew():
                return
        except Error as error:
            log.warning("Cannot renew the claim on a poll: %s", error)
        finally:
            connection.close()
