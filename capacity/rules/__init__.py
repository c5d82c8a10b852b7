"""Every rule that a module of this package declares, the highest priority first."""

from __future__ import annotations

from importlib import import_module
from pkgutil import walk_packages

from capacity.analysis import engine
from capacity.core.diagnosis import Diagnosis
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot
from capacity.launchers import follow_edits
from capacity.launchers.fixing import offer_fixes


def _declared_rules() -> set[Rule]:
    modules = [import_module(found.name) for found in walk_packages(__path__, f"{__name__}.")]
    return {rule for module in modules for rule in vars(module).values() if isinstance(rule, Rule)}


RULES: tuple[Rule, ...] = tuple(sorted(_declared_rules(), key=lambda r: (-r.priority, r.id)))
_TITLES = {rule.id: rule.title for rule in RULES}


def diagnose(snapshot: Snapshot) -> Diagnosis:
    follow_edits(snapshot)
    return offer_fixes(RULES, engine.run(RULES, snapshot))


def rule_title(rule_id: str) -> str:
    """A stored finding may name a rule that this version lacks."""
    return _TITLES.get(rule_id, rule_id)
