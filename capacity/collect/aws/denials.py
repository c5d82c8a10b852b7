"""Spaces out a call that IAM denies, since each denial is logged and may raise a security alarm."""

from __future__ import annotations

from datetime import datetime

from capacity.aws_calls.row import Record
from capacity.collect.aws.errors import CallError
from capacity.core.coverage import Status

PAUSE_SHARE = 0.5  # of the time that the call has been denied, so a quick fix is seen quickly
LONGEST_PAUSE_SECONDS = 15 * 60


def standing_denial(denial: Record | None, now: datetime) -> CallError | None:
    """The last denial, while it is too soon to ask again."""
    if not denial:
        return None
    pause = min(LONGEST_PAUSE_SECONDS, PAUSE_SHARE * (denial["last"] - denial["first"]))
    if 0 <= now.timestamp() - denial["last"] < pause:
        return CallError(
            Status(denial.get("status", Status.DENIED)), denial["action"], denial["detail"]
        )
    return None


def after_denial(
    denial: Record | None, error: CallError | None, now: datetime, *, unused: bool = False
) -> Record | None:
    """The cache state after `error`. Any failure of an `unused` service is spaced out."""
    if not error or not ((unused and not error.locked_out) or error.status is Status.DENIED):
        return None
    first = denial["first"] if denial else now.timestamp()
    cause = {"status": error.status.value, "action": error.action, "detail": error.detail}
    return {"first": first, "last": now.timestamp(), **cause}
