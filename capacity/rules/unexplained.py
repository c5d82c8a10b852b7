"""A short pool that no other rule explains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.engine import uncounted
from capacity.analysis.health import POOL_DATA
from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.analysis.launch_errors import VAGUE
from capacity.analysis.reservation_matches import matches_of
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import concluding_rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import counts, launch_records, quotes
from capacity.rules.slurm import reported_by_slurm
from capacity.wording import counted, listed

_CLAIMS_AND_EVENTS = (
    "supply the cluster's NodeClaims and Events: `kubectl get nodeclaims,events -A -o json`, or "
    "apply deploy/cluster-role.yaml"
)


@concluding_rule(
    "unexplained-shortfall",
    priority=250,
    title="Unexplained shortfall",
    meaning="The pool is short of nodes, and no rule explains why. This also covers API "
    "throttling, and a capacity error for which a placement or reservation rule could not be "
    "checked.",
    evidence="AWS's error message, what was ruled out, and what was not checked.",
    fix="Supply the missing data, and read the pool's failed launches.",
)
def unexplained_shortfall(snapshot: Snapshot, results: list[RuleResult]) -> Iterator[RuleResult]:
    by_subject: dict[str | None, list[RuleResult]] = defaultdict(list)
    for result in results:
        by_subject[result.subject].append(result)
    of_an_account = any(snapshot.reading(kind).status is not Status.ABSENT for kind in POOL_DATA)
    if of_an_account and (
        unread := lacking(snapshot, unexplained_shortfall.id, None, ResourceType.GROUPS)
    ):
        yield unread
    for pool in snapshot.pools:
        if pool.live and pool.demand_unseen:
            yield _demand_unseen(snapshot, pool)
        elif pool.live and pool.requested and pool.obtained is None and not pool.unfilled:
            yield uncounted(snapshot, unexplained_shortfall.id, pool)
        elif shortfall_of(snapshot, pool).short and not any(
            isinstance(a, Finding) and a.severity is Severity.ERROR and not a.location
            for a in by_subject[pool.name]
        ):
            yield _no_known_cause(snapshot, pool, by_subject[pool.name] + by_subject[None])


def _demand_unseen(snapshot: Snapshot, pool: Pool) -> NotChecked:
    rule, needs = unexplained_shortfall.id, (pool.attempts_from, ResourceType.INSTANCES)
    reason = "CloudTrail left out the result of its latest request: read the launcher's own log"
    if pool.attempts_from is ResourceType.KUBERNETES:
        reason = _CLAIMS_AND_EVENTS
    unread = lacking(snapshot, rule, pool.name, *needs)
    if unread and ResourceType.LAUNCH_EVENTS in unread.needs and node_pool_of(snapshot, pool):
        return replace(unread, reason=f"{unread.reason}. Or {_CLAIMS_AND_EVENTS}")
    return unread or NotChecked(rule, reason, pool.name)


def _no_known_cause(snapshot: Snapshot, pool: Pool, results: list[RuleResult]) -> Finding:
    shortfall = shortfall_of(snapshot, pool)
    unchecked = {a.rule for a in results if isinstance(a, NotChecked)}
    summary, advice = _what_is_known(snapshot, pool)
    evidence = [counts(pool), *quotes(shortfall), *reported_by_slurm(snapshot, pool)]
    if unchecked:
        causes = counted(len(unchecked), "possible cause")
        evidence.append(Evidence(f"{causes} could not be checked."))
    return Finding(
        rule=unexplained_shortfall.id,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.POSSIBLE,
        summary=summary,
        evidence=tuple(evidence),
        fix=fixes.show_activities(snapshot, pool, advice),
        explains=CausePriority.SYMPTOM,
    )


def _what_is_known(snapshot: Snapshot, pool: Pool) -> tuple[str, str]:
    """A summary, and advice."""
    shortfall, records = shortfall_of(snapshot, pool), launch_records(pool)
    read = f"Read the latest {records}, and any error messages in them."
    if shortfall.errors_of(ErrorType.THROTTLED):
        return (
            "EC2 throttles the launch calls. That is a limit on their rate, not a quota on nodes.",
            "Launch in fewer, larger calls, or ask AWS to raise the API's request rate.",
        )
    if shortfall.errors_of(ErrorType.RESERVATION_FULL) and any(
        match.serves and match.reservation.free for match in matches_of(snapshot, pool)
    ):
        return (
            "AWS said that the reservation had no slot for the launch, but it has free slots now.",
            "Wait for the next launch, since slots may have been added or freed. If that fails "
            "too, supply the data for any rule that was not checked, or open an AWS Support case.",
        )
    if vague := shortfall.errors_of(*VAGUE):
        stated = any(failed.error_type is not ErrorType.PARTIAL for failed in vague)
        what = "reports a lack of capacity" if stated else "gave fewer instances than asked"
        return (
            f"AWS {what}, and nodegap could not establish why.",
            "Supply the data for the rules that were not checked. If reserved slots are free, "
            "open an AWS Support case.",
        )
    if shortfall.latest:
        return "Launches fail with a message that no rule explains.", read
    if waiting := [member for member in pool.members if member.booting]:
        return (
            f"{counted(len(waiting), 'instance')} {'is' if len(waiting) == 1 else 'are'} stuck in "
            f"{listed(m.state for m in waiting)}.",
            "Check the group's lifecycle hooks, and whatever should complete them.",
        )
    if snapshot.has(pool.attempts_from):
        return "Nodes are still missing, but AWS has recorded no failed launch.", read
    return f"Nodes are missing, and the {records} that would say why were not read.", read
