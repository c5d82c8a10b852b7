"""The moment that saved files describe, when nobody says."""

from __future__ import annotations

from datetime import datetime, timedelta

from capacity.core.snapshot import Snapshot
from capacity.wording import utc

# Copying a file renews its date. Judged days late, a booting node would look stuck.
TRUSTED_FILE_AGE = timedelta(hours=24)


def infer_moment(snapshot: Snapshot, saved_at: datetime | None) -> None:
    """Set `snapshot.at`, which comes in as the present, and say what it rests on."""
    newest = _newest_event(snapshot)
    saved = saved_at or snapshot.at
    if newest is None or timedelta(0) <= saved - newest <= TRUSTED_FILE_AGE:
        snapshot.at, basis = saved, "when the files were saved" if saved_at else "the present"
    else:
        snapshot.at, basis = newest, "the newest event in the files"
    snapshot.notes.append(
        f"Judged as of {utc(snapshot.at)}, {basis}. To choose, pass --at TIME or --at now"
    )


def _newest_event(snapshot: Snapshot) -> datetime | None:
    times = [
        *(a.ended_at or a.started_at for group in snapshot.activities.values() for a in group),
        *(instance.launched_at for instance in snapshot.instances.values()),
        *(time for pool in snapshot.pools for time in (pool.created_at, pool.modified_at)),
        *(r.starts_at for r in snapshot.reservations.values() if r.state == "active"),
    ]
    return max(filter(None, times), default=None)
