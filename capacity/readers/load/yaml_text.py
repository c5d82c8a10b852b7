"""YAML to documents with line numbers.

Values are built from the parser's events, because PyYAML's C composer overflows the stack on deep
nesting before any limit can be checked.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from capacity.core.documents import Document, InputError, KeyPath
from capacity.readers.aws.records import LISTINGS
from capacity.readers.budget import CHARACTERS_PER_STEP, OverBudget, allowance, charge
from capacity.readers.load import limits

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
# An alias is free to load, but readers walk each copy, and rules compare each mapping with others.
_STEPS_PER_VALUE, _STEPS_PER_MAPPING = 8, 90
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")


def parse_yaml(origin: str, text: str) -> list[Document]:
    if len(text) > limits.MAX_YAML_CHARACTERS:
        most = limits.MAX_YAML_CHARACTERS // limits.MIB
        raise InputError(
            origin, f"the file is over the limit of {most} MiB for YAML: use --output json"
        )
    try:
        with allowance(len(text)):
            return list(_Builder(origin, text).documents())
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may notice first
            raise InputError(origin, limits.TOO_DEEP) from error
        mark = error.problem_mark
        line = min(mark.line + 1, text.rstrip().count("\n") + 1) if mark else None
        begun = error.context_mark
        context = f" ({error.context} on line {begun.line + 1})" if begun else ""
        cause = f"the file is cut short, or is not valid YAML: {error.problem}{context}"
        raise InputError(origin, cause, line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(
            origin, f"the file is not valid YAML: {str(error).splitlines()[0]}"
        ) from error


def _plain(text: str) -> Any:
    """A number that would not print the same again, such as 1.30 or 012345678901, stays text."""
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return text


def _long_form(tag: str, value: Any) -> Any:
    """CloudFormation's `!Ref x` is short for {"Ref": "x"}, and `!Sub x` for {"Fn::Sub": "x"}."""
    name = tag.removeprefix("!")
    if name == "GetAtt" and isinstance(value, str):
        value = value.split(".", 1)
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}


class _Builder:
    def __init__(self, origin: str, text: str) -> None:
        self._origin = origin
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        small = len(text) <= limits.MAX_CHARACTERS_WITH_LINES
        self._source = text.split("\n") if small else []
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size in steps, depth
        self._size = self._deepest = 0
        self._earlier_outputs: list[dict[str, Any]] = []

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                self._lines, self._earlier_outputs = {(): first.start_mark.line + 1}, []
                last = self._value(first, ())
                for data in (*self._earlier_outputs, last):
                    if data is not None:
                        yield Document(self._origin, data, "yaml", self._lines, self._source)

    def _refusal(self, cause: str, event: Any) -> InputError:
        return InputError(self._origin, cause, event.start_mark.line + 1)

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        if len(path) > limits.MAX_DEPTH:
            raise self._refusal(limits.TOO_DEEP, event)
        before, deepest, self._deepest = self._size, self._deepest, len(path)
        self._size += _STEPS_PER_VALUE
        tag = event.tag or ""
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // CHARACTERS_PER_STEP
            typed = tag.endswith((":int", ":float", ":bool", ":null")) or not (tag or event.style)
            value = _plain(event.value) if typed else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(path)
        else:
            self._size += _STEPS_PER_MAPPING
            value = self._mapping(path)
        if tag.startswith("!") and tag != "!":
            value = _long_form(tag, value)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - len(path)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, path: KeyPath) -> Any:
        if event.anchor not in self._anchors:
            raise self._refusal(
                f"the alias *{event.anchor} refers to an anchor that is not defined before it",
                event,
            )
        value, size, depth = self._anchors[event.anchor]
        self._size += size
        self._deepest = max(self._deepest, len(path) + depth)
        if self._deepest > limits.MAX_DEPTH:
            raise self._refusal(limits.TOO_DEEP, event)
        try:
            charge(size)
        except OverBudget:
            raise self._refusal(
                "the file's YAML aliases expand past nodegap's size limit", event
            ) from None
        return value

    def _sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            here = (*path, len(items))
            if self._source:
                self._lines[here] = event.start_mark.line + 1
            items.append(self._value(event, here))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, path)
            if not path and key in mapping and key in (*LISTINGS, "Account"):
                self._earlier_outputs.append(mapping)  # AWS outputs appended with >>
                mapping = {}
            if self._source:
                self._lines[(*path, key)] = event.start_mark.line + 1
            value = self._value(next(self._events), (*path, key))
            if key != "<<":
                mapping[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise self._refusal("only a mapping can be merged with <<", event)
                mapping |= {name: item for name, item in merged.items() if name not in mapping}
        return mapping

    def _key(self, event: Any, path: KeyPath) -> str:
        if isinstance(event, yaml.CollectionStartEvent):
            raise self._refusal("a YAML key is a list or a mapping, and must be a name", event)
        if isinstance(event, yaml.ScalarEvent) and not event.anchor:
            self._size += len(event.value) // CHARACTERS_PER_STEP
            return str(event.value)
        return str(self._value(event, path))
