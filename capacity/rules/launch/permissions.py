"""Launches that the account, or the caller, is not allowed to make."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.findings import (
    Fix,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import gist
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors

# What to do, by a word of AWS's message.
_REMEDIES = {
    "Free Tier": "Move the account to a paid plan, or use a type of the free tier.",
    "Marketplace": "Subscribe to the image's product at the address that AWS gives.",
    "service-linked": "Create the role once: aws iam create-service-linked-role "
    "--aws-service-name spot.amazonaws.com",
}


@pool_rule(
    "account-restricted",
    priority=390,
    title="Account restricted",
    meaning="The account is blocked, limited to the free tier, or lacks a subscription or a "
    "service role.",
    evidence="AWS's words.",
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
    fix = Fix(next(remedies, "Open an account case with AWS Support, quoting its message."))
    summary = f"The account may not launch this: {gist(errors[0].text)}"
    finding = pool_finding(snapshot, pool, account_restricted.id, summary, [], fix, errors=errors)
    yield replace(finding, shared_cause=f"{account_restricted.id} {snapshot.account}")
