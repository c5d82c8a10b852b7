"""The one parser of times."""

from __future__ import annotations

from datetime import UTC, datetime


def parse_time(value: object) -> datetime:
    """ISO 8601, or the epoch seconds that AWS CLI v1 prints. A time with no zone is in UTC.

    Raises ValueError for anything else.
    """
    text = str(value)
    try:
        if text.replace(".", "", 1).isdecimal():
            return datetime.fromtimestamp(float(text), UTC)
        parsed = datetime.fromisoformat(text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (OverflowError, OSError) as error:
        raise ValueError(f"the time {text} is out of range") from error


def optional_time(value: object) -> datetime | None:
    return None if value is None or value == "" else parse_time(value)
