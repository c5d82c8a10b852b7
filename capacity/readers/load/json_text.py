"""JSON to documents. A file may hold several values, one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from capacity.core.documents import Document, InputError, KeyPath
from capacity.readers.load import limits

# Blank space, and the commands that a paste from a terminal has between outputs.
_BETWEEN = re.compile(r"(?:[\s\ufeff]+|(?:[$+#%] ?|PS [^\n>]*> )(?:aws|kubectl) [^\n]*)*+")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:"]+')
CUT_SHORT = "the file is cut short: the JSON ends in the middle of a value. Save it again"


def starts_like_json(text: str) -> bool:
    return text.startswith(("{", "["), _next_value(text, 0))


def parse_json(origin: str, text: str) -> list[Document]:
    decoder, documents = json.JSONDecoder(), []
    source = text.split("\n") if len(text) <= limits.MAX_CHARACTERS_WITH_LINES else []
    position, line = 0, 1
    while (start := _next_value(text, position)) < len(text):
        try:
            data, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(origin, _cause(error), error.lineno) from error
        except RecursionError as error:
            raise InputError(origin, limits.TOO_DEEP) from error
        except ValueError as error:
            raise InputError(origin, "the file holds a number too long to read") from error
        if _too_deep(data):
            raise InputError(origin, limits.TOO_DEEP)
        lines: Mapping[KeyPath, int] = {}
        if source:
            line += text.count("\n", position, start)
            breaks = text.count("\n", start, end)
            lines = _Lines(text[start:end], line) if breaks else {(): line}
            line += breaks
        documents.append(Document(origin, data, "json", lines, source))
        position = end
    return documents


def _next_value(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].strip()
    if re.fullmatch(r'"[^"\n]*|[\w.\\-]{0,6}', rest) or error.msg.startswith("Unterminated"):
        return CUT_SHORT
    return f"the file is cut short, or is not valid JSON: {error.msg.removesuffix(' at').lower()}"


def _too_deep(data: Any) -> bool:
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(limits.MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


class _Lines(Mapping[KeyPath, int]):
    """The line of each key and item. Worked out on first use, so that AWS dumps never pay."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._first_line = text, first_line

    def __getitem__(self, path: KeyPath) -> int:
        return self._found[path]

    def __iter__(self) -> Iterator[KeyPath]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    @cached_property
    def _found(self) -> dict[KeyPath, int]:
        line = self._first_line
        found: dict[KeyPath, int] = {}
        path: list[Any] = []  # for each open container: its index, its key, or None before a key
        for token in _TOKEN.findall(self._text):
            if token == "\n":
                line += 1
                continue
            if token in ("}", "]"):
                path.pop()
            elif path and path[-1] is None:
                path[-1] = json.loads(token)
                found[tuple(path)] = line
                continue
            else:
                found.setdefault(tuple(path), line)
                if token in ("{", "["):
                    path.append(None if token == "{" else 0)
                    continue
            if path:
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        return found
