"""A launcher says that it has failed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.findings import CausePriority, Evidence, RuleResult
from capacity.core.pools import Pool
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import gist
from capacity.rules.pool_findings import pool_finding

_ADVICE = {
    "INVALID": "Remove the cause, then update the compute environment: Batch checks it again only "
    "after an update.",
    "DISABLED": "Enable the compute environment, or move the jobs to another queue.",
    "Expired": "Give the instance group another training plan, or scale it to zero.",
}


@pool_rule(
    "launcher-failed",
    priority=362,
    about_demand=True,
    title="The launcher reports a failure",
    meaning="A HyperPod cluster, a PCS node group or a fleet has failed, or a Batch compute "
    "environment is invalid or is disabled while jobs wait. An error if nodes are missing and no "
    "other rule explains the message, and otherwise a warning. A HyperPod update that was rolled "
    "back is only info.",
    evidence="The service's status and its message.",
    fix="Remove the cause that the service names, then update the resource.",
)
def launcher_failed(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    if not pool.reports or pool.deleting:
        return
    first = next((report for report in pool.reports if report.message), pool.reports[0])
    state = "a failed update of" if first.status == "InService" else f"{first.status} for"
    summary = f"{first.service} reports {state} {first.subject}"
    summary += f": {gist(first.message)}" if first.message else ", and gives no reason."
    evidence = [
        Evidence(r.message, quoted=r.quoted, ref=r.subject)
        if r.message
        else Evidence(f"The status of {r.subject} is {r.status}.")
        for r in pool.reports
    ]
    advice = _ADVICE.get(first.status, f"Remove the cause, then update the {first.subject}.")
    latest = shortfall_of(snapshot, pool).latest
    understood = any(failed.error_type is not ErrorType.UNKNOWN for failed in latest)
    finding = pool_finding(
        snapshot,
        pool,
        launcher_failed.id,
        summary,
        evidence,
        fixes.show_template(snapshot, pool, advice),
        explains=CausePriority.NOTHING if understood else CausePriority.CONTRADICTION,
        info_only=first.is_over,
    )
    yield replace(finding, evidence=tuple({e.text: e for e in finding.evidence}.values()))
