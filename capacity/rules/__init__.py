"""Every rule, in one list. Of two equally strong causes, the earlier rule wins."""

from __future__ import annotations

from capacity.core import engine
from capacity.core.diagnosis import Diagnosis
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.rules import kubernetes, names, options, parallelcluster, ray
from capacity.rules.aws import (
    choice,
    conclusions,
    exhausted,
    launching,
    mismatch,
    offerings,
    placement,
    placement_limits,
    quotas,
    scaling,
    supply,
    targets,
    timing,
    waste,
)

RULES: tuple[Rule, ...] = (
    *placement.RULES,
    *placement_limits.RULES,
    *mismatch.RULES,
    *targets.RULES,
    *waste.RULES,
    *exhausted.RULES,
    *timing.RULES,
    *quotas.RULES,
    *offerings.RULES,
    *launching.RULES,
    *scaling.RULES,
    *supply.RULES,
    *choice.RULES,
    *conclusions.RULES,
    *parallelcluster.RULES,
    *kubernetes.RULES,
    *ray.RULES,
    *options.RULES,
    *names.RULES,
)
_TITLES = {rule.id: rule.title for rule in RULES}


def diagnose(snapshot: Snapshot) -> Diagnosis:
    return engine.run(RULES, snapshot)


def rule_title(rule_id: str) -> str:
    """A stored finding may name a rule that this version lacks."""
    return _TITLES.get(rule_id, rule_id)
