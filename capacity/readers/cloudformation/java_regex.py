"""Matches an AllowedPattern, which is a Java regular expression, within the evaluation budget."""

from __future__ import annotations

import re
import time
from functools import cached_property

import regex

from capacity.readers.budget import SECONDS_PER_STEP, charge

_MATCH_SECONDS = 0.05
_TOKEN = re.compile(
    r"(?P<repeat>\{(?P<least>[0-9]{1,9})(?:,[0-9]*)?\}|\+)"
    r"|(?P<flags>\(\?[ismu-]+\))"
    r"|(?P<open>\((?:\?(?:[:=!>]|<[=!]|P?<\w+>|[ismu-]+:)|(?![?*])))"
    r"|(?P<close>\))"
    r"|(?P<atom>\\[pP]\{[\w=]+\}|\\.|\[\^?+\]?+(?:\\.|\[(?!:)|[^\\\[\]])*+\]|[^(\[\\])",
    re.DOTALL,
)


class Unusable(Exception):
    """The pattern has syntax that we cannot match as Java does, or takes too long to match."""


class Pattern:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        charge(len(self._text))
        charge(_unrolled_size(self._text) * 2)
        try:
            return regex.compile(self._text, cache_pattern=False)
        except (regex.error, RecursionError, ValueError) as error:
            raise Unusable from error

    def matches(self, value: str, partial: bool = False) -> bool:
        compiled, start = self._compiled, time.thread_time()
        charge(1, characters=len(value))
        try:
            return bool(compiled.fullmatch(value, partial=partial, timeout=_MATCH_SECONDS))
        except TimeoutError as error:
            raise Unusable from error
        finally:
            # Backtracking cannot be priced beforehand, so the timeout bounds what is on credit.
            charge((time.thread_time() - start) / SECONDS_PER_STEP)


def _unrolled_size(pattern: str) -> int:
    """Compiling writes each repeat out, so `((a{1000}){1000}){1000}` takes gigabytes."""
    groups, last, position = [0], 0, 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        if token is None or (token["close"] and len(groups) == 1):
            raise Unusable
        position = token.end()
        if token["open"]:
            groups.append(1)
        elif token["repeat"]:
            copies = last * int(token["least"] or 1)
            groups[-1] += copies
            last = min(last + copies, 10**12)
        elif not token["flags"]:
            last = groups.pop() if token["close"] else 1 + len(token[0]) // 4
            groups[-1] += last
    if re.search(r"\{[0-9]{10}", pattern):
        raise Unusable
    return sum(groups)
