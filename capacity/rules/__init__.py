"""Every rule, in one list."""

from __future__ import annotations

from capacity.analysis import engine
from capacity.core.diagnosis import Diagnosis
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.rules import conclusions, kubernetes, names, options, ray
from capacity.rules.capacity import insufficient, offerings, quotas
from capacity.rules.launch import scaling, settings
from capacity.rules.placement import limits as placement_limits
from capacity.rules.placement import reservations as placement
from capacity.rules.reservations import exhausted, mismatch, targets, timing, unused
from capacity.rules.type_choice import allocation_strategy, slurm_queues

RULES: tuple[Rule, ...] = (
    *placement.RULES,
    *placement_limits.RULES,
    *mismatch.RULES,
    *targets.RULES,
    *unused.RULES,
    *exhausted.RULES,
    *timing.RULES,
    *quotas.RULES,
    *offerings.RULES,
    *settings.RULES,
    *scaling.RULES,
    *insufficient.RULES,
    *allocation_strategy.RULES,
    *conclusions.RULES,
    *slurm_queues.RULES,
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
