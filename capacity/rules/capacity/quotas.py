"""Account quotas on vCPUs, Spot, instances, fleets, EBS and network interfaces."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.aws_cli import aws
from capacity.analysis.launch_errors import QUOTAS
from capacity.analysis.quotas import quota_for, vcpus_in_use
from capacity.analysis.reservation_matches import in_account, matches_of
from capacity.analysis.shortfall import missing_units, shortfall_of
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.changes import QuotaChange
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
)
from capacity.core.pools import Pool
from capacity.core.resources import SAGEMAKER_PREFIX
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes, reservation_fixes
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed

# What each limits, and its service code in Service Quotas.
_NOT_ON_VCPUS = {
    ErrorType.FLEET_QUOTA: ("fleet requests", "ec2"),
    ErrorType.VOLUME_QUOTA: ("EBS storage or IOPS", "ebs"),
    ErrorType.INTERFACE_QUOTA: ("network interfaces", "vpc"),
}


@pool_rule(
    "quota-exceeded",
    priority=410,
    title="Quota exceeded",
    meaning="AWS refused a launch because of a quota on vCPUs, Spot, instances, fleets, EBS or "
    "network interfaces. Only a warning when nodegap calculates that a request will exceed a "
    "quota, unless EC2 has filled a request only up to that quota.",
    evidence="The quota's code, what counts against it, and the value that the pool needs.",
    fix="Request a quota increase to that value.",
)
def quota_exceeded(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(*QUOTAS)
    finding = _reported(snapshot, pool, errors) if errors else _foreseen(snapshot, pool)
    if finding:
        yield finding
    elif shortfall_of(snapshot, pool).errors_of(ErrorType.PARTIAL) and not _only_quota(
        snapshot, pool
    ):
        reason = (
            "EC2 launched fewer instances than requested and gave no reason: compare the vCPU "
            "quota with the vCPUs in use"
        )
        yield NotChecked(quota_exceeded.id, reason, pool.name)
    else:
        yield ruled_out_by_errors(snapshot, quota_exceeded.id, pool, "a quota")


def _needed_vcpus(snapshot: Snapshot, pool: Pool, name: str | None, units: int) -> int | None:
    info = snapshot.type_info(name)
    if info is None or info.vcpus is None:
        return None
    return snapshot.instances_for(pool, name, units) * info.vcpus


def _reported(snapshot: Snapshot, pool: Pool, errors: list[LaunchAttempt]) -> Finding:
    kind, text = errors[0].error_type, errors[0].text
    spot = kind is ErrorType.SPOT_QUOTA or errors[0].market == "spot"
    name = errors[0].instance_type or next((x.instance_type for x in pool.launches), None)
    quota = None if kind in _NOT_ON_VCPUS else quota_for(name, spot)
    needed = _needed_vcpus(snapshot, pool, name, missing_units(snapshot, pool))
    if quota is None or needed is None:
        return _without_figures(snapshot, pool, errors, quota)
    code, family = quota
    stated = re.search(r"vCPU limit of (\d+)", text)
    limit = int(stated[1]) if stated else snapshot.quotas.get(code)
    used = snapshot.derived(vcpus_in_use)[code]
    evidence = [
        Evidence(f"{used} vCPUs are in use or reserved, and the missing nodes need {needed} more.")
    ]
    least = used + needed
    if limit is not None and least <= limit:
        least = int(limit) + needed
        evidence.append(
            Evidence(
                "AWS counts more vCPUs in use than nodegap saw, so nodegap assumes that the quota "
                "is used up."
            )
        )
    at_limit = "" if limit is None else f" of {limit:.0f} vCPUs"
    summary = (
        f"Launches exceed the {family} quota{at_limit} ({code}). The pool needs a quota of at "
        f"least {least} vCPUs."
    )
    finding = pool_finding(
        snapshot,
        pool,
        quota_exceeded.id,
        summary,
        evidence,
        _get_past(snapshot, pool, code, least, used + needed),
        errors=errors,
    )
    return replace(finding, shared_cause=f"{quota_exceeded.id} {snapshot.account} {code}")


def _get_past(snapshot: Snapshot, pool: Pool, code: str, least: int, seen: int) -> Fix:
    """`seen` is what the pool needs by our own count, and `least` what AWS's refusal implies."""
    if (now := snapshot.quotas.get(code, 0)) >= least:
        return Fix(
            f"Service Quotas now gives {now:.0f} vCPUs, which is enough for {seen}. A new value "
            "takes some minutes to apply: wait for the next launch, or ask for the nodes again."
        )
    into_slots = (
        reservation_fixes.target(
            snapshot,
            pool,
            match.launch,
            match.reservation,
            f"Target {match.reservation.id}: a launch into its idle slots needs no more quota. "
            f"Or request a quota increase to {least} vCPUs.",
        )
        for match in matches_of(snapshot, pool)
        if match.reservation.targeted and not (match.named or match.reservation.standby)
        if match.reservation.free and match.differs_only_in(matching.PREFERENCE)
    )
    return fixes.first_safe(_raise(code, least), next(into_slots, None))


