"""Karpenter's JSON log, which may have prefixes, lines of other text, and a last line cut short."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from capacity.core.documents import Document

_LINE = re.compile(r'^(?:[^\s{]\S* ){0,3}(\{"level":.*"logger": ?"controller.*)', re.MULTILINE)
_HEAD = 8192


def is_karpenter_log(text: str) -> bool:
    return bool(_LINE.search(text[:_HEAD]))


def parse_log(origin: str, text: str) -> list[Document]:
    """The lines about launches, and one more, so that a log with no failure is still known."""
    documents: list[Document] = []
    for line in _LINE.finditer(text):
        if not documents or "launching" in line[1]:
            with suppress(ValueError, RecursionError):
                documents.append(Document(origin, json.loads(line[1])))
    return documents
