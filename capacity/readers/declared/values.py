"""Evaluated configuration: plain values that remember their line, and those we cannot know."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from capacity.core.derived_names import GAP
from capacity.core.documents import Document, KeyPath, Location
from capacity.readers.budget import TOO_COSTLY, charge

_LONGEST_KEY = 100
# ${VAR}, $VAR, $(command), {{ value }}, <NAME>, __NAME__, %NAME%, cr-xxxxxxxx and the like.
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$(?!Latest|Default)[A-Za-z_]|\{\{|<[\w .-]{1,80}>|^__\w+__$|^%\w+%$"
    r"|(?i:^[a-z]+-x{4,}$|(change|replace)[-_ ]?(me|this)|placeholder|^your[-_ ]|^todo$|^tbd$)"
)


@dataclass(frozen=True)
class Unknown:
    why: str  # completes "it depends on ..."
    sketch: str = GAP  # as much of the text as is certain, with GAP for the rest


TOO_LARGE = Unknown(TOO_COSTLY)


@dataclass(eq=False)
class Resource:
    kind: str  # Terraform's name for its type, in any language
    address: str
    location: Location
    evaluate: Callable[[], Any] = field(repr=False)

    @cached_property
    def settings(self) -> Setting:
        return Setting(self.evaluate(), self.location)


@dataclass(frozen=True)
class Reference(Unknown):
    """An id that AWS will give to a resource which the same files declare."""

    resource: Resource | None = None


class Text(str):
    """A string with the place where its literal stands."""

    location: Location | None

    def __new__(cls, value: str, location: Location | None = None) -> Self:
        charge(1, characters=len(value))
        text = super().__new__(cls, value)
        text.location = location
        return text


class Block(dict[str, Any]):
    """A mapping with the place of each key."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.locations: dict[str, Location] = {}

    @classmethod
    def merged(cls, *mappings: dict[str, Any]) -> Block:
        block = cls()
        for mapping in mappings:
            charge_entries(mapping)
            block.update(mapping)
            block.locations.update(getattr(mapping, "locations", {}))
        return block


def charge_entries(value: Any) -> None:
    """Pay for one pass over a value that leaves what is nested in it alone."""
    if isinstance(value, list | dict | str):
        charge(items=len(value))
    if isinstance(value, dict):
        charge(characters=sum(map(len, value)))


def literal(text: str, location: Location | None) -> Text | Unknown:
    charge(characters=len(text))
    if _PLACEHOLDER.search(text):
        return Unknown(f"the placeholder {text[:60]}")
    return Text(text, location)


def located(document: Document, value: Any, path: KeyPath = ()) -> Any:
    """A part of a YAML or JSON document, with its lines."""
    if isinstance(value, str):
        return literal(value, document.locate(*path))
    if isinstance(value, list):
        return [located(document, item, (*path, n)) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    block = Block()
    for key, item in value.items():
        block[str(key)] = located(document, item, (*path, key))
        block.locations[str(key)] = document.locate(*path, key)
    return block


def length_of(document: Document) -> int:
    """In characters. A file too large to keep its lines gets the largest allowance."""
    return sum(map(len, document.source_lines)) or sys.maxsize


def as_text(value: Any) -> str | None:
    if isinstance(value, str):
        charge(characters=len(value))
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else None


def joined(parts: Iterable[Any], location: Location | None = None) -> Text | Unknown:
    """Concatenate. With an unknown part, the result still keeps what is certain."""
    pieces, why = [], None
    for part in parts:
        text = as_text(part)
        if text is None:
            unknown = part if isinstance(part, Unknown) else Unknown("a value that is not text")
            text, why = unknown.sketch, why or unknown.why
        charge(items=1, characters=len(text))
        pieces.append(text)
    return Unknown(why, "".join(pieces)) if why else Text("".join(pieces), location)


def leaves(value: Any) -> Iterator[Any]:
    """The scalars in a value. Walking them pays for any work that is linear in its size."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict | list):
            charge_entries(item)
            waiting.extend(item.values() if isinstance(item, dict) else item)
        else:
            charge(items=1, characters=len(item) if isinstance(item, str) else 0)
            yield item


def first_unknown(value: Any) -> Unknown | None:
    return next((leaf for leaf in leaves(value) if isinstance(leaf, Unknown)), None)


def _plain(key: str) -> str:
    return key.replace("_", "").lower()


@dataclass(frozen=True)
class Setting:
    """A value to look into without caring for its shape: whatever is amiss reads as unknown."""

    value: Any
    location: Location | None = None

    def get(self, *names: str) -> Setting:
        """The first of these keys that is set, in any of the languages' spellings."""
        value = self.value
        if isinstance(value, list) and len(value) <= 1:  # a Terraform block
            value = value[0] if value else None
        if value is None or isinstance(value, Unknown):
            return Setting(value, self.location)
        if not isinstance(value, dict):
            return Setting(Unknown("a value of an unexpected shape"), self.location)
        charge(1, items=len(value) // 4)
        keys = {_plain(key): key for key in value if len(key) < _LONGEST_KEY}
        for key in (keys.get(_plain(name)) for name in names):
            if key is not None and value[key] not in (None, "", [], {}):
                return Setting(value[key], getattr(value, "locations", {}).get(key, self.location))
        return Setting(None, self.location)

    def __bool__(self) -> bool:
        """Whether it is set, or may be."""
        return self.value is not None

    @property
    def unknown(self) -> bool:
        return isinstance(self.value, Unknown)

    @property
    def unreadable(self) -> bool:
        """Set, but not to a scalar that we know."""
        return bool(self) and self.text is None

    @property
    def origin(self) -> Location | None:
        """Where the literal stands, however many variables it has passed through."""
        return getattr(self.value, "location", None) or self.location

    @property
    def text(self) -> str | None:
        text = as_text(self.value)
        return None if text is None else str.__str__(text)  # a plain str, for the model

    @property
    def flag(self) -> bool:
        return (self.text or "").lower() == "true"

    def number(self, default: int | None = None) -> int | None:
        if not self:
            return default
        return int(self.text) if self.text and re.fullmatch(r"[0-9]{1,9}", self.text) else None

    def items(self) -> list[Setting]:
        """The entries of a list. An unknown list gives one unknown entry."""
        values = self.value if isinstance(self.value, list) else [self.value]
        charge(len(values))
        return [Setting(value, self.location) for value in values if value is not None]

    def entries(self) -> dict[str, Setting]:
        if not isinstance(self.value, dict):
            return {}
        charge(len(self.value))
        charge_entries(self.value)
        locations = getattr(self.value, "locations", {})
        return {k: Setting(v, locations.get(k, self.location)) for k, v in self.value.items()}

    def texts(self) -> dict[str, str]:
        return {k: v.text for k, v in self.entries().items() if v.text is not None}
