"""Replaces account ids, resource ids and names with stand-ins, the same one wherever each stands.

Stand-ins are numbered in the order of what they replace. They cannot be reversed by guessing, as a
hash could, and ties between pools or reservations still break the same way.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from capacity.redaction import terms

_ID = re.compile(
    r"(?<![0-9a-f])(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"|(?:(?<=[a-z]-)|(?<=[a-z]_))(?P<resource>[0-9a-f]{17}|[0-9a-f]{8})(?![0-9a-z])"
    r"|(?<![0-9A-Za-z.])(?P<account>\d{12})(?![0-9A-Za-z])"
    r"|(?<![\d.])(?P<address>\d{1,3}(?:\.\d{1,3}){3})(?!\.?\d)"
    r"|(?<=\bip-)(?P<host>\d{1,3}(?:-\d{1,3}){3})"
)
_STAND_INS: dict[str, Callable[[int], str]] = {
    "uuid": lambda n: f"00000000-0000-4000-8000-{n:012x}",
    "resource": lambda n: f"{n:017x}",
    "account": lambda n: str(100_000_000_000 + n),
    "address": lambda n: f"10.{n >> 16 & 255}.{n >> 8 & 255}.{n & 255}",
    "host": lambda n: f"10-{n >> 16 & 255}-{n >> 8 & 255}-{n & 255}",
}
_WORD = re.compile(r"\w(?:[\w.+@-]*\w)?")
_ARN = re.compile(r"\barn:[\w-]+:[\w-]+:[\w-]*:(?:\d{12}|aws)?:([^\s\"',)]+)")
_NAMED_IN_TEXT = re.compile(
    r"monitor alarm (.{1,255}?) in state|triggered policy (.{1,255}?) changing"
    r"|scheduled action (?!update )(.{1,255}?) (?:executed|changing)"
    r"|(?:[Gg]roup|key pair|[Pp]rofile|[Tt]emplate) '([^']{1,255})'"
    r"|(?:https?|s3)://([\w.-]+)|([\w.+-]{1,64}@[\w-]+\.[\w.-]*\w)|failure message: ([\w-]{20,})"
    r"|--profile[ =]([\w.-]+)|Value \(([^)]{1,255})\) for parameter"
)
_EVENT_IDS = {"ActivityId", "EventId"}  # AWS, not a person, wrote the description of these


class Redactor:
    """Learns what is private from `samples` (JSON-like values) and `names`, and replaces it."""

    def __init__(self, samples: Iterable[Any] = (), names: Iterable[str] = ()) -> None:
        self._seen_names: set[str] = set()
        self._seen_ids: dict[str, set[str]] = defaultdict(set)
        for name in names:
            for part in name.split("/"):  # a pool's name is its cluster's and its own
                self._learn_name(part)
        for sample in samples:
            _walk(sample, "", self._learn_name, self._learn_text)
        self._ids = {
            kind: {found: make(n) for n, found in enumerate(sorted(self._seen_ids[kind]), 1)}
            for kind, make in _STAND_INS.items()
        }
        self._names: dict[str, str] = {}
        for name in sorted(self._seen_names):
            self._name(name)
        odd = sorted((n for n in self._names if not _WORD.fullmatch(n)), key=len, reverse=True)
        phrases = "".join(rf"(?<!\w){re.escape(name)}(?!\w)|" for name in odd if len(name) > 2)
        self._candidates = re.compile(phrases + _WORD.pattern)

    def data(self, value: Any) -> Any:
        return _walk(value, "", self._name, self.text)

    def text(self, text: str) -> str:
        return self._candidates.sub(self._in_text, text)

    def _learn_name(self, name: str) -> str:
        if _is_name(name):
            self._seen_names.add(name)
        return self._learn_text(name)

    def _learn_text(self, text: str) -> str:
        for match in _ID.finditer(text):
            self._seen_ids[str(match.lastgroup)].add(match[0])
        names = [name for match in _NAMED_IN_TEXT.findall(text) for name in match]
        for resource in _ARN.findall(text):
            parts = re.split("[/:]", resource.rstrip("."))
            names += [part for part in parts[1:] or parts if part not in terms.ARN_WORDS]
        self._seen_names.update(filter(_is_name, names))
        return text

    def _name(self, name: str) -> str:
        if not _is_name(name):
            return self.text(name) if name.startswith("arn:") else _ID.sub(self._id, name)
        if name not in self._names and (group := terms.BATCH_GROUP.fullmatch(name)):
            environment = self._name(group[2] or group[4])
            self._names[name] = f"{group[1] or ''}{environment}-asg-{len(self._names):036x}"
        if name not in self._names:
            tool = next((prefix for prefix in terms.TOOL_PREFIXES if name.startswith(prefix)), "")
            self._names[name] = f"{tool}name-{len(self._names) + 1:05}"
        return self._names[name]

    def _id(self, match: re.Match[str]) -> str:
        kind = str(match.lastgroup)
        known = self._ids[kind]
        return known.setdefault(match[0], _STAND_INS[kind](len(known) + 1))

    def _in_text(self, match: re.Match[str]) -> str:
        word = match[0]
        if word in self._names:
            # A pool called "capacity" must not turn AWS's own sentence into another.
            start, end = match.span()
            around = match.string[max(0, start - 1) : start] + match.string[end : end + 1]
            marked = around in ("''", '""') or "/" in around
            return self._names[word] if marked or word.lower() not in terms.AWS_WORDS else word
        if not _is_name(word):
            return _ID.sub(self._id, word)
        return self._inside(_ID.sub(self._id, word))

    def _inside(self, word: str) -> str:
        """Names within a longer one, as in eksctl-CLUSTER-nodegroup-GROUP."""
        pieces = re.split(r"([-_.])", word)
        if not 1 < len(pieces) < terms.MOST_PIECES:
            return word
        for start in range(0, len(pieces), 2):
            for end in range(len(pieces), start, -2):
                run = "".join(pieces[start:end])
                if run in self._names and len(run) > 2 and run.lower() not in terms.AWS_WORDS:
                    rest = "".join(pieces[end : end + 1]) + self._inside("".join(pieces[end + 1 :]))
                    return "".join(pieces[:start]) + self._names[run] + rest
        return word


def _is_name(text: str) -> bool:
    return not (terms.PUBLIC.fullmatch(text) or _ID.fullmatch(text) or text.startswith("arn:"))


Change = Callable[[str], str]


def _walk(value: Any, key: str, name: Change, text: Change) -> Any:
    """A copy with `name` applied to the fields that hold a name, and `text` to free text."""
    if terms.KEPT_FIELD.search(key):
        return value
    if _is_long_number(value) and terms.NAME_FIELD.search(key):
        return name(str(value))
    if isinstance(value, str):
        return _string(value, key, name, text)
    if isinstance(value, list | tuple):
        return [_walk(item, key, name, text) for item in value]
    if not isinstance(value, dict):
        return value
    if key in terms.LABEL_MAPS and _is_label_map(value):
        return {_label(k, name): _label_value(k, item, name) for k, item in value.items()}
    copy = {}
    for field, item in value.items():
        if field in ("Key", "key") and isinstance(item, str):
            copy[field] = _label(item, name)
        elif field in ("Value", "value") and (
            isinstance(item, str) or ("Key" in value and _is_long_number(item))
        ):
            copy[field] = _label_value(str(value.get("Key") or value.get("key")), str(item), name)
        elif field == "Description" and not _EVENT_IDS & value.keys() and isinstance(item, str):
            copy[field] = name(item)
        elif key == "State" and field == "Name":
            copy[field] = item
        else:
            copy[field] = _walk(item, field, name, text)
    return copy


def _string(value: str, key: str, name: Change, text: Change) -> str:
    if key == "CloudTrailEvent":
        return json.dumps(_walk(json.loads(value), "", name, text), separators=(",", ":"))
    if key == "userAgent":
        return " ".join(terms.KNOWN_AGENT.findall(value))
    if terms.ENUM_FIELD.fullmatch(key) and value.isalpha():
        return value
    return name(value) if terms.NAME_FIELD.search(key) else text(value)


def _is_label_map(value: dict[str, Any]) -> bool:
    """CloudTrail's "tags" are a list of key and value pairs instead."""
    is_pair = "key" in value and value.keys() <= {"key", "value"}
    return not is_pair and all(isinstance(item, str) for item in value.values())


def _is_long_number(value: Any) -> bool:
    """CloudTrail writes a name or tag of digits as a number, and twelve may be an account id."""
    return type(value) is int and value >= 10**11


def _label(key: str, name: Change) -> str:
    """The key of a tag or label. Those of AWS and of well-known tools carry meaning, and stay."""
    if nested := terms.LABEL_WITH_LABEL.fullmatch(key):
        return nested[1] + _label(nested[2], name)
    if named := terms.LABEL_WITH_NAME.fullmatch(key):
        return named[1] + name(named[2])
    return key if terms.KNOWN_LABEL.match(key) else name(key)


def _label_value(key: str, value: str, name: Change) -> str:
    if terms.KEPT_LABEL.search(key):
        return value
    if taint := re.fullmatch(r"(.*)(:(?:NoSchedule|PreferNoSchedule|NoExecute))", value):
        return name(taint[1]) + taint[2]
    return name(value)
