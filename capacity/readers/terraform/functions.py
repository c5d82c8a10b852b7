"""Terraform's common functions. Any other gives an unknown value."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from capacity.readers.budget import charge
from capacity.readers.declared.values import (
    Block,
    Text,
    Unknown,
    as_text,
    charge_entries,
    first_unknown,
    joined,
)


class Failure(Exception):
    """Terraform itself would fail here, which `try` and `can` catch."""


class Members(list[Any]):
    """A set, in the order in which Terraform walks it."""


def to_set(items: list[Any]) -> Members | Unknown:
    if not all(isinstance(item, str) for item in items):
        return Unknown("the order of a set")
    charge(len(items), characters=sum(map(len, items)))
    return Members(sorted(set(items)))


def _first(values: tuple[Any, ...], empty: tuple[Any, ...]) -> Any:
    for value in values:
        if value not in empty:
            return value
    raise Failure("every argument is empty")


def _lookup(mapping: dict[str, Any], key: Any, *default: Any) -> Any:
    return mapping[as_text(key) or ""] if as_text(key) in mapping else _first(default, ())


def _element(items: list[Any], index: int) -> Any:
    if not items:
        raise Failure("an element of an empty list")
    return items[int(_number(index)) % len(items)]


def _length(value: Any) -> int:
    if value is None:
        raise Failure("the length of null")
    return len(value)


def _flatten(items: list[Any]) -> Any:
    charge(1, items=len(items))
    parts = [_flatten(item) if isinstance(item, list) else [item] for item in items]
    charge(items=sum(map(len, parts)))
    return [item for part in parts for item in part]


def _format(pattern: str, *values: Any) -> Any:
    charge(1 + pattern.count("%"), characters=len(pattern))
    waiting, parts = list(reversed(values)), []
    for piece in re.split(r"(%[^a-zA-Z%]*[a-zA-Z%])", pattern):
        if piece in ("%s", "%d", "%v"):
            parts.append(waiting.pop())
        elif re.fullmatch(r"%0?\d{1,2}d", piece):
            parts.append(piece % _number(waiting.pop()))
        elif piece.startswith("%") and piece != "%%":
            raise ValueError(piece)
        else:
            parts.append(piece.replace("%%", "%"))
    return joined(parts)


def _replace(text: str, old: str, new: str) -> str:
    if len(old) > 1 and old[0] == old[-1] == "/":
        raise ValueError(old)
    charge(characters=text.count(old) * len(new))
    return text.replace(old, new)


def _number(value: Any) -> Any:
    if isinstance(value, str) and len(value) >= 20:
        raise ValueError(value)
    return int(value) if isinstance(value, str) else value


def _range(*bounds: int) -> list[int]:
    charge(len(range(*bounds)))
    return list(range(*bounds))


def _split(glue: str, text: str) -> list[Text]:
    charge(items=text.count(glue))
    return [Text(part, getattr(text, "location", None)) for part in text.split(glue)]


def _trim(text: str, characters: str) -> str:
    charge(characters=len(text) * len(characters) // 100)
    return text.strip(characters)


def _distinct(items: list[Any]) -> list[Any]:
    charge(len(items))
    firsts: dict[str, Any] = {}
    for item in items:
        firsts.setdefault(json.dumps(item, sort_keys=True), item)
    return list(firsts.values())


# These pass on the entries of their arguments, so an unknown entry spoils only itself.
_SHALLOW: dict[str, Callable[..., Any]] = {
    "concat": lambda *lists: [item for items in lists for item in items[:]],
    "flatten": _flatten,
    "join": lambda glue, items: joined([x for item in items for x in (glue, item)][1:]),
    "keys": lambda mapping: sorted(mapping.keys()),
    "merge": lambda *mappings: Block.merged(*(m for m in mappings if m is not None)),
    "one": lambda items: items[0] if items else None,
    "reverse": lambda items: items[::-1],
    "slice": lambda items, start, end: items[start:end],
    "tolist": lambda items: items and list(items),
    "tomap": lambda mapping: mapping,
    "values": lambda mapping: [mapping[key] for key in sorted(mapping.keys())],
    "zipmap": lambda keys, values: dict(
        zip(map(Text, map(str.__str__, keys)), values, strict=True)
    ),
}
# As those, but they take the same time whatever the size of the collection.
_DIRECT: dict[str, Callable[..., Any]] = {"element": _element, "length": _length, "lookup": _lookup}
# These deal with an unknown argument themselves.
_LENIENT: dict[str, Callable[..., Any]] = {
    "coalesce": lambda *values: _first(values, (None, "")),
    "coalescelist": lambda *values: _first(values, (None, [])),
    "format": _format,
    "nonsensitive": lambda value: value,
    "sensitive": lambda value: value,
    "tostring": lambda value: as_text(value) if as_text(value) is not None else value,
}
_STRICT: dict[str, Callable[..., Any]] = {
    "alltrue": all,
    "anytrue": any,
    "base64encode": lambda text: [text],  # only user data is encoded, and we only search that
    "ceil": math.ceil,
    "compact": lambda items: [item for item in items if item not in (None, "")],
    "contains": lambda items, item: item in items,
    "distinct": _distinct,
    "endswith": str.endswith,
    "floor": math.floor,
    "formatlist": lambda pattern, items: [_format(pattern, item) for item in list.copy(items)],
    "lower": str.lower,
    "max": max,
    "min": min,
    "range": _range,
    "replace": _replace,
    "sort": sorted,
    "split": _split,
    "startswith": str.startswith,
    "strcontains": str.__contains__,
    "substr": lambda text, start, length: text[start:] if length < 0 else text[start:][:length],
    "sum": sum,
    "tobool": lambda value: {"true": True, "false": False, None: None}[as_text(value)],
    "tonumber": _number,
    "toset": to_set,
    "trim": _trim,
    "trimprefix": str.removeprefix,
    "trimspace": str.strip,
    "trimsuffix": str.removesuffix,
    "upper": str.upper,
}


_FUNCTIONS = _STRICT | _SHALLOW | _DIRECT | _LENIENT


def call(name: str, arguments: list[Any]) -> Any:
    function = _FUNCTIONS.get(name)
    if function is None:
        return Unknown(f"the function {name}()")
    needed = arguments[:2] if name == "lookup" else [] if name in _LENIENT else arguments
    unknown = next((value for value in needed if isinstance(value, Unknown)), None)
    if unknown := first_unknown(arguments) if name in _STRICT else unknown:
        return Unknown(unknown.why)
    for argument in arguments if name in _SHALLOW else ():
        charge_entries(argument)
    try:
        return function(*arguments)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return Unknown(f"this use of {name}()")
