"""Launches that the account, or the caller, is not allowed to make."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.findings import (
    Fix,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import gist
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors

# What to do, by a word of AWS's message.
_REMEDIES = {
    "Free Tier": "Move the account to a paid plan, or use an instance type that is eligible for "
    "the Free Tier.",
    "Marketplace": "Subscribe to the AMI's Marketplace product, at the URL in AWS's message.",
    "service-linked": "Create Spot's service-linked role with `aws iam create-service-linked-role "
    "--aws-service-name spot.amazonaws.com`.",
}

_ALLOW = (
    "Allow the launch in that principal's IAM policy, and check its conditions and permissions "
    "boundary."
)
_DENIALS = {
    "service control policy": "No IAM policy overrides a service control policy: meet its "
    "conditions, or have the organization's administrator change it.",
    "TagPolicyViolation|tag policy": "Give the launch the tag values that the tag policy allows.",
    "validate the provided access credentials": "Renew that principal's credentials, and check "
    "its clock.",
}


@pool_rule(
    "account-restricted",
    priority=390,
    title="Account restricted",
    meaning="The account is blocked, limited to the free tier, or lacks a subscription or a "
    "service role.",
    evidence="AWS's error message.",
    fix="Lift the restriction that AWS names.",
)
def account_restricted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.ACCOUNT_RESTRICTED)
    if not errors:
        yield ruled_out_by_errors(
            snapshot, account_restricted.id, pool, "a restriction on the account"
        )
        return
    remedies = (remedy for word, remedy in _REMEDIES.items() if word in errors[0].text)
    fix = Fix(next(remedies, "Open an account case with AWS Support, quoting the error message."))
    summary = f"AWS does not let the account make this launch: {gist(errors[0].text)}"
    finding = pool_finding(snapshot, pool, account_restricted.id, summary, [], fix, errors=errors)
    yield replace(finding, shared_cause=f"{account_restricted.id} {snapshot.account}")


@pool_rule(
    "launch-denied",
    priority=395,
    title="Launch denied",
    meaning="IAM, a service control policy or a tag policy refuses the launch. Dry runs do not "
    "count.",
    evidence="The principal, and AWS's error message without the encoded authorization message.",
    fix="Allow the action that AWS names, or make the launch meet the policy's conditions.",
)
def launch_denied(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.DENIED)
    if not errors:
        yield ruled_out_by_errors(snapshot, launch_denied.id, pool, "a lack of permission")
        return
    text = errors[0].text
    action = re.search(r"not authorized to perform:? (\w+:\w+)", text)
    what = f"call {action[1]}" if action else "launch these instances"
    summary = f"AWS does not allow {_principal(pool, errors[0])} to {what}."
    advice = next((v for k, v in _DENIALS.items() if re.search(k, text)), _ALLOW)
    if "Encoded authorization" in text:
        advice += (
            " For the details, pass the encoded message of the failed launch to "
            "aws sts decode-authorization-message."
        )
    fix = fixes.show_activities(snapshot, pool, advice)
    yield pool_finding(snapshot, pool, launch_denied.id, summary, [], fix, errors=errors)


def _principal(pool: Pool, failed: LaunchAttempt) -> str:
    if named := re.search(r"User: (arn:\S+)", failed.message):
        return named[1]
    if failed.caller:
        return failed.caller
    return "the role AWSServiceRoleForAutoScaling" if pool.group_name else "the caller"
