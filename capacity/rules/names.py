"""Names that break a limit of a resource named after them. The readers work the names out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from capacity.core.derived_names import GAP, Admitted, DerivedName
from capacity.core.documents import Location
from capacity.core.findings import Confidence, Evidence, Finding, Fix, RuleResult, Severity
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot


@snapshot_rule(
    "derived-name-invalid",
    priority=110,
    title="Derived name is invalid",
    meaning="A resource's name is built from another value, and breaks AWS's naming rules, as for "
    "an ECR pull-through prefix or an S3 bucket. An error if the actual name is invalid, and a "
    "warning if a CloudFormation parameter allows a value that would make it invalid.",
    evidence="Each resource, the limit, and a value that breaks it.",
    fix="Shorten the name, or tighten the parameter's pattern.",
)
def invalid_names(snapshot: Snapshot) -> Iterator[RuleResult]:
    by_parameter: dict[tuple[str, Location | None], list[tuple[DerivedName, Admitted]]]
    by_parameter = defaultdict(list)
    for name in dict.fromkeys(snapshot.derived_names):
        if admitted := name.admitted:
            by_parameter[admitted.parameter, admitted.location].append((name, admitted))
        else:
            yield _actual(name)
    yield from map(_admitted, by_parameter.values())


def _shown(name: str) -> str:
    name = name.replace(GAP, "…")
    return name if len(name) <= 80 else f"{name[:50]}…{name[-20:]}"


def _actual(name: DerivedName) -> Finding:
    limit = name.limit
    return Finding(
        rule=invalid_names.id,
        subject=name.resource,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"The {limit.noun} of {name.resource}, {_shown(name.name)}, {name.fault}.",
        evidence=(Evidence(f"{name.resource} gets its name here.", location=name.location),),
        fix=Fix(
            f"Change the name, or the value that it is built from, so that it has {limit.shortest} "
            f"to {limit.longest} characters, all of them {limit.alphabet}.",
            tool=name.tool,
        ),
        location=name.location,
    )


def _admitted(broken: list[tuple[DerivedName, Admitted]]) -> Finding:
    first, parameter = broken[0]
    resources = dict.fromkeys(f"{name.resource} ({name.limit.noun})" for name, _ in broken)
    examples = (
        Evidence(
            f"With the value {_shown(admitted.value)}, the {name.limit.noun} "
            f"of {name.resource} {name.fault}.",
            location=name.location,
        )
        for name, admitted in broken
    )
    return Finding(
        rule=invalid_names.id,
        subject=parameter.parameter,
        severity=Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"The parameter {parameter.parameter} allows values that would give an invalid "
        f"name to {', '.join(resources)}.",
        evidence=(
            Evidence(f"The parameter has {parameter.constraint}.", location=parameter.location),
            *examples,
        ),
        fix=_tighten(first, [admitted for _, admitted in broken]),
        location=parameter.location,
    )


def _tighten(name: DerivedName, admitted: list[Admitted]) -> Fix:
    longest = min((a.longest_safe for a in admitted if a.longest_safe is not None), default=0)
    if longest < 2 or admitted[0].constraint.startswith("AllowedValues"):
        summary = "Allow only values that suit these names, or build the names from something else."
        return Fix(summary, tool=name.tool)
    return Fix(
        f"Allow at most {longest} lower-case letters, digits and hyphens.",
        f"AllowedPattern: '^[a-z0-9]([a-z0-9-]{{0,{longest - 2}}}[a-z0-9])?$'\n"
        f"MaxLength: {longest}",
        "yaml",
        name.tool,
    )
