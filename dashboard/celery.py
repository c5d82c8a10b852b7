"""The production form: `celery -A dashboard worker` and `celery -A dashboard beat`."""

from __future__ import annotations

import os

import django
from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
django.setup()

from dashboard.services.polling.scheduler import (  # noqa: E402
    PRUNE_SECONDS,
    tick_seconds,
)
from dashboard.settings.environment import refuse  # noqa: E402

if not settings.REDIS_URL:
    refuse("REDIS_URL", "is needed by Celery, as in redis://localhost:6379/0")


def _every(seconds: int, task: str) -> dict[str, object]:
    # Ticks that piled up while no worker ran are dropped: the schedule is in the database.
    options = {"expires": max(seconds, 60)}
    return {"task": f"dashboard.tasks.{task}", "schedule": seconds, "options": options}


app = Celery("nodegap", broker=settings.REDIS_URL, include=["dashboard.tasks"])
app.conf.update(
    task_queues={"polls": {}, "alerts": {}},
    task_default_queue="alerts",
    # Only delivery is on "alerts", so a slow channel holds up no poll. `dispatch` waits for a poll
    # only while every process is busy, and then no further poll could start anyway.
    task_routes={
        f"dashboard.tasks.{task}": {"queue": "polls"} for task in ("dispatch", "poll", "prune")
    },
    task_ignore_result=True,
    # With these two a busy worker holds no task back, so a poll that hangs delays no other.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    # No task needs redelivery, and a worker that acknowledges while Redis restarts would crash.
    broker_transport_options={"ack_emulation": False},
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="celery.beat:Scheduler",  # keeps no file
    beat_schedule={
        "dispatch": _every(tick_seconds(), "dispatch"),
        "alerts": _every(tick_seconds(), "send_alerts"),
        "prune": _every(PRUNE_SECONDS, "prune"),
    },
)
