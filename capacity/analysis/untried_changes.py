"""A launch that failed before a change says nothing about the settings after it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from enum import StrEnum

from capacity.analysis.shortfall import BOOT_PATIENCE, shortfall_of
from capacity.core.attempts import Outcome
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import CausePriority, Confidence, Finding, Fix, Untried
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.setting_changes import Setting, SettingChange
from capacity.core.snapshot import Snapshot
from capacity.wording import short_utc

# These causes are inferred from the present settings and an error that names no cause.
INFERRED = (CausePriority.SYMPTOM, CausePriority.CIRCUMSTANCE)
_FROM_TEMPLATE = ("instance_type", "image_id", "tenancy", "market", "placement_group", "policy")


class Trial(StrEnum):
    """What has come of a change."""

    UNTRIED = "untried"
    LAUNCHING = "launching"  # launches have begun, and none has failed
    FAILED = "failed"
    WORKED = "worked"


def trial_since(pool: Pool, time: datetime) -> Trial:
    if any(a.outcome is Outcome.FAILED and a.at and a.at > time for a in pool.attempts):
        return Trial.FAILED
    return Trial.LAUNCHING if _launches_since(pool, time) else Trial.UNTRIED


def awaits_result(pool: Pool, since: datetime, now: datetime) -> bool:
    """No launch has failed since, and none has had the time to boot."""
    first_launch = min(_launches_since(pool, since), default=now)
    return trial_since(pool, since) is not Trial.FAILED and now - first_launch < BOOT_PATIENCE


def _launches_since(pool: Pool, time: datetime) -> list[datetime]:
    times = (*(a.at for a in pool.attempts), *(i.launched_at for i in pool.instances))
    return [at for at in times if at and at > time]


def status_line(change: SettingChange, trial: Trial) -> str:
    when = short_utc(change.at)
    return {
        Trial.UNTRIED: f"A setting changed at {when}, with no launch tried since.",
        Trial.LAUNCHING: f"A setting changed at {when}, and no launch has failed since.",
        Trial.FAILED: f"A setting changed at {when}, and launches still fail.",
        Trial.WORKED: f"The fix worked: the error ended after the change at {when}.",
    }[trial]


def with_change(cause: Finding, pool: Pool, change: SettingChange, *, removed: bool) -> Finding:
    """`removed` says that the cause no longer holds under the new settings."""
    cause = without_change(cause)
    wait = (
        f"The {change.text}. Wait for the next launch, which will show whether that was enough. "
        "If nothing retries by itself, ask for the nodes again."
    )
    return replace(
        cause,
        summary=f"{cause.summary} {status_line(change, trial_since(pool, change.at))}",
        fix=Fix(wait) if removed else cause.fix,
        untried=Untried(change, cause.summary, cause.fix if removed else None),
    )


def without_change(cause: Finding) -> Finding:
    if (untried := cause.untried) is None:
        return cause
    return replace(cause, summary=untried.summary, fix=untried.fix or cause.fix, untried=None)


def put_in_place(diagnosis: Diagnosis, causes: dict[str, Finding]) -> None:
    """Make each the root cause of its subject, instead of the one that was found."""
    found = diagnosis.causes()
    diagnosis.findings = [
        causes[f.subject] if f.subject in causes and f is found[f.subject] else f
        for f in diagnosis.findings
        if f.subject not in causes or f is found[f.subject] or f.rule != causes[f.subject].rule
    ]
    for subject, cause in causes.items():
        entries = diagnosis.ruled_out.get(subject, [])
        diagnosis.ruled_out[subject] = [entry for entry in entries if entry.rule != cause.rule]


def judge_by_earlier_templates(
    diagnosis: Diagnosis, diagnose: Callable[[Snapshot], Diagnosis]
) -> None:
    """Where a template is newer than a pool's failures, find the cause under the version before."""
    snapshot, found = diagnosis.snapshot, diagnosis.causes()
    changes = {
        pool.name: (pool, change)
        for pool in snapshot.pools
        if pool.name in found and (change := _untried_template(snapshot, pool))
    }
    if not changes:
        return
    before = {id(pool): _as_it_failed(snapshot, pool) for pool, _ in changes.values()}
    pools = [before.get(id(pool)) or pool for pool in snapshot.pools]
    earlier = diagnose(replace(snapshot, pools=pools, _derived={}))
    earlier_causes, causes = earlier.causes(), {}
    for name, (pool, change) in changes.items():
        now, then = found[name], earlier_causes.get(name) if before[id(pool)] else None
        if then and then.rule != now.rule and now.explains in (*INFERRED, CausePriority.MESSAGE):
            causes[name] = with_change(then, pool, change, removed=True)
            diagnosis.ruled_out[name] = earlier.ruled_out[name]
        elif then is None and now.explains is CausePriority.SYMPTOM:
            causes[name] = with_change(_cause_unknown(now), pool, change, removed=True)
            diagnosis.ruled_out[name] = []
        elif now.explains in (CausePriority.SYMPTOM, CausePriority.MESSAGE):
            causes[name] = with_change(now, pool, change, removed=False)
    put_in_place(diagnosis, causes)


def _cause_unknown(cause: Finding) -> Finding:
    """The version that failed was not read, so no setting can be blamed or ruled out."""
    evidence = (*cause.evidence[:1], *(item for item in cause.evidence if item.quoted))
    return replace(cause, confidence=Confidence.POSSIBLE, evidence=evidence)


def _failed_at(snapshot: Snapshot, pool: Pool) -> datetime | None:
    shortfall = shortfall_of(snapshot, pool)
    return shortfall.latest[0].at if shortfall.short and shortfall.latest else None


def _untried_template(snapshot: Snapshot, pool: Pool) -> SettingChange | None:
    if not (failed_at := _failed_at(snapshot, pool)):
        return None
    for launch in pool.launches:
        new = launch.template
        made = new.created_at if new else None
        if new and made and failed_at < made <= snapshot.at:
            old = _version_at(snapshot, launch, failed_at)
            before = old.template.label if old and old.template else "an earlier version"
            after = new.label
            change = SettingChange(pool.name, Setting.TEMPLATE, before, after, made, made)
            return change if awaits_result(pool, made, snapshot.at) else None
    return None


def _version_at(snapshot: Snapshot, launch: LaunchSpec, time: datetime) -> LaunchSpec | None:
    """The newest version of the launch's template at that time, if it was read."""
    if (template := launch.template) is None:
        return None
    for number in range(template.version, 0, -1):
        version = snapshot.template_launches.get((template.id, number))
        if not (version and version.template) or (version.template.created_at or time) <= time:
            return version
    return None


def _as_it_failed(snapshot: Snapshot, pool: Pool) -> Pool | None:
    launches = []
    for launch in pool.launches:
        old = _version_at(snapshot, launch, _failed_at(snapshot, pool) or snapshot.at)
        if launch.template and old is None:
            return None
        launches.append(_under(snapshot, launch, old) if old else launch)
    return replace(pool, launches=launches)


def _under(snapshot: Snapshot, launch: LaunchSpec, old: LaunchSpec) -> LaunchSpec:
    """The launch with the old version's values, except where the pool overrides its template."""
    new = _version_at(snapshot, launch, snapshot.at)
    inherited = (name for name in _FROM_TEMPLATE if getattr(launch, name) == getattr(new, name))
    earlier = replace(launch, template=old.template, **{n: getattr(old, n) for n in inherited})
    if earlier.image_id == launch.image_id:
        return earlier
    if image := snapshot.images.get(earlier.image_id or ""):
        return replace(earlier, architecture=image.architecture, platform=image.platform)
    return replace(earlier, architecture=None, platform=None)
