"""NodeClaims that Karpenter cannot launch, or whose instances never become nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from capacity.analysis.kubernetes.node_pools import claims_of, node_pool_of
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.attempts import AttemptSource, ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Confidence, Evidence, RuleResult, Severity
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.pool_findings import pool_finding
from capacity.wording import counted

BOOT_TIME = timedelta(minutes=5)  # most nodes register well within this

_KARPENTERS = (AttemptSource.NODE_CLAIM, AttemptSource.EVENT, AttemptSource.KARPENTER_LOG)
_ADVICE = {
    ErrorType.NO_CAPACITY: "Allow more instance types or zones in the NodePool.",
    ErrorType.UNFULFILLABLE: "Allow more instance types, zones or capacity types in the NodePool.",
    ErrorType.RESERVATION_FULL: "Enlarge the reservation, or allow on-demand in both the NodePool "
    "and the pods' selectors.",
}


@pool_rule(
    "node-claim-failing",
    priority=190,
    uses=(ResourceType.KUBERNETES,),
    title="Karpenter cannot launch a node",
    meaning="NodeClaims fail to launch, and no more specific rule says why.",
    evidence="The error in the claim's Launched condition, in its Event or in Karpenter's log.",
    fix="Follow the message: allow more in the NodePool's requirements, or fix its node class.",
)
def node_claim_failing(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    failing = [claim for claim in claims_of(snapshot, pool) if claim.failing]
    reported = [failed for failed in shortfall.latest if failed.source in _KARPENTERS]
    if not (shortfall.short and shortfall.latest and (reported or failing)):
        return
    kind = shortfall.latest[0].error_type
    cause = "" if kind is ErrorType.UNKNOWN else f": {kind.replace('-', ' ')}"
    claims = len(failing) or missing_units(snapshot, pool)
    finding = pool_finding(
        snapshot,
        pool,
        node_claim_failing.id,
        f"Karpenter cannot launch {counted(claims, 'NodeClaim')}{cause}",
        [],
        fixes.show_activities(
            snapshot, pool, _ADVICE.get(kind, "Fix the problem in Karpenter's error message.")
        ),
        explains=CausePriority.SYMPTOM,
    )
    yield replace(finding, confidence=Confidence.CONFIRMED)


@pool_rule(
    "node-claim-not-registering",
    priority=212,
    uses=(ResourceType.KUBERNETES,),
    about_demand=True,
    title="Karpenter's instances do not join",
    meaning="The NodePool reports that its latest instances never registered as nodes, and none "
    "has since. Karpenter replaces each after 15 minutes, before `nodes-not-joining` would report "
    "it. An error while the NodePool launches more or is short of nodes, and otherwise a warning.",
    evidence="The NodeRegistrationHealthy condition, and the claims that have yet to register.",
    fix="Read an instance's boot log. Check the node role's access, the route to the cluster and "
    "the user data.",
)
def not_registering(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    node_pool = node_pool_of(snapshot, pool)
    fault = node_pool.registration_fault if node_pool else None
    if fault is None or fault.reason != "RegistrationFailed" or pool.deleting:
        return
    claims = claims_of(snapshot, pool)
    joined = [c.launched_at for c in claims if c.registered]
    joined += [n.since for n in snapshot.kubernetes.nodes if n.pool == pool.name and n.ready]
    if fault.since and any(time and time > fault.since for time in joined):
        return
    stuck = [c for c in claims if c.launched_at and not c.registered]
    retrying = any(
        c.launched_at and snapshot.at - min(c.launched_at, fault.since or snapshot.at) >= BOOT_TIME
        for c in stuck
    )
    evidence = [Evidence(fault.text, quoted=True, at=fault.since)]
    evidence += (
        Evidence(f"NodeClaim {c.name} has no node for {c.instance_id}.", at=c.launched_at)
        for c in stuck[:3]
    )
    advice = (
        "Read an instance's boot log. Check that the node role has an access entry or is in "
        "aws-auth, that the subnets and security groups reach the cluster, and that the user data "
        "is right."
    )
    finding = pool_finding(
        snapshot,
        pool,
        not_registering.id,
        "The NodePool's instances launch, but do not register as nodes.",
        evidence,
        fixes.show_template(snapshot, pool, advice),
        explains=CausePriority.NOTHING if pool.unfilled else CausePriority.CIRCUMSTANCE,
    )
    yield replace(finding, severity=Severity.ERROR, since=fault.since) if retrying else finding
