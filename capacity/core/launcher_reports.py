"""A fault that a launcher reports of itself, such as Batch's INVALID."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class LauncherReport:
    service: str  # "Batch"
    subject: str  # "compute environment gpu"
    status: str  # in the service's own word
    message: str = ""
    quoted: bool = True  # False: the message is ours
    is_over: bool = False  # the service still shows the message of an update that it rolled back
