"""Schedules polls and alerts on threads of this process, in place of Celery.

The threads are daemons, so a call that hangs never holds up an exit.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from functools import partial
from threading import BoundedSemaphore, Event, Thread

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.models import PollRun, Scope
from dashboard.services import alerts
from dashboard.services.maintenance import retention
from dashboard.services.polling import claims, poller

TICK_SECONDS = 5
PRUNE_SECONDS = 3600
PATIENCE_SECONDS = 300  # how long to wait for another process's poll of the same scope

log = logging.getLogger(__name__)


def tick_seconds() -> int:
    return min(TICK_SECONDS, int(settings.POLL_SECONDS))


def send_alerts() -> None:
    alerts.tick(timezone.now())
    alerts.deliver_due()


def poll_all() -> Iterator[tuple[Scope, Future[PollRun | None]]]:
    """Poll every scope now, due or not, and yield each as it ends. Listings go first."""
    for listing in Scope.LISTINGS:
        yield from _poll_together(claims.polled().filter(region=listing))
    yield from _poll_together(claims.polled().exclude(region__in=Scope.LISTINGS))


def _poll_together(scopes: QuerySet[Scope]) -> Iterator[tuple[Scope, Future[PollRun | None]]]:
    slots, polls = BoundedSemaphore(settings.POLL_CONCURRENCY), {}
    for scope in scopes.select_related("source").order_by("source__name", "region"):
        future: Future[PollRun | None] = Future()
        polls[future] = scope
        _spawn(partial(_poll_when_free, scope.pk, slots, future))
    return ((polls[future], future) for future in as_completed(polls))


def _poll_when_free(scope_id: int, slots: BoundedSemaphore, result: Future[PollRun | None]) -> None:
    deadline = None
    try:
        while True:
            with slots:
                run = poller.poll(scope_id, even_if_not_due=True)
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            watched = claims.polled().filter(pk=scope_id).exists()
            if run or not watched or time.monotonic() > deadline:
                return result.set_result(run)
            connection.close()
            time.sleep(0.5)
    except Exception as error:
        result.set_exception(error)


class Background:
    """The threads of `nodegap serve`. Alerts have their own, so they wait for no poll."""

    def __init__(self) -> None:
        self._stopping = Event()
        self._polls: dict[int, Thread] = {}
        self._chores: list[Thread] = []

    def start_polling(self) -> None:
        self.repeat(self._dispatch, 1)
        self.repeat(send_alerts, tick_seconds(), first_after=tick_seconds())
        self.repeat(lambda: retention.prune(timezone.now()), PRUNE_SECONDS, first_after=60)

    def repeat(self, work: Callable[[], object], seconds: float, first_after: float = 0) -> None:
        def loop() -> None:
            pause = first_after
            while not self._stopping.wait(pause):
                with _contained():
                    work()
                pause = seconds

        self._chores.append(_spawn(loop))

    def stop(self, patience: float = 5) -> None:
        """Polls in flight are dropped. A message on its way gets a moment to be marked as sent."""
        self._stopping.set()
        deadline = time.monotonic() + patience
        for thread in self._chores:
            thread.join(max(0, deadline - time.monotonic()))
        claims.release_all()

    def _dispatch(self) -> None:
        self._polls = {pk: thread for pk, thread in self._polls.items() if thread.is_alive()}
        due = claims.due(timezone.now()).exclude(pk__in=list(self._polls))
        room = settings.POLL_CONCURRENCY - len(self._polls)
        for scope_id in due.values_list("pk", flat=True)[:room]:
            self._polls[scope_id] = _spawn(partial(poller.poll, scope_id))


def _spawn(work: Callable[[], object]) -> Thread:
    thread = Thread(target=_contained()(work), daemon=True)
    thread.start()
    return thread


@contextmanager
def _contained() -> Iterator[None]:
    """Log an error instead of ending the thread, and close the database connection."""
    try:
        yield
    except Error as error:
        log.error("The database failed: %s", error)
    except Exception:
        log.exception("Background work failed")
    finally:
        connection.close()
