"""Text and counts that every database, terminal and page can hold."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any

LARGEST_COUNT = 2**31 - 1
LONGEST_ID = 100
LONGEST_NAME = 600  # PostgreSQL indexes 2,704 bytes, and a character takes up to four

# JSON and YAML can spell a NUL and half a surrogate pair. UTF-8 and PostgreSQL cannot.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPED = re.compile(r"\\u(0000|d[89a-f])")


def storable(data: Any) -> Any:
    """Parsed JSON or YAML, with U+FFFD for each character that cannot be stored."""
    suspect = _ESCAPED.search(json.dumps(data, default=str, skipkeys=True))
    return _replaced(data) if suspect else data


def _replaced(value: Any) -> Any:
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_replaced(key): _replaced(item) for key, item in value.items()}
    return [_replaced(item) for item in value] if isinstance(value, list) else value


def shortened(name: str, longest: int = LONGEST_NAME) -> str:
    """Two long names with the same start stay different."""
    if len(name) <= longest:
        return name
    return f"{name[: longest - 9]}…{hashlib.blake2b(name.encode(), digest_size=4).hexdigest()}"
