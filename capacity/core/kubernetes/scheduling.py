"""Whether a pod may go to a node, by selectors, affinity and taints."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from capacity.core.pools import Taint

NODE_NAME = "metadata.name"  # a field, which we match like a label

# Kubernetes, AWS and feature discovery set these on a node, so no config has to list them.
_SET_ON_THE_NODE = re.compile(
    r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|k8s\.aws|amazonaws\.com|aws\.com|amazon\.com|eksctl\.io"
    r"|nvidia\.com|amd\.com|bottlerocket\.aws)/.*|metadata\.name"
)
# People do set these, although they lie in such a domain.
_SET_BY_PEOPLE = re.compile(
    r"node(-role|-restriction)?\.kubernetes\.io/(?!instance-type|windows-build).*"
    r"|eks\.amazonaws\.com/(nodegroup|capacityType)"
)


class Match(IntEnum):
    """Ordered so that `min` is "and" and `max` is "or"."""

    NO = 0
    MAYBE = 1  # it rests on something that we cannot see
    SOME = 2  # some of these nodes, such as those in one zone
    ALL = 3


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str = "In"
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            have, bound = int(value or ""), int(self.values[0])
        except (ValueError, IndexError):
            return False
        outcomes = {"Gt": have > bound, "Lt": have < bound}
        outcomes |= {"Gte": have >= bound, "Lte": have <= bound}  # Karpenter's own
        return outcomes.get(self.operator, False)

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {', '.join(self.values)}".strip()


@dataclass(frozen=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return Requirement(self.key, self.operator, (self.value,)).accepts(taint.value)
        return self.operator == "Exists" or self.value == taint.value


# The values that a label may take. None among them: it may be absent. No values: not known.
LabelValues = Mapping[str, tuple[str | None, ...]]


@dataclass(frozen=True)
class Labels:
    values: LabelValues
    complete: bool = True  # people set no others
    observed: bool = False  # read from a node, so nothing else sets others either

    def match(self, requirement: Requirement) -> Match:
        values = self.values.get(requirement.key)
        if values is None and self._surely_lacks(requirement.key):
            values = (None,)
        if not values:
            return Match.MAYBE
        accepted = [requirement.accepts(value) for value in values]
        return Match.ALL if all(accepted) else Match.SOME if any(accepted) else Match.NO

    def match_all(self, requirements: Iterable[Requirement]) -> Match:
        return min(map(self.match, requirements), default=Match.ALL)

    def _surely_lacks(self, key: str) -> bool:
        automatic = _SET_ON_THE_NODE.fullmatch(key) and not _SET_BY_PEOPLE.fullmatch(key)
        return self.observed or (self.complete and not automatic)


@dataclass(frozen=True)
class Placement:
    """What a pod demands of a node, apart from room."""

    selector: tuple[Requirement, ...] = ()
    terms: tuple[tuple[Requirement, ...], ...] = ()  # required node affinity: any one will do
    tolerations: tuple[Toleration, ...] = ()

    def match(self, labels: Labels) -> Match:
        terms = (labels.match_all(term) if term else Match.NO for term in self.terms)
        return min(labels.match_all(self.selector), max(terms, default=Match.ALL))

    def untolerated(self, taints: Iterable[Taint]) -> list[Taint]:
        return [
            taint
            for taint in taints
            if taint.effect != "PreferNoSchedule"
            and not any(toleration.covers(taint) for toleration in self.tolerations)
        ]

    @property
    def requirements(self) -> list[Requirement]:
        return [*self.selector, *(requirement for term in self.terms for requirement in term)]


def selector_of(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))
