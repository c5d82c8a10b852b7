"""EKS's health issues that no other finding quotes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from textwrap import shorten

from capacity.analysis.shortfall import shortfall_of
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuleResult,
    Severity,
)
from capacity.core.pools import HealthIssue, Pool
from capacity.core.rule import concluding_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import counts
from capacity.rules.pool_findings import subjects_with_errors

# EKS goes on reporting these after the launch or the instance that they are about.
_LINGERING = ("AsgInstanceLaunchFailures", "InstanceLimitExceeded", "NodeCreationFailure")
_ADVICE = {
    "Ec2SubnetInvalidConfiguration": "If the subnet should be private, give it a route table with "
    "a NAT gateway: EKS treats a subnet that routes to an internet gateway as public. If it "
    "should be public, make it auto-assign public IP addresses.",
    "AccessDenied": "Restore the IAM roles and RBAC bindings that the EKS message names.",
    "IamNodeRoleNotFound": "Create the node role again, with the same name and policies.",
    "NodeCreationFailure": "Check that the subnets reach the cluster's endpoint and ECR, that "
    "the node role may join, and that the user data starts the kubelet.",
}


@concluding_rule(
    "node-group-issue",
    priority=257,
    uses=(ResourceType.NODE_GROUPS,),
    title="EKS reports a health issue",
    meaning="EKS reports an issue on a managed node group, and no other finding quotes it. The "
    "issue is the cause if nodes are missing and nothing else explains that. An issue about past "
    "launches or terminated instances is only info.",
    evidence="EKS's message, and the resources that it names.",
    fix="Fix the problem in the EKS message. If the node group failed to create, create it again.",
)
def node_group_issue(snapshot: Snapshot, results: list[RuleResult]) -> Iterator[RuleResult]:
    quoted, explained = defaultdict[str, list[str]](list), subjects_with_errors(results)
    for result in results:
        if isinstance(result, Finding) and not result.location:
            quoted[result.subject] += (item.text for item in result.evidence if item.quoted)
    for pool in snapshot.pools:
        # The rule on unexplained shortfalls quotes failed launches, and runs after this one.
        failures = [failed.text for failed in shortfall_of(snapshot, pool).latest]
        texts = quoted[pool.name] + ([] if pool.name in explained else failures)
        issues = [i for i in pool.health_issues if not any(_quotes(t, i) for t in texts)]
        if issues:
            yield _finding(snapshot, pool, issues, bool(failures) or pool.name in explained)


def _quotes(text: str, issue: HealthIssue) -> bool:
    return (issue.message or issue.code) in text


def _finding(snapshot: Snapshot, pool: Pool, issues: list[HealthIssue], explained: bool) -> Finding:
    first = min(issues, key=lambda issue: issue.code in _LINGERING)
    never_came = pool.status == "CREATE_FAILED" and bool(pool.requested and not pool.obtained)
    short, over = shortfall_of(snapshot, pool).short, first.code in _LINGERING
    is_cause = not explained and (never_came or (short and not over))
    evidence = [counts(pool), Evidence(f"The node group's status is {pool.status or 'not known'}.")]
    evidence += (
        Evidence(f"{i.code}: {i.message}", quoted=True, ref=", ".join(i.resource_ids) or pool.name)
        for i in issues
    )
    advice = _ADVICE.get(first.code, "Fix the problem in the EKS message.")
    if pool.status == "CREATE_FAILED":
        advice += " Then create the node group again, since EKS does not retry."
    lesser = Severity.INFO if over and pool.status != "CREATE_FAILED" else Severity.WARNING
    return Finding(
        rule=node_group_issue.id,
        subject=pool.name,
        severity=Severity.ERROR if is_cause else lesser,
        confidence=Confidence.CONFIRMED if never_came or not is_cause else Confidence.LIKELY,
        summary=f"EKS reports {first.code}: "
        f"{shorten(first.message.partition('. ')[0], 240).rstrip('.')}.",
        evidence=tuple(evidence),
        fix=Fix(advice),
        explains=CausePriority.MESSAGE if is_cause else CausePriority.NOTHING,
    )
