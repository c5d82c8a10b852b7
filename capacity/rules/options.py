"""Flags and config keys that their tool does not know. The readers find them."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core.findings import Confidence, Evidence, Finding, Fix, RuleResult, Severity
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot


@snapshot_rule(
    "unknown-option",
    priority=120,
    title="Unknown option",
    meaning="A cluster-autoscaler flag or a config key that the tool does not know. Warning.",
    evidence="The file and line, and what the tool does with an unknown option.",
    fix="Use the nearest known option, or remove it.",
)
def unknown_options(snapshot: Snapshot) -> Iterator[RuleResult]:
    for unknown in snapshot.unknown_options:
        hint = f" Did you mean {unknown.nearest}?" if unknown.nearest else ""
        advice = (
            f"Use {unknown.nearest}, or remove the option"
            if unknown.nearest
            else "Remove the option"
        )
        yield Finding(
            rule=unknown_options.id,
            subject=unknown.subject,
            severity=Severity.WARNING,
            confidence=Confidence.LIKELY,
            summary=f"{unknown.tool} does not know {unknown.option}.{hint}",
            evidence=(Evidence(unknown.consequence, location=unknown.location),),
            fix=Fix(f"{advice}, unless your version of {unknown.tool} has added it."),
            location=unknown.location,
        )
