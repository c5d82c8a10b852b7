"""Markdown in which text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from capacity.reports.diagnosis.wording import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&$@!]|:(?=//)|(?<=www)\.|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?!\S)")


def text(words: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(words).strip())
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {text(item)}" for item in items)


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *(tuple(map(text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(source: str, language: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", source))]))
    return "\n".join([fence + language, *map(printable, source.rstrip().split("\n")), fence])
