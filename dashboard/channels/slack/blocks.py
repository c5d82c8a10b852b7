"""A message as Slack blocks, within the limits beyond which Slack rejects them.

Text from AWS or users is escaped and sent as plain text, so it can neither format nor mention.
"""

from __future__ import annotations

import html
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from dashboard.channels.message import Message, Section, one_line, printable

Block = dict[str, Any]

HEADER_LIMIT = 150
TEXT_LIMIT = 3000
LINE_LIMIT = 2000
BLOCK_LIMIT = 50
BLOCKS_PER_LIST = 2


def payload(message: Message) -> dict[str, Any]:
    intro = " · ".join(filter(None, [message.label, message.place]))
    head = [
        {"type": "header", "text": _plain(fit(one_line(message.title), HEADER_LIMIT))},
        _small(intro),
    ]
    body = [block for section in message.sections for block in _section(section.as_plain_text())]
    url = escape(quote(message.link, safe=":/?&=#%[]"))
    tail = [_marked_up(f"<{url}|{escape(message.link_text)}>")]
    if message.footer:
        tail.append(_small(message.footer))
    return {
        "text": fit(one_line(message.title), TEXT_LIMIT),
        "blocks": head + body[: BLOCK_LIMIT - len(head) - len(tail)] + tail,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def fit(text: str, limit: int) -> str:
    """Escaped, never empty, and cut between entities rather than inside one."""
    if _length(whole := escape(text)) <= limit:
        return whole or "–"
    kept, room = [], limit - 1
    for piece in map(escape, text):
        room -= _length(piece)
        if room < 0:
            break
        kept.append(piece)
    return "".join(kept) + "…"


def _length(text: str) -> int:
    """In UTF-16 units, the strictest way in which Slack might count."""
    return len(text.encode("utf-16-le")) // 2


def _section(section: Section) -> Iterator[Block]:
    yield _small(section.heading)
    for text in _pack(section):
        yield {"type": "section", "text": _plain(text)}
    if section.code:
        yield _code(printable(section.code))
    if section.remark:
        yield _small(section.remark)


def _pack(section: Section) -> list[str]:
    """The lines in as few texts as hold them, with a count of any that had no room."""
    shape = "• {}" if section.listed else "“{}”" if section.quoted else "{}"
    texts: list[str] = []
    for index, line in enumerate(section.lines):
        piece = shape.format(fit(one_line(line), LINE_LIMIT))
        if texts and _length(texts[-1]) + _length(piece) < TEXT_LIMIT:
            texts[-1] += "\n" + piece
        elif len(texts) < BLOCKS_PER_LIST:
            texts.append(piece)
        else:
            return [*texts, f"and {len(section.lines) - index} more"]
    return texts


def _code(code: str) -> Block:
    fenced = f"```\n{escape(code)}\n```"
    if _length(fenced) > TEXT_LIMIT:  # a truncated command could do harm
        return _small("The fix is too long for Slack. Copy it from the link below.")
    if "```" in code:
        return {"type": "section", "text": _plain(escape(code))}
    return _marked_up(fenced)


def _plain(escaped: str) -> Block:
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _small(text: str) -> Block:
    return {"type": "context", "elements": [_plain(fit(one_line(text), LINE_LIMIT))]}


def _marked_up(escaped: str) -> Block:
    return {"type": "section", "text": {"type": "mrkdwn", "text": escaped, "verbatim": True}}
