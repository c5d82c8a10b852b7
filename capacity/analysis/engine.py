"""Runs rules on a snapshot, and gives each short pool one root cause."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from capacity.analysis.costs import share_idle_slots
from capacity.analysis.root_cause import settle_pool
from capacity.core.coverage import ResourceType, Status
from capacity.core.diagnosis import Diagnosis, Health
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Finding,
    NotChecked,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool, PoolKind
from capacity.core.rule import Rule, lacking
from capacity.core.snapshot import Snapshot

log = logging.getLogger(__name__)
CRASHED = "the rule failed"
UNCOUNTED = "its Auto Scaling group is not listed, or cannot be counted"

# No pool is called healthy, and no pool's error is called gone, without all of these.
POOL_DATA = (
    ResourceType.GROUPS,
    ResourceType.ACTIVITIES,
    ResourceType.INSTANCES,
    ResourceType.RESERVATIONS,
)


def run(rules: Sequence[Rule], snapshot: Snapshot) -> Diagnosis:
    snapshot.forget_derived()
    answers: list[RuleResult] = [*snapshot.unresolved]
    for rule in rules:
        answers += _check(rule, snapshot)
    findings = _settle(snapshot, [a for a in answers if isinstance(a, Finding)])
    findings = _tempered(rules, findings, [a for a in answers if isinstance(a, NotChecked)])
    answers = [*findings, *(a for a in answers if not isinstance(a, Finding))]
    for rule in rules:
        if rule.conclude:
            answers += _guarded(rule, None, partial(rule.conclude, snapshot, answers))

    findings = sorted((a for a in answers if isinstance(a, Finding)), key=_importance)
    diagnosis = Diagnosis(
        snapshot=snapshot,
        findings=share_idle_slots(snapshot, findings),
        not_checked=list(dict.fromkeys(a for a in answers if isinstance(a, NotChecked))),
        blind_rules={rule.id for rule in rules if _is_blind(rule, snapshot)},
    )
    diagnosis.ruled_out = _ruled_out(diagnosis, answers)
    diagnosis.health = _health(diagnosis)
    return diagnosis


def _check(rule: Rule, snapshot: Snapshot) -> list[RuleResult]:
    unread = lacking(snapshot, rule.id, None, *rule.needs)
    answers: list[RuleResult] = []
    if unread and (rule.check or any(pool.live for pool in snapshot.pools)):
        answers.append(unread)
    if rule.check and not unread:
        answers += _guarded(rule, None, partial(rule.check, snapshot))
    if rule.check_pool:
        for pool in snapshot.pools:
            if not (unread and pool.live):
                found = _guarded(rule, pool.name, partial(rule.check_pool, snapshot, pool))
                answers += (_about_pool(snapshot, pool, answer) for answer in found)
    return answers


def _guarded(
    rule: Rule, subject: str | None, call: Callable[[], Iterable[RuleResult]]
) -> list[RuleResult]:
    try:
        return list(call())
    except Exception as error:  # one broken rule must not silence the others
        log.exception("rule %s failed on %r", rule.id, subject)
        return [NotChecked(rule.id, f"{CRASHED}: {error!r}. Please report this", subject)]


def _about_pool(snapshot: Snapshot, pool: Pool, answer: RuleResult) -> RuleResult:
    if pool.location and isinstance(answer, Finding):  # this tells it from a live pool's finding
        return replace(answer, location=answer.location or pool.location)
    if pool.group_name is None or pool.obtained is not None or isinstance(answer, NotChecked):
        return answer
    # Without its group we cannot see whether it is short, so nothing is sure or ruled out.
    if isinstance(answer, Finding):
        return replace(answer, confidence=Confidence.POSSIBLE)
    return lacking(snapshot, answer.rule, pool.name, ResourceType.GROUPS) or NotChecked(
        answer.rule, UNCOUNTED, pool.name
    )


def _settle(snapshot: Snapshot, findings: list[Finding]) -> list[Finding]:
    by_subject = defaultdict(list)
    for finding in findings:
        by_subject[finding.subject].append(finding)
    for pool in snapshot.pools:
        if pool.live and pool.name in by_subject:
            by_subject[pool.name] = settle_pool(snapshot, pool, by_subject[pool.name])
    settled = [finding for group in by_subject.values() for finding in group]
    return share_idle_slots(snapshot, sorted(settled, key=_importance))


def _tempered(
    rules: Sequence[Rule], findings: list[Finding], unchecked: list[NotChecked]
) -> list[Finding]:
    """A cause read into a vague failure is only possible while an earlier rule is not checked."""
    rank = {rule.id: index for index, rule in enumerate(rules)}
    first_unchecked: dict[str | None, int] = defaultdict(lambda: len(rules))
    for entry in unchecked:
        place = rank.get(entry.rule, len(rules))
        first_unchecked[entry.subject] = min(first_unchecked[entry.subject], place)
    return [
        replace(finding, confidence=Confidence.POSSIBLE)
        if finding.explains in (CausePriority.SYMPTOM, CausePriority.CIRCUMSTANCE)
        and min(first_unchecked[finding.subject], first_unchecked[None]) < rank[finding.rule]
        else finding
        for finding in findings
    ]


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


def _ruled_out(diagnosis: Diagnosis, answers: list[RuleResult]) -> dict[str, list[RuledOut]]:
    taken = {(a.subject, a.rule) for a in answers if not isinstance(a, RuledOut)}
    ruled_out: dict[str, list[RuledOut]] = {subject: [] for subject in diagnosis.causes()}
    for answer in answers:
        if isinstance(answer, RuledOut) and answer.subject in ruled_out:
            if not {(answer.subject, answer.rule), (None, answer.rule)} & taken:
                ruled_out[answer.subject].append(answer)
            taken.add((answer.subject, answer.rule))
    return ruled_out


def _health(diagnosis: Diagnosis) -> dict[str, Health]:
    snapshot = diagnosis.snapshot
    severities = {(finding.subject, finding.severity) for finding in diagnosis.findings}
    crashed = {e.subject for e in diagnosis.not_checked if e.reason.startswith(CRASHED)}

    def of(pool: Pool) -> Health:
        if (pool.name, Severity.ERROR) in severities:
            return Health.ERROR
        unseen_settings = pool.requested and not all(x.settings_known for x in pool.launches)
        if pool.obtained is None or unseen_settings or not snapshot.has(*POOL_DATA):
            return Health.UNKNOWN
        if {pool.name, None} & crashed:
            return Health.UNKNOWN
        if pool.kind is PoolKind.EKS_NODE_GROUP and not snapshot.has(ResourceType.NODE_GROUPS):
            return Health.UNKNOWN  # only EKS can say that the instances never joined
        if pool.gap:
            return Health.WAITING
        return Health.WARNING if (pool.name, Severity.WARNING) in severities else Health.HEALTHY

    return {pool.name: of(pool) for pool in snapshot.pools if pool.live}
