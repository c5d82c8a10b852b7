"""What every format shows: the diagnoses of one run, and what the input lacked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from capacity.analysis.health import POOL_DATA
from capacity.core.coverage import Status
from capacity.core.diagnosis import Diagnosis, Health
from capacity.core.findings import Confidence, Finding, NotChecked, Severity
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import counted


@dataclass
class Result:
    diagnoses: list[Diagnosis]
    titles: Mapping[str, str] = field(default_factory=dict)  # by rule id
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # that save what the files lack
    ignored: int = 0  # findings left out at the user's wish
    verbose: bool = False  # text and Markdown list what they would otherwise sum up

    def findings(self) -> list[tuple[Diagnosis, Finding]]:
        """Errors first. The sort is stable, so root causes stay ahead."""
        pairs = [(d, finding) for d in self.diagnoses for finding in d.findings]
        return sorted(pairs, key=lambda pair: list(Severity).index(pair[1].severity))

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for _, finding in self.findings())

    @property
    def cause_found(self) -> bool:
        """There is an error, and no missing data could overturn any of the errors."""
        errors = [f for _, f in self.findings() if f.severity is Severity.ERROR]
        return bool(errors) and all(f.confidence is not Confidence.POSSIBLE for f in errors)

    def title(self, rule: str) -> str:
        return self.titles.get(rule, rule)

    def verdict(self) -> str:
        """One sentence, which never calls missing data healthy."""
        counts = [
            counted(number, severity)
            for severity in (Severity.ERROR, Severity.WARNING)
            if (number := self.count(severity))
        ]
        sentence = " and ".join(counts) or "No errors or warnings in what could be checked"
        for snapshot in (diagnosis.snapshot for diagnosis in self.diagnoses):
            if snapshot.has(*POOL_DATA) and not (snapshot.pools or snapshot.reservations):
                sentence += f". {snapshot.region or 'The region'} has no pools and no reservations"
        unknown = sum(h is Health.UNKNOWN for d in self.diagnoses for h in d.health.values())
        if unknown:
            sentence += f". The state of {counted(unknown, 'pool')} is not known"
        if self.commands or any(_has_gaps(d.snapshot) for d in self.diagnoses):
            sentence += ". Data is missing, so nodegap may have missed a problem"
        if self.ignored:
            sentence += f". {counted(self.ignored, 'finding')} ignored"
        return f"{sentence}."


def _has_gaps(snapshot: Snapshot) -> bool:
    return any(
        reading.status not in (Status.OK, Status.ABSENT)
        for kind, reading in snapshot.coverage.items()
        if not kind.optional
    )


def distinct_pools(snapshot: Snapshot) -> list[Pool]:
    """Each name once. A pool that runs takes the place of its definition in a file."""
    pools: dict[str, Pool] = {}
    for pool in sorted(snapshot.pools, key=lambda pool: not pool.live):
        pools.setdefault(pool.name, pool)
    return list(pools.values())


def unchecked_by_reason(diagnosis: Diagnosis) -> dict[str, list[NotChecked]]:
    grouped = defaultdict(list)
    for entry in diagnosis.not_checked:
        grouped[entry.reason].append(entry)
    return grouped


def scope_label(snapshot: Snapshot) -> str:
    account = f"account {snapshot.account}" if snapshot.account else None
    return ", ".join(filter(None, (account, snapshot.region)))
