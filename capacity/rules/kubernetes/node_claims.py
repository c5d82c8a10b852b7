"""NodeClaims that Karpenter cannot launch."""

from __future__ import annotations

from collections.abc import Iterator
from shlex import join

from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuleResult,
    Severity,
)
from capacity.core.pools import Tool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.wording import counted

_CLAIM_ADVICE = {
    ErrorType.NO_CAPACITY: "AWS has no capacity: allow more types or zones in the NodePool",
    ErrorType.UNFULFILLABLE: "Allow more instance types, zones or capacity types in the NodePool",
    ErrorType.NO_SPOT_CAPACITY: "AWS has no Spot capacity: allow more types, or on-demand",
    ErrorType.VCPU_QUOTA: "Ask for a higher vCPU quota in Service Quotas",
    ErrorType.SPOT_QUOTA: "Ask for a higher Spot vCPU quota in Service Quotas",
    ErrorType.NO_ADDRESSES: "The subnets are full: select more subnets in the EC2NodeClass",
    ErrorType.RESERVATION_FULL: "The reservation is full: enlarge it, or allow on-demand",
    ErrorType.INVALID_TEMPLATE: "Correct the EC2NodeClass setting that the message names",
}


@snapshot_rule(
    "node-claim-failing",
    priority=190,
    uses=(ResourceType.KUBERNETES,),
    title="Karpenter cannot launch a node",
    meaning="A NodeClaim's launch has failed.",
    evidence="The claim's Launched condition, which carries AWS's own words.",
    fix="As the message says: widen the NodePool, raise a quota or mend the EC2NodeClass.",
)
def node_claim_failing(snapshot: Snapshot) -> Iterator[RuleResult]:
    for pool in snapshot.pools:
        if claims := [a for a in pool.attempts if a.source is AttemptSource.NODE_CLAIM]:
            yield _failing(pool.name, claims)


def _failing(pool: str, claims: list[LaunchAttempt]) -> Finding:
    latest, kind = claims[0], claims[0].error_type
    cause = "" if kind is ErrorType.UNKNOWN else f": {kind.replace('-', ' ')}"
    return Finding(
        rule=node_claim_failing.id,
        subject=pool,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"Karpenter cannot launch {counted(len(claims), 'NodeClaim')}{cause}",
        evidence=tuple(Evidence(c.text, quoted=True, at=c.at, ref=c.ref) for c in claims[:3]),
        fix=Fix(
            _CLAIM_ADVICE.get(kind, "Read the claim's events, and correct what they name"),
            join(["kubectl", "describe", "nodeclaim", latest.ref]),
            tool=Tool.KARPENTER,
        ),
        since=claims[-1].at,
    )
