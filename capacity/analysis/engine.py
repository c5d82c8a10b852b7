"""Runs rules on a snapshot."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from capacity.analysis import root_cause
from capacity.analysis.costs import share_idle_slots
from capacity.analysis.health import POOL_DATA, health_of_pools, pools_with_unseen_demand
from capacity.analysis.untried_changes import judge_by_earlier_templates
from capacity.core.coverage import ResourceType, Status
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding, NotChecked, RuledOut, RuleResult, Severity
from capacity.core.pools import Pool
from capacity.core.rule import Rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.storable import LONGEST_NAME, shortened

log = logging.getLogger(__name__)


def run(rules: Sequence[Rule], snapshot: Snapshot) -> Diagnosis:
    """The order of `rules` does not matter."""
    diagnosis = _run(rules, snapshot)
    judge_by_earlier_templates(diagnosis, partial(_run, rules))
    return diagnosis


def _run(rules: Sequence[Rule], snapshot: Snapshot) -> Diagnosis:
    snapshot.forget_derived()
    by_id = {rule.id: rule for rule in sorted(rules, key=lambda rule: (-rule.priority, rule.id))}
    results: list[RuleResult] = [*snapshot.unresolved]
    for rule in by_id.values():
        results += _check(rule, snapshot)
    results = _weighed(snapshot, by_id, results)
    for rule in by_id.values():
        if rule.conclude:
            concluded = _guarded(rule, None, partial(rule.conclude, snapshot, results))
            results += _weighed(snapshot, by_id, concluded)

    diagnosis = Diagnosis(
        snapshot=snapshot,
        findings=_in_order(snapshot, (r for r in results if isinstance(r, Finding))),
        not_checked=list(dict.fromkeys(r for r in results if isinstance(r, NotChecked))),
        blind_rules={rule.id for rule in rules if _is_blind(rule, snapshot)},
        demand_unseen=pools_with_unseen_demand(snapshot),
    )
    diagnosis.ruled_out = _ruled_out(diagnosis, results)
    diagnosis.health = health_of_pools(diagnosis)
    return diagnosis


def uncounted(snapshot: Snapshot, rule: str, pool: Pool) -> NotChecked:
    return lacking(snapshot, rule, pool.name, ResourceType.GROUPS) or NotChecked(
        rule,
        "the pool's Auto Scaling group is not listed, or its instances cannot be counted",
        pool.name,
    )


def _check(rule: Rule, snapshot: Snapshot) -> list[RuleResult]:
    unread = lacking(snapshot, rule.id, None, *rule.needs)
    results: list[RuleResult] = []
    if unread and (rule.check or any(pool.live for pool in snapshot.pools)):
        results.append(unread)
    if rule.check and not unread:
        results += _guarded(rule, None, partial(rule.check, snapshot))
    if rule.check_pool:
        for pool in snapshot.pools:
            if not (unread and pool.live):
                found = _guarded(rule, pool.name, partial(rule.check_pool, snapshot, pool))
                results += (_about_pool(snapshot, pool, result) for result in found)
    return results


def _guarded(
    rule: Rule, subject: str | None, call: Callable[[], Iterable[RuleResult]]
) -> list[RuleResult]:
    try:
        return [_with_short_subject(result) for result in call()]
    except Exception as error:  # one broken rule must not silence the others
        log.exception("rule %s failed on %r", rule.id, subject)
        reason = f"the rule failed: {error!r}. Please report this"
        return [NotChecked(rule.id, reason, subject, crashed=True)]


def _with_short_subject(result: RuleResult) -> RuleResult:
    too_long = isinstance(result, Finding) and len(result.subject) > LONGEST_NAME
    return replace(result, subject=shortened(str(result.subject))) if too_long else result


def _about_pool(snapshot: Snapshot, pool: Pool, result: RuleResult) -> RuleResult:
    if pool.location and isinstance(result, Finding):  # this tells it from a live pool's finding
        return replace(result, location=result.location or pool.location)
    if pool.uncounted and isinstance(result, RuledOut):
        return uncounted(snapshot, result.rule, pool)
    return result


def _weighed(
    snapshot: Snapshot, rules: dict[str, Rule], results: list[RuleResult]
) -> list[RuleResult]:
    findings = root_cause.choose(
        snapshot,
        rules,
        (result for result in results if isinstance(result, Finding)),
        (result for result in results if isinstance(result, NotChecked)),
    )
    return [*_in_order(snapshot, findings), *(r for r in results if not isinstance(r, Finding))]


def _in_order(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """The most important first, and each idle slot charged to the first that claims it."""
    return share_idle_slots(snapshot, sorted(findings, key=_importance))


def _importance(finding: Finding) -> tuple[int, bool, int, float, str]:
    return (
        list(Severity).index(finding.severity),
        finding.location is not None,
        -finding.explains if finding.severity is Severity.ERROR else 0,
        -(finding.usd_per_hour or 0),
        finding.subject,
    )


def _is_blind(rule: Rule, snapshot: Snapshot) -> bool:
    needed = (*rule.needs, *(POOL_DATA if rule.check_pool or rule.conclude else ()))
    return not snapshot.has(*needed) or any(
        snapshot.reading(kind).status not in (Status.OK, Status.ABSENT) for kind in rule.uses
    )


def _ruled_out(diagnosis: Diagnosis, results: list[RuleResult]) -> dict[str, list[RuledOut]]:
    taken = {(r.subject, r.rule) for r in results if not isinstance(r, RuledOut)}
    ruled_out: dict[str, list[RuledOut]] = {subject: [] for subject in diagnosis.causes()}
    for result in results:
        if isinstance(result, RuledOut) and result.subject in ruled_out:
            if not {(result.subject, result.rule), (None, result.rule)} & taken:
                ruled_out[result.subject].append(result)
            taken.add((result.subject, result.rule))
    return ruled_out
