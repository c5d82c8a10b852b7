"""What readers take in: a parsed file, or one AWS answer in the shape that the AWS CLI prints."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from capacity.core.coverage import Coverage

KeyPath = tuple[str | int, ...]
# A whole pod or template may stand on one line, which is then not to be quoted.
_LONGEST_QUOTED_LINE = 1000
_MAY_HOLD_SECRETS = re.compile(r"""\b(env|user_?data)\\?["']?\s*[:=]""", re.IGNORECASE)


class InputError(Exception):
    """Input that cannot be used. The message names the file and the cause."""

    def __init__(self, origin: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{origin}:{line}: {cause}" if line else f"{origin}: {cause}")
        self.origin, self.cause, self.line = origin, cause, line


@dataclass(frozen=True)
class Location:
    file: str
    line: int | None = None
    text: str = ""  # the source line itself

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Document:
    origin: str  # a file name, or the call that answered, such as "ec2:DescribeInstances"
    data: Any  # parsed JSON or YAML; for "hcl" and "text", the text itself
    format: Literal["json", "yaml", "hcl", "text"] = "json"
    key_lines: Mapping[KeyPath, int] = field(default_factory=dict, repr=False)
    source_lines: Sequence[str] = field(default=(), repr=False)

    def locate(self, *path: str | int) -> Location:
        """Where the value at `path` is written, or else its nearest parent."""
        for length in range(len(path), -1, -1):
            if line := self.key_lines.get(path[:length]):
                return self.at_line(line)
        return Location(self.origin)

    def at_line(self, line: int) -> Location:
        text = self.source_lines[line - 1] if 0 < line <= len(self.source_lines) else ""
        if len(text) > _LONGEST_QUOTED_LINE or _MAY_HOLD_SECRETS.search(text):
            text = ""
        return Location(self.origin, line, text.rstrip()[:200])


@dataclass
class Collection:
    """One poll of one account in one region."""

    account: str | None
    region: str
    at: datetime
    documents: list[Document]
    coverage: Coverage
