"""The result of running the rules on one snapshot."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from capacity.core.coverage import Status
from capacity.core.findings import Finding, NotChecked, RuledOut, Severity
from capacity.core.snapshot import Snapshot


class Health(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    UNKNOWN = "unknown"  # data is missing, which is never good news
    WAITING = "waiting"  # below its request for an expected reason, such as booting
    HEALTHY = "healthy"


@dataclass
class Diagnosis:
    snapshot: Snapshot
    findings: list[Finding] = field(default_factory=list)  # errors first, root causes before others
    not_checked: list[NotChecked] = field(default_factory=list)
    ruled_out: dict[str, list[RuledOut]] = field(default_factory=dict)  # for subjects with an error
    health: dict[str, Health] = field(default_factory=dict)  # by the name of each live pool
    blind_rules: set[str] = field(default_factory=set)  # some data that they rest on was unreadable
    # Pools that are unknown only because their launch requests were not read.
    demand_unseen: set[str] = field(default_factory=set)

    def causes(self) -> dict[str, Finding]:
        """The first error of each subject."""
        errors = [finding for finding in self.findings if finding.severity is Severity.ERROR]
        return {finding.subject: finding for finding in reversed(errors)}

    def unchecked_for(self, subject: str) -> list[NotChecked]:
        return [entry for entry in self.not_checked if entry.subject in (None, subject)]

    def could_not_check(self, subject: str, rule: str) -> bool:
        return rule in self.blind_rules or any(e.rule == rule for e in self.unchecked_for(subject))

    def clears(
        self, subject: str, rule: str, *, was_short: bool = True, caught_up: bool = False
    ) -> bool:
        """Whether this diagnosis shows, on whole data, that an earlier error is gone.

        False while the subject has any error, still waits for nodes, or could not be checked.
        An error that left no node missing can be seen to be gone without the launch requests.
        `caught_up` says that the nodes it waits for are not the ones that the error kept away.
        """
        health = self.health.get(subject)
        settled = caught_up if health is Health.WAITING else health is not Health.UNKNOWN
        return (
            rule not in self.blind_rules
            and (settled or (not was_short and subject in self.demand_unseen))
            and not any(
                entry.rule == rule and not self._never_asked(entry)
                for entry in self.unchecked_for(subject)
            )
            and not any(
                f.subject == subject and f.severity is Severity.ERROR for f in self.findings
            )
        )

    def _never_asked(self, entry: NotChecked) -> bool:
        """A source that does not read this cluster must still be able to end an incident."""
        return bool(entry.needs) and all(
            kind.optional and self.snapshot.reading(kind).status in (Status.ABSENT, Status.OK)
            for kind in entry.needs
        )
