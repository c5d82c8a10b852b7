"""What a go/no-go list is made of."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum


class Verdict(StrEnum):
    NO_GO = "no-go"
    UNKNOWN = "unknown"
    GO = "go"


CheckResult = tuple[Verdict, str]


@dataclass(frozen=True)
class Check:
    title: str
    verdict: Verdict
    detail: str


@dataclass(frozen=True)
class Checklist:
    checks: tuple[Check, ...]
    pools: tuple[str, ...] = ()  # those that target the reservation
    bystander: bool = False  # it is only shared with this account, where nothing targets it

    @property
    def verdict(self) -> Verdict:
        return worst(check.verdict for check in self.checks)

    def having(self, verdict: Verdict) -> list[Check]:
        return [check for check in self.checks if check.verdict is verdict]

    def outdated(self) -> Checklist:
        """Old data is never a go."""
        checks = (
            Check(check.title, Verdict.UNKNOWN, f"Not rechecked. When last read: {check.detail}")
            if check.verdict is Verdict.GO
            else check
            for check in self.checks
        )
        return replace(self, checks=tuple(checks))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index, default=Verdict.UNKNOWN)


def combined(answers: Iterable[CheckResult]) -> CheckResult:
    """The worst verdict, in the words of all who gave it."""
    given = list(answers)
    verdict = worst(verdict for verdict, _ in given)
    return verdict, " ".join(dict.fromkeys(text for said, text in given if said is verdict))
