"""Batch's share of the rules on joining, fit and the maximum. Those rules call these functions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from capacity.analysis.aws_cli import aws
from capacity.analysis.shortfall import shortfall_of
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
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot
from capacity.core.waiting import Obstacle, WaitingWork
from capacity.rules import fixes
from capacity.rules.evidence import counts, waste
from capacity.wording import counted, listed

REGISTERS_WITHIN = timedelta(minutes=15)
JOB_PATIENCE = timedelta(minutes=10)


def hosts_not_registering(snapshot: Snapshot, rule: str, pool: Pool) -> Iterator[RuleResult]:
    """ECS gives only a count, so which hosts are missing is known only when all are."""
    leaving = {member.instance_id for member in pool.members if not member.in_service}
    running = [i for i in pool.instances if i.state == "running" and i.id not in leaving]
    old = [i for i in running if i.launched_at and snapshot.at - i.launched_at >= REGISTERS_WITHIN]
    if pool.registered is None or pool.deleting:
        unread = lacking(snapshot, rule, pool.name, ResourceType.ECS_CLUSTERS)
        # Under a role that may not read Batch at all, this would keep other incidents open.
        if old and unread and pool.launcher_ids:
            yield unread
        return
    missing = len(old) - pool.registered
    # Batch takes a host out of the cluster shortly before it ends it.
    wanted = pool.waiting or (pool.requested and not pool.registered)
    if missing > 0 and wanted:
        yield _not_registered(snapshot, rule, pool, old, missing)
    else:
        yield RuledOut(
            rule, pool.name, "The Batch hosts have registered with ECS, or are still new."
        )


def _not_registered(
    snapshot: Snapshot, rule: str, pool: Pool, old: list[Instance], missing: int
) -> Finding:
    old = sorted(old, key=lambda instance: instance.launched_at or snapshot.at, reverse=True)
    rates = [
        None if i.market == "spot" else snapshot.type_rate(i.instance_type, i.platform)
        for i in old[:missing]
    ]
    priced = [rate for rate in rates if rate] if all(rates) else []
    advice = (
        "Read the boot log. Check that the instance role has the policy "
        "AmazonEC2ContainerServiceforEC2Role, that the subnets reach ECS, and that the image and "
        "your own user data start the ECS agent."
    )
    usd_per_hour = round(sum(rate.usd_per_hour for rate in priced), 2) if priced else None
    words = ("--instance-id", old[0].id, "--output", "text")
    return Finding(
        rule=rule,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=f"{missing} of {counted(len(old), 'Batch host')} failed to register with ECS "
        "within 15 minutes. An unregistered host runs no jobs.",
        evidence=(
            Evidence(f"The ECS cluster has {counted(pool.registered or 0, 'registered host')}."),
            Evidence(f"Running for 15 minutes or more: {listed((i.id for i in old), 4)}."),
            *waste(usd_per_hour, f"for {counted(missing, 'host')} that cannot run jobs"),
        ),
        fix=Fix(advice, aws(snapshot, "ec2", "get-console-output", *words)),
        usd_per_hour=usd_per_hour,
        rate=next(iter(priced), None),
        since=old[missing - 1].launched_at,
        explains=CausePriority.CONTRADICTION,
    )


def jobs_too_large(snapshot: Snapshot, rule: str) -> Iterator[Finding]:
    for pool, works in _blocked(snapshot, Obstacle.TOO_LARGE):
        advice = "Ask for less in the job definition, or allow a larger instance type."
        fix = fixes.show_template(snapshot, pool, advice)
        summary = f"No instance type that Batch may launch is large enough for {_jobs(works)}."
        yield _finding(snapshot, rule, pool, works, summary, fix)
    for pool, works in _blocked(snapshot, Obstacle.HOSTS_TOO_SMALL):
        if shortfall_of(snapshot, pool).unasked:
            advice = (
                "Ask for less in the job definition, or set minvCpus to 0, so that Batch picks "
                "hosts for the jobs."
            )
            fix = fixes.show_template(snapshot, pool, advice)
            summary = (
                f"The hosts kept for minvCpus are too small for {_jobs(works)}, and Batch adds "
                "no larger one."
            )
            finding = _finding(snapshot, rule, pool, works, summary, fix)
            yield replace(
                finding, confidence=Confidence.LIKELY, explains=CausePriority.CIRCUMSTANCE
            )


def jobs_at_maximum(snapshot: Snapshot, rule: str) -> Iterator[Finding]:
    for pool, works in _blocked(snapshot, Obstacle.AT_MAXIMUM):
        needed = max(work.needs_maximum or 0 for work in works)
        advice = f"Raise maxvCpus to {needed} or more, unless the jobs are meant to queue."
        fix = fixes.change_pool(pool, advice, max_size=needed)
        summary = f"The compute environment's maxvCpus leaves no room for {_jobs(works)}."
        finding = _finding(snapshot, rule, pool, works, summary, fix)
        yield replace(finding, explains=min(finding.explains, CausePriority.CIRCUMSTANCE))


def _blocked(snapshot: Snapshot, obstacle: Obstacle) -> Iterator[tuple[Pool, list[WaitingWork]]]:
    for pool in snapshot.pools:
        works = [
            work
            for work in pool.waiting
            if work.obstacle is obstacle
            and (work.message or (work.since and snapshot.at - work.since >= JOB_PATIENCE))
        ]
        if works:
            yield pool, works


def _jobs(works: list[WaitingWork]) -> str:
    return f"{counted(sum(w.count for w in works), 'job')} of {listed(w.name for w in works)}"


def _finding(
    snapshot: Snapshot, rule: str, pool: Pool, works: list[WaitingWork], summary: str, fix: Fix
) -> Finding:
    evidence = [counts(pool), *(Evidence(work.detail) for work in works)]
    evidence += (Evidence(w.message, quoted=True, ref=w.name) for w in works if w.message)
    failing = pool.gap and shortfall_of(snapshot, pool).latest
    return Finding(
        rule=rule,
        subject=pool.name,
        severity=Severity.ERROR,
        confidence=Confidence.CONFIRMED,
        summary=summary,
        evidence=tuple(dict.fromkeys(evidence))[:6],
        fix=fix,
        since=min((work.since for work in works if work.since), default=None),
        explains=CausePriority.NOTHING if failing else CausePriority.CONTRADICTION,
    )
