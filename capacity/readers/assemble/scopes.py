"""Sorts documents into accounts and regions. What cannot be placed is left out, with a note."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import PurePath

from capacity.core.documents import Document
from capacity.launch_events import NO_LAUNCH
from capacity.readers.assemble.scope_inference import IDENTITY, REGION, Part, only, parts_of

Where = tuple[str | None, str | None]  # account, region
# These are looked up by id or hold everywhere, so a copy in the wrong place does no harm.
_HARMLESS = {IDENTITY, NO_LAUNCH, "PriceList", "InstanceTypes", "Images", "LaunchTemplateVersions"}
_ADVICE = "Keep each account and region in a folder of its own"
_RESOURCE_ID = re.compile(r"\b(?:cr|subnet|lt|vpc|i)-[0-9a-f]{8,17}\b")


@dataclass
class Scope:
    account: str | None = None
    region: str | None = None
    documents: list[Document] = field(default_factory=list)


class _Neighbours:
    """The values that the nearest files name: in the same file, its folder, or the ones above."""

    def __init__(self, named: Iterable[tuple[str, str | None]]) -> None:
        self._in: dict[PurePath, set[str]] = defaultdict(set)
        self._under: dict[PurePath | None, set[str]] = defaultdict(set)
        for origin, value in set(named):
            if value:
                path = PurePath(origin)
                for place in (path, path.parent):
                    self._in[place].add(value)
                for folder in (*path.parents, None):
                    self._under[folder].add(value)

    def beside(self, origin: str) -> set[str]:
        return self._in[PurePath(origin)] or self._in[PurePath(origin).parent]

    def near(self, origin: str) -> set[str]:
        above = (self._under[folder] for folder in (*PurePath(origin).parents, None))
        found = self.beside(origin) or next(filter(None, above), set())
        return {value for value in found if value in origin} or found


def sort_aws(documents: Sequence[Document], notes: list[str]) -> list[Scope]:
    parts = [part for document in documents for part in parts_of(document)]
    choices = list(zip(parts, _choices(parts), strict=True))
    settled = [(part, places[0]) for part, places in choices if len(places) == 1]
    known = {where for part, where in settled if part.key not in _HARMLESS}
    known = known or {where for _, places in choices for where in places}
    held = {(where, part.key) for part, where in settled}
    unplaced_empties = [p.key for p, places in choices if p.empty and len(places) > 1]
    scopes = {where: Scope(*where) for where in sorted(known, key=str)}
    for part, possible in choices:
        places = [where for where in possible if where in known]
        if len(places) > 1 and part.empty:
            # An empty answer names no place. It counts if there is one for each place without any.
            places = [where for where in places if (where, part.key) not in held]
            unsure = len(places) > unplaced_empties.count(part.key)
        else:
            unsure = not places or len(places) > 1
        if unsure and part.key not in _HARMLESS:
            reason = "nothing shows which account and region it belongs to"
            notes.append(f"{part.document.origin}: skipped: {reason}. {_ADVICE}")
            continue
        for where in places:
            scopes[where].documents.append(part.document)
    return list(scopes.values())


def _choices(parts: list[Part]) -> Iterable[list[Where]]:
    """For each part, every account and region that it may belong to."""
    accounts = _Neighbours((part.document.origin, part.account) for part in parts)
    regions = _Neighbours((part.document.origin, part.region) for part in parts)
    anchored = {part.key for part in parts if accounts.beside(part.document.origin)}
    owners = _Neighbours((part.document.origin, only(part.owners)) for part in parts)
    pairs = {(part.account, part.region) for part in parts if part.account and part.region}
    for part in parts:
        origin = part.document.origin
        whose = {part.account} if part.account else accounts.near(origin)
        if not part.account and not accounts.beside(origin) and part.key in anchored:
            whose = owners.beside(origin) or whose  # the others have their own answer to this call
        if part.key not in _HARMLESS:
            whose = whose & part.owners or whose
        where = {part.region} if part.region else regions.near(origin)
        if not part.region and not regions.beside(origin):
            where = set(REGION.findall(origin)[-1:]) or where
        places: list[Where] = list(product(whose or [None], where or [None]))
        proven: list[Where] = [place for place in places if place in pairs]
        yield places if part.key in _HARMLESS else proven or places


def join_configs(scopes: list[Scope], configs: Sequence[Document], notes: list[str]) -> list[Scope]:
    """Add each config to the scope that it speaks of. The rest are checked on their own."""
    if len(scopes) == 1:
        scopes[0].documents += configs
        return scopes
    alone = Scope()
    if scopes and configs:
        for document, scope in _Joiner(scopes).place(configs):
            (scope or alone).documents.append(document)
        for origin in dict.fromkeys(document.origin for document in alone.documents):
            notes.append(
                f"{origin}: checked without the AWS output, since nodegap cannot tell which "
                "account and region the file is for"
            )
    else:
        alone.documents += configs
    return [*scopes, alone] if alone.documents else scopes


class _Joiner:
    def __init__(self, scopes: list[Scope]) -> None:
        self._scopes = {str(index): scope for index, scope in enumerate(scopes)}
        self._ids = {name: _ids(scope.documents) for name, scope in self._scopes.items()}
        self._dumps = _Neighbours(
            (d.origin, name) for name, scope in self._scopes.items() for d in scope.documents
        )

    def place(self, configs: Sequence[Document]) -> Iterable[tuple[Document, Scope | None]]:
        units = defaultdict(list)  # a Terraform module is its whole folder
        for document in configs:
            module = document.format == "hcl" or ".tf" in PurePath(document.origin).suffixes
            units[
                str(PurePath(document.origin).parent / "*") if module else document.origin
            ].append(document)
        fitting = {origin: self._fitting(documents) for origin, documents in units.items()}
        siblings = _Neighbours((origin, only(names)) for origin, names in fitting.items())
        for origin, documents in units.items():
            names = fitting[origin]
            for hint in (self._dumps.near(origin), siblings.beside(origin)):
                names = names & hint or names
            yield from ((d, self._scopes.get(only(names) or "")) for d in documents)

    def _fitting(self, documents: list[Document]) -> set[str]:
        text, ids = str([document.data for document in documents]), _ids(documents)
        regions = set(REGION.findall(text))
        names = {n for n, scope in self._scopes.items() if not regions or scope.region in regions}
        by_id = {name for name in names if ids & self._ids[name]}
        names = by_id or names
        return {name for name in names if (self._scopes[name].account or "\0") in text} or names


def _ids(documents: list[Document]) -> set[str]:
    return {found for document in documents for found in _RESOURCE_ID.findall(str(document.data))}
