"""The time that saved files describe, when nobody says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from capacity.core.documents import Document
from capacity.core.snapshot import Snapshot
from capacity.readers import aws
from capacity.readers.parallelcluster.reports import newest_time
from capacity.times import parse_time
from capacity.wording import utc

# Copying a file renews its date. Judged days late, a booting node would look stuck.
TRUSTED_FILE_AGE = timedelta(hours=24)
# By the key that AWS lists records under, the fields that can only hold a time in the past.
_PAST_TIMES = {
    "Activities": ("StartTime", "EndTime"),
    "Instances": ("LaunchTime",),
    "AutoScalingGroups": ("CreatedTime",),
    "nodegroup": ("createdAt", "modifiedAt"),
    "CapacityReservations": ("StartDate",),
    "Events": ("EventTime",),
    "EventDetails": ("EventTime",),
    "HistoryRecords": ("Timestamp",),
    "Fleets": ("CreateTime",),
    "SpotFleetRequestConfigs": ("CreateTime",),
    "computeNodeGroup": ("modifiedAt",),
}


def infer_time(
    snapshot: Snapshot, documents: Sequence[Document], saved_at: datetime | None
) -> None:
    """Set `snapshot.at`, which comes in as the present, before anything is judged by it."""
    answers = [document for document in documents if aws.recognises(document)]
    logged = list(filter(None, map(newest_time, documents)))
    if not answers and not logged:
        return
    newest = max((*logged, *(t for d in answers for t in _past_times(d.data))), default=None)
    saved = saved_at or snapshot.at
    if newest is None or timedelta(0) <= saved - newest <= TRUSTED_FILE_AGE:
        snapshot.at, basis = saved, "when the files were saved" if saved_at else "the present"
    else:
        snapshot.at, basis = newest, "the newest event in the files"
    snapshot.notes.append(
        f"Judged as of {utc(snapshot.at)}, {basis}. To change that, pass --at TIME or --at now"
    )


def _past_times(answer: dict[str, Any]) -> Iterator[datetime]:
    for request in _records(answer.get("Reservations")):
        yield from _past_times(request)
    for key, fields in _PAST_TIMES.items():
        for record in _records(answer.get(key)):
            if key != "CapacityReservations" or record.get("State") == "active":
                for field in fields:
                    with suppress(ValueError):  # the reader reports a damaged time
                        yield parse_time(record.get(field))


def _records(value: Any) -> list[dict[str, Any]]:
    return [
        item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)
    ]