def _without_figures(
    snapshot: Snapshot, pool: Pool, errors: list[LaunchAttempt], quota: tuple[str, str] | None
) -> Finding:
    kind = errors[0].error_type
    counts = "instances" if kind is ErrorType.INSTANCE_QUOTA else "vCPUs"
    what, service = _NOT_ON_VCPUS.get(kind, (counts, "ec2"))
    if any(name.startswith(SAGEMAKER_PREFIX) for name in pool.instance_types) and service == "ec2":
        what, service = f"{listed(pool.instance_types)} for cluster usage", "sagemaker"
    which = f": the {quota[1]} quota ({quota[0]})" if quota else ""
    command = aws(snapshot, "service-quotas", "list-service-quotas", "--service-code", service)
    fix = Fix("Ask AWS to raise the quota, or release what counts against it.", command)
    summary = f"The account has reached its limit on {what}{which}."
    return pool_finding(snapshot, pool, quota_exceeded.id, summary, [], fix, errors=errors)


def _only_quota(snapshot: Snapshot, pool: Pool) -> tuple[str, str] | None:
    """The quota that all of the pool's launches count against, if it and its use were read."""
    if 0 < pool.on_demand_percent < 100 or not in_account(snapshot, pool):
        return None
    if not snapshot.has(ResourceType.INSTANCES, ResourceType.RESERVATIONS):
        return None
    if any(launch.policy.required or not launch.settings_known for launch in pool.launches):
        return None
    quotas = {quota_for(name, not pool.buys_on_demand) for name in pool.instance_types}
    quota = quotas.pop() if len(quotas) == 1 else None
    return quota if quota and quota[0] in snapshot.quotas else None


def _further_vcpus(snapshot: Snapshot, pool: Pool) -> int:
    """The fewest that the pool needs beyond its running instances and free reserved slots."""
    running = next((p.obtained for p in snapshot.pools if p.live and p.name == pool.name), 0)
    reserved = sum(match.reservation.free for match in matches_of(snapshot, pool) if match.usable)
    units = (pool.requested or 0) - (running or 0) - reserved
    return min(_needed_vcpus(snapshot, pool, name, units) or 0 for name in pool.instance_types)


def _foreseen(snapshot: Snapshot, pool: Pool) -> Finding | None:
    """Arithmetic alone earns a warning, since the account may use more or less than we can see."""
    if (pool.live and not pool.gap) or not (quota := _only_quota(snapshot, pool)):
        return None
    code, family = quota
    used, limit = snapshot.derived(vcpus_in_use)[code], snapshot.quotas[code]
    needed = _further_vcpus(snapshot, pool)
    if needed <= 0 or used + needed <= limit:
        return None
    # EC2 gives no error when it launches part of a request. It stopped just where the quota ends.
    one_more = min(_needed_vcpus(snapshot, pool, name, 1) or 0 for name in pool.instance_types)
    errors = {failed.error_type for failed in shortfall_of(snapshot, pool).latest}
    cut_short = errors == {ErrorType.PARTIAL} and used + one_more > limit
    finding = pool_finding(
        snapshot,
        pool,
        quota_exceeded.id,
        f"The pool needs the {family} quota ({code}) to be at least {used + needed} vCPUs, but "
        f"the quota is {limit:.0f}.",
        [
            Evidence(
                f"{used} vCPUs are in use or reserved, and the further nodes need {needed} more."
            )
        ],
        _raise(code, used + needed),
        explains=CausePriority.CIRCUMSTANCE if cut_short else CausePriority.NOTHING,
        setting="size",
    )
    return replace(finding, confidence=Confidence.LIKELY)


def _raise(code: str, value: int) -> Fix:
    return Fix(
        f"Request a quota increase to {value} vCPUs or more. The quota is per region, so another "
        "Availability Zone will not help.",
        change=QuotaChange(code, value),
    )
