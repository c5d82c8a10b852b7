"""The shape of a rule. `capacity.rules` holds the rules, and `engine` runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NotRequired, TypedDict, Unpack

from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import NotChecked, RuleResult
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import listed

PoolCheck = Callable[[Snapshot, Pool], Iterable[RuleResult]]
Check = Callable[[Snapshot], Iterable[RuleResult]]
Conclusion = Callable[[Snapshot, list[RuleResult]], Iterable[RuleResult]]


@dataclass(frozen=True)
class Rule:
    id: str
    title: str  # a few words for headings: "Placement group blocks the reservation"
    meaning: str  # these three make the rule's entry in docs/rules.md
    evidence: str
    fix: str
    check_pool: PoolCheck | None = None
    check: Check | None = None
    conclude: Conclusion | None = None
    # Without these, `check_pool` is not run for live pools, nor `check` at all: "not checked".
    needs: tuple[ResourceType, ...] = ()
    # What a finding may rest on besides. While one of these fails, its absence clears nothing.
    uses: tuple[ResourceType, ...] = ()
    # Breaks ties between a pool's possible root causes. While a rule is not checked, a cause that
    # a lower one infers from a vague error is only possible.
    priority: int = 0
    # It sees demand that the pool's own count does not show, so it is an error even at zero.
    about_demand: bool = False


class _Declaration(TypedDict):
    priority: int
    needs: NotRequired[tuple[ResourceType, ...]]
    uses: NotRequired[tuple[ResourceType, ...]]
    about_demand: NotRequired[bool]
    title: str
    meaning: str
    evidence: str
    fix: str


def pool_rule(rule_id: str, **fields: Unpack[_Declaration]) -> Callable[[PoolCheck], Rule]:
    """Make a `Rule` of a function that is run for each pool."""
    return lambda function: Rule(rule_id, check_pool=function, **fields)


def snapshot_rule(rule_id: str, **fields: Unpack[_Declaration]) -> Callable[[Check], Rule]:
    """Make a `Rule` of a function that is run once."""
    return lambda function: Rule(rule_id, check=function, **fields)


def concluding_rule(rule_id: str, **fields: Unpack[_Declaration]) -> Callable[[Conclusion], Rule]:
    """Make a `Rule` of a function that is run last, with the other rules' results."""
    return lambda function: Rule(rule_id, conclude=function, **fields)


_ADD = ": add them, or read the account with --live"


def lacking(
    snapshot: Snapshot, rule: str, subject: str | None, *needs: ResourceType
) -> NotChecked | None:
    """Answer "not checked" unless all of `needs` were read whole."""
    missing = tuple(kind for kind in needs if not snapshot.has(kind))
    if not missing:
        return None
    whys = {kind: _why(snapshot, kind) for kind in missing}
    # Where the advice is the same, it is given once.
    nouns = listed((kind.noun for kind, why in whys.items() if why.endswith(_ADD)), 99, "or")
    parts = (f"no {nouns} in the input{_ADD}" if w.endswith(_ADD) else w for w in whys.values())
    return NotChecked(rule, "; ".join(dict.fromkeys(parts)), subject, missing)


def _why(snapshot: Snapshot, kind: ResourceType) -> str:
    reading = snapshot.reading(kind)
    name = kind.noun
    match reading.status:
        case Status.ABSENT if kind is ResourceType.KUBERNETES:
            return (
                "no Kubernetes data in the input: add the output of `kubectl get "
                "nodes,pods,daemonsets -A -o json`"
            )
        case Status.ABSENT if kind is ResourceType.LAUNCH_EVENTS:
            return (
                f"no {name} in the input: add the output of `aws cloudtrail lookup-events` for "
                "RunInstances and CreateFleet, or read the account with --live"
            )
        case Status.ABSENT:
            return f"no {name} in the input{_ADD}"
        case Status.DENIED:
            return f"reading {name} was denied: allow {reading.action or 'it'}"
        case Status.PARTIAL:
            return f"{name} are incomplete ({reading.detail or 'some were not read'})"
        case _:
            return f"{name} were not read ({reading.detail or reading.status})"
