"""Who changed what, and when."""

from __future__ import annotations

import logging

log = logging.getLogger(__name__)


def record(user: object, action: str, subject: str, detail: str = "") -> None:
    log.info("%s: %s %s %s", user, action, subject, detail)
