"""Pools whose counts mislead: instances are replaced, launches are suspended, or desired is low."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from capacity.analysis.aws_cli import aws
from capacity.analysis.launch_errors import error_type
from capacity.analysis.shortfall import Shortfall, shortfall_of
from capacity.core.attempts import LOOP_LENGTH, ErrorType, Outcome, Termination, TerminationReason
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import Instance
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import counts, quotes
from capacity.rules.launch.bootstrap import bootstrap_loop, is_looping
from capacity.rules.launch.public_addresses import with_address_fault
from capacity.rules.pool_findings import pool_finding
from capacity.wording import amount, listed, utc

HOUR = timedelta(hours=1)
SURVIVED = timedelta(minutes=3)  # a key that cannot be used ends an instance within seconds
YOUNG = timedelta(minutes=15)


def killed_at_boot(snapshot: Snapshot, pool: Pool) -> list[Instance]:
    """Those whose reason suggests an unusable KMS key, in the last hour and since one survived."""
    survivors = (i.launched_at for i in pool.instances if i.state == "running" and i.launched_at)
    since = max([snapshot.at - HOUR, *(at for at in survivors if snapshot.at - at > SURVIVED)])
    return [
        instance
        for instance in (*pool.instances, *pool.ended)
        if instance.state_reason
        and error_type(instance.state_reason) in (ErrorType.KMS_KEY, ErrorType.CLIENT_ERROR)
        and instance.launched_at
        and instance.launched_at >= since
    ]


@pool_rule(
    "launch-loop",
    priority=340,
    uses=(ResourceType.ACTIVITIES,),
    title="Launch loop",
    meaning="Within an hour, health checks replaced at least three instances under 15 minutes "
    "old, or three ParallelCluster or Ray nodes shut themselves down or failed while they booted. "
    "Spot reclaims, refreshes and scale-down do not count. Error.",
    evidence="The instances, and the check that failed them.",
    fix="Fix what fails the health check, or lengthen the grace period.",
)
def launch_loop(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if is_looping(pool):
        yield with_address_fault(snapshot, pool, bootstrap_loop(snapshot, pool, launch_loop.id))
    elif pool.live and pool.group_name:
        unread = lacking(snapshot, launch_loop.id, None, ResourceType.ACTIVITIES)
        yield from [unread] if unread else _health_check_loop(snapshot, pool)


def _health_check_loop(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if len(killed_at_boot(snapshot, pool)) >= LOOP_LENGTH:
        return  # a loop with a known cause is reported as that cause
    launched = {i.id: i.launched_at for i in pool.instances}
    launched |= {i: attempt.at for attempt in pool.attempts for i in attempt.instance_ids}
    replaced = [
        t
        for t in pool.terminations
        if _replaced_early(snapshot, pool, t, launched.get(t.instance_id))
    ]
    if len(replaced) < LOOP_LENGTH:
        yield RuledOut(
            launch_loop.id, pool.name, "Health checks are not replacing young instances."
        )
        return
    last = replaced[0]
    yield Finding(
        rule=launch_loop.id,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"Health checks replaced {len(replaced)} instances within an hour, each under "
        "15 minutes old.",
        evidence=(
            counts(pool),
            Evidence(last.message, quoted=True, at=last.at, ref=last.ref),
            Evidence(f"Replaced: {listed((t.instance_id for t in replaced), 4)}."),
        ),
        fix=Fix(
            "Find out why the instances fail the health check. If they only start slowly, "
            "lengthen the group's health check grace period.",
            aws(snapshot, "ec2", "get-console-output", "--instance-id", last.instance_id),
        ),
        since=replaced[-1].at,
        explains=CausePriority.NOTHING
        if shortfall_of(snapshot, pool).latest
        else CausePriority.CIRCUMSTANCE,
    )


def _replaced_early(
    snapshot: Snapshot, pool: Pool, end: Termination, launched: datetime | None
) -> bool:
    if launched is None or snapshot.at - end.at > HOUR or end.at - launched >= YOUNG:
        return False
    if end.reason is not TerminationReason.FOUND_STOPPED:
        return end.reason is TerminationReason.FAILED_HEALTH_CHECK
    # AWS logs its own reclaims in these words too, of Spot and of reserved capacity alike.
    if instance := snapshot.instances.get(end.instance_id):
        reclaimed = instance.market != "on-demand" and not instance.state_reason.startswith(
            "Client."
        )
        return not reclaimed and "Spot" not in instance.state_reason
    return pool.on_demand_percent == 100 and all(x.market == "on-demand" for x in pool.launches)


@pool_rule(
    "launch-suspended",
    priority=350,
    title="Launching suspended",
    meaning="The group's `Launch` process is suspended, by a person or by AWS.",
    evidence="The reason that AWS recorded, and the last failures before it.",
    fix="Resume the process.",
)
def launch_suspended(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if "Launch" not in pool.suspended:
        if pool.group_name and pool.obtained is not None:
            yield RuledOut(
                launch_suspended.id, pool.name, "The group's Launch process is not suspended."
            )
        return
    reason = pool.suspended["Launch"]
    advice = "Resume the Launch process."
    if shortfall_of(snapshot, pool).latest:
        advice = "Remove the cause of the last failures, then resume the Launch process."
    yield pool_finding(
        snapshot,
        pool,
        launch_suspended.id,
        "The Auto Scaling group's Launch process is suspended, so the group launches no instances.",
        [Evidence(reason, quoted=True, ref=pool.group_name or "")] if reason else [],
        fixes.change_pool(pool, advice, resume_launches=True),
        explains=CausePriority.STOPPED,
    )


@pool_rule(
    "request-lowered",
    priority=330,
    needs=(ResourceType.ACTIVITIES,),
    title="Request lowered, not met",
    meaning="Within the last hour, launches stopped failing only because the desired capacity was "
    "lowered. Warning.",
    evidence="Both counts, and the last failure.",
    fix="Fix the cause of that failure before raising the desired capacity again.",
)
def request_lowered(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if pool.requested is None or pool.gap or pool.requested_is_lower_bound:
        return
    failures = [a for a in pool.attempts if a.outcome in (Outcome.FAILED, Outcome.ABANDONED)]
    abandoned = [
        failed
        for failed in failures
        if failed.at and snapshot.at - failed.at <= HOUR and (failed.desired or 0) > pool.requested
    ]
    if not abandoned or abandoned[0].error_type is ErrorType.RESERVATION_NOT_STARTED:
        return
    last = abandoned[0]
    cause = last.error_type.replace("-", " ")
    advice = (
        "Remove the cause of those failures before raising the desired capacity again. Work may "
        "still be waiting for these nodes."
    )
    yield Finding(
        rule=request_lowered.id,
        subject=pool.name,
        severity=Severity.WARNING,
        confidence=Confidence.LIKELY,
        summary="The pool looks full only because its desired capacity was lowered from "
        f"{last.desired} to {pool.requested}. Launches were failing until {utc(last.at)} "
        f"({cause}).",
        evidence=(counts(pool), *quotes(Shortfall(failures=tuple(failures)), [last])),
        fix=fixes.show_activities(snapshot, pool, advice),
    )


@pool_rule(
    "below-intended",
    priority=320,
    uses=(ResourceType.NODE_GROUPS,),
    about_demand=True,
    title="Below the intended count",
    meaning="The desired capacity is below the count that the team intends, set by the tag "
    "`nodegap:intended` or in the dashboard. For a pool with no desired capacity, nodegap counts "
    "the nodes that run, boot or fail to launch. Error.",
    evidence="Both counts.",
    fix="Raise the desired capacity, or change the intended count.",
)
def below_intended(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    requested = _requested(pool)
    if pool.intended is None or requested is None or requested >= pool.intended:
        return
    verb = "has or is launching" if pool.requested_is_lower_bound else "requests"
    yield Finding(
        rule=below_intended.id,
        subject=pool.name,
        severity=Severity.ERROR if pool.live else Severity.WARNING,
        confidence=Confidence.CONFIRMED,
        summary=f"The pool {verb} {amount(requested, pool.unit)}, but its intended count is "
        f"{pool.intended}.",
        evidence=(
            counts(pool),
            Evidence(
                f"The intended count is {pool.intended}. It comes from the tag nodegap:intended "
                "or from the dashboard."
            ),
        ),
        fix=_ask_for(snapshot, pool, pool.intended),
        not_seen=("the pool's launches, which may be failing (CloudTrail shows them)",)
        if pool.demand_unseen
        else (),
    )


def _requested(pool: Pool) -> int | None:
    """Without a desired capacity, what runs, boots or fails to launch stands for it."""
    if not pool.requested_is_lower_bound or pool.obtained is None:
        return pool.requested
    pending = sum(instance.state == "pending" for instance in pool.instances)
    return max(pool.requested or 0, pool.obtained + pending + pool.unfilled)


def _ask_for(snapshot: Snapshot, pool: Pool, count: int) -> Fix:
    otherwise = "or change the intended count."
    if pool.requested_is_lower_bound:
        return Fix(
            f"Make the tool that launches these nodes ask for {count}, {otherwise}", tool=pool.tool
        )
    advice = f"Raise the desired capacity to {count}, {otherwise}"
    if pool.cluster and (pool.group_name or not pool.live):
        advice += " Terraform's EKS module ignores an edited desired_size."
    return fixes.set_desired(snapshot, pool, count, advice)
