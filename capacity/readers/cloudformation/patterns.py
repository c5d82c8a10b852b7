"""Finds values that a parameter's constraints admit, and that break a name built from it.

Each value is tried on the template itself, so a warning always has an example that proves it.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.core.derived_names import GAP, NAME_LIMITS, Admitted, DerivedName
from capacity.core.findings import NotChecked
from capacity.core.pools import Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.budget import OverBudget, charge
from capacity.readers.cloudformation.intrinsics import Template, section
from capacity.readers.cloudformation.java_regex import Pattern, Unusable
from capacity.readers.declared.names import name_of
from capacity.readers.declared.values import Setting, Text, as_text

LONGEST_TRIED = 260  # more than any limit that we know
_NAMING = re.compile(r"^Fn::|(name|prefix|bucket)$", re.IGNORECASE)
_ODD_CHARACTERS = "A_. /:@"
_ALPHABET = string.ascii_lowercase + string.digits + "-" + string.ascii_uppercase + "_."


class Constraints:
    def __init__(self, declared: dict[str, Any]) -> None:
        self._declared = declared
        self.values = [x.text for x in Setting(declared.get("AllowedValues")).items() if x.text]
        self.longest = Setting(declared.get("MaxLength")).number() or LONGEST_TRIED
        self._shortest = Setting(declared.get("MinLength")).number() or 0
        self.pattern = as_text(declared.get("AllowedPattern"))
        self._matcher = Pattern(self.pattern or ".*")
        self.keys = [k for k in ("AllowedValues", "AllowedPattern", "MaxLength") if k in declared]

    def __str__(self) -> str:
        charge(len(self.values))
        return " and ".join(f"{key} {self._declared[key]}"[:200] for key in self.keys)

    def admits(self, value: str, partial: bool = False) -> bool:
        charge(items=1, characters=len(value))
        if len(value) > self.longest or (len(value) < self._shortest and not partial):
            return False
        return self._matcher.matches(value, partial)

    def examples(self) -> list[str]:
        """The longest plain value, and one with each kind of character that names refuse."""
        if self.values:
            return [value for value in self.values if self.admits(value)]
        charge(characters=self._shortest)
        seeds = [as_text(self._declared.get("Default")) or "", "a" * max(3, self._shortest)]
        seed = next((s for s in seeds if s and self.admits(s)), None) or self._grown()
        if not seed:
            return []
        spots = sorted({len(seed) // 2, len(seed) - 1, 0}, key=lambda n: abs(n - len(seed) // 2))
        rooms = range(min(self.longest, LONGEST_TRIED) - len(seed), -1, -1)
        kinds = [(seed[:n] + seed[n] * room + seed[n:] for room in rooms for n in spots)]
        if self.pattern:  # without one, the author has promised nothing about characters
            kinds += [_swapped(seed, spots, character) for character in _ODD_CHARACTERS]
        found = (next(filter(self.admits, candidates), None) for candidates in kinds)
        return [value for value in found if value]

    def _grown(self) -> str | None:
        value = ""
        while not (value and self.admits(value)) and len(value) < LONGEST_TRIED:
            longer = [value + c for c in _ALPHABET if self.admits(value + c, partial=True)]
            if not longer:
                return None
            value = next(filter(self.admits, longer), longer[0])
        return value if self.admits(value) else None


def _swapped(seed: str, spots: list[int], character: str) -> Any:
    return (seed[:n] + character + seed[n + 1 :] for n in spots)


def add_admitted_faults(template: Template, snapshot: Snapshot) -> None:
    template = _names_only(template)
    for parameter, declared in section(template.document.data, "Parameters").items():
        try:
            snapshot.derived_names += list(_admitted_faults(template, parameter, section(declared)))
        except (OverBudget, Unusable):
            reason = "its constraints are too costly to try, or use syntax that only Java has"
            where = template.document.locate("Parameters", parameter)
            subject = f"parameter {parameter}"
            entry = NotChecked("derived-name-invalid", reason, subject, location=where)
            snapshot.unresolved.append(entry)


def _names_only(template: Template) -> Template:
    """Each trial evaluates the template anew, so policies and the like are left out."""
    data = section(template.document.data)
    resources = {}
    for name in template.resources:
        written = section(data, "Resources", name, "Properties")
        naming = {key: value for key, value in written.items() if _NAMING.search(key)}
        resources[name] = section(data, "Resources", name) | {"Properties": naming}
    document = replace(template.document, data=data | {"Resources": resources})
    return Template(document, template.given, template.region)


def _admitted_faults(
    template: Template, parameter: str, declared: dict[str, Any]
) -> Iterator[DerivedName]:
    constraints = Constraints(declared)
    if not constraints.keys or declared.get("Type") != "String":
        return
    # A short, plain value shows which names depend on it, and which are broken anyway.
    base = _names(template, parameter, "aaa")
    if base != _names(template, parameter, "aaaa") or constraints.values:
        yield from _faults(template, parameter, constraints, constraints.examples(), base)


def _names(template: Template, parameter: str, value: str) -> dict[str, str]:
    trial = Template(template.document, template.given | {parameter: Text(value)}, template.region)
    return {
        name: name_of(resource)[1]
        for name, resource in trial.resources.items()
        if resource.kind in NAME_LIMITS and trial.exists(resource) is True
    }


def _faults(
    template: Template,
    parameter: str,
    constraints: Constraints,
    examples: list[str],
    base: dict[str, str],
) -> Iterator[DerivedName]:
    where = template.document.locate("Parameters", parameter, constraints.keys[0])
    seen = set()
    for value in examples:
        for address, name in _names(template, parameter, value).items():
            resource = template.resources[address]
            limit, plain = NAME_LIMITS[resource.kind][1], base.get(address, name)
            room = limit.longest - len(plain.replace(GAP, "")) + len("aaa")
            for check in (limit.length_fault, limit.character_fault):
                if (fault := check(name)) and not check(plain) and (address, check) not in seen:
                    seen.add((address, check))
                    safe = min(room, constraints.longest)
                    admitted = Admitted(parameter, str(constraints), value, safe, where)
                    location = name_of(resource)[0].location
                    yield DerivedName(
                        address, limit, name, fault, Tool.CLOUDFORMATION, location, admitted
                    )
