"""Gives each RUNNABLE job to the compute environment that should run it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from capacity.aws_calls import batch as calls
from capacity.core.attempts import ErrorType, LaunchAttempt, Outcome
from capacity.core.launcher_reports import LauncherReport
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.core.waiting import Obstacle, WaitingWork
from capacity.launchers.batch.environments import Environment
from capacity.launchers.managed import STATUS
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.records import Record
from capacity.wording import listed

# Batch gives its reason on the job that blocks the queue.
_BLOCKED = re.compile(r"(CAPACITY|MISCONFIGURATION):[A-Z_]+|UNDETERMINED|ACTION_REQUIRED")
_LAUNCH_ERRORS = {
    "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY": ErrorType.NO_CAPACITY,
    "MISCONFIGURATION:SERVICE_ROLE_PERMISSIONS": ErrorType.DENIED,
}
_NAMED_TYPE = re.compile(r"instance type \[?([a-z][\w-]*\.[\w-]+)")
_WITHOUT_GPUS = {"optimal", "default_x86_64", "default_arm64"}


@dataclass(frozen=True)
class _Job:
    id: str
    queue: str  # empty where saved output does not say
    since: datetime | None
    reason: str  # why it blocks the queue
    size: dict[str, float]  # VCPU, MEMORY in MiB, GPU
    nodes: int | None
    may_wait_for_more: bool  # than a host: a consumable resource, such as a licence


def add_waiting_jobs(account: AwsAccount, environments: list[Environment]) -> None:
    records, by_name = account.records, {x.name: x for x in environments}
    queues = dict(records.convert(calls.QUEUES, _queue))
    described = records.convert(calls.JOBS, _job)
    summaries = records.convert(calls.JOB_SUMMARIES, _job)
    # A poll describes the oldest jobs of each queue. A summary shows neither size nor dependencies.
    known = {job.queue for job in described if job}
    jobs = filter(None, [*described, *(j for j in summaries if j and not _covered(j, known))])
    only_queue = next(iter(queues)) if len(queues) == 1 else ""
    grouped: dict[tuple[str, WaitingWork], list[_Job]] = defaultdict(list)
    for job in jobs:
        queue = job.queue or only_queue
        names, fair_share = queues.get(queue) or ([*by_name] if len(by_name) == 1 else [], False)
        offered = [by_name[name] for name in names if name in by_name]
        # Another kind of environment, a share or a consumable resource may be what it waits for.
        unsure = fair_share or job.may_wait_for_more or len(offered) < len(names)
        if offered and (job.reason or not unsure):
            environment, work = _placed(account.snapshot, job, offered)
            grouped[environment.name, replace(work, name=f"job queue {queue}".strip())].append(job)
    for (name, work), same in grouped.items():
        since = min((job.since for job in same if job.since), default=None)
        _wait_on(by_name[name], replace(work, count=len(same), since=since))


def _covered(summary: _Job, described_queues: set[str]) -> bool:
    return summary.queue in described_queues if summary.queue else bool(described_queues)


def _wait_on(environment: Environment, work: WaitingWork) -> None:
    pool = environment.pool
    pool.waiting.append(work)
    if not environment.usable and not pool.reports:
        subject = f"compute environment {environment.name}"
        words = f"Every environment of {work.name} that could run its jobs is disabled or invalid."
        pool.reports = [LauncherReport("Batch", subject, "DISABLED", words, quoted=False)]


def blocked_launches(pool: Pool) -> Iterator[LaunchAttempt]:
    for work in pool.waiting:
        if kind := _LAUNCH_ERRORS.get(work.message.partition(" ")[0]):
            named = _NAMED_TYPE.search(work.message)
            yield LaunchAttempt(
                None,
                STATUS,
                work.name,
                Outcome.FAILED,
                message=work.message,
                error_type=kind,
                instance_type=named[1] if named else None,
                caller="the service role of Batch" if kind is ErrorType.DENIED else "",
            )


def _placed(
    snapshot: Snapshot, job: _Job, offered: list[Environment]
) -> tuple[Environment, WaitingWork]:
    """Batch takes the first environment of the queue that can run the job."""
    work = WaitingWork("", "job", message=job.reason, nodes=job.nodes)
    misfits = {x.name: _too_large(snapshot, job, x.instance_types) for x in offered}
    fitting = [x for x in offered if not misfits[x.name]]
    if not fitting or "JOB_RESOURCE_REQUIREMENT" in job.reason:
        why = misfits[offered[0].name] or f"Each job asks for {_size(job.size) or 'more'}."
        return offered[0], replace(work, obstacle=Obstacle.TOO_LARGE, detail=why)
    usable = [x for x in fitting if x.usable]
    vcpus = max(1, round(job.size.get("VCPU", 1)))
    growing = [x for x in usable if x.desired_vcpus + vcpus <= x.max_vcpus or x.pool.gap]
    if not usable or (growing and "COMPUTE_ENVIRONMENT_MAX_RESOURCE" not in job.reason):
        chosen = (growing or fitting)[0]
        why = _hosts_too_small(snapshot, job, chosen)
        return chosen, replace(work, obstacle=Obstacle.HOSTS_TOO_SMALL, detail=why) if why else work
    full = usable[0]
    why = f"Environment {full.name} has {full.desired_vcpus} of at most {full.max_vcpus} vCPUs."
    needed = max(full.max_vcpus + 1, full.desired_vcpus + vcpus)
    return full, replace(work, obstacle=Obstacle.AT_MAXIMUM, detail=why, needs_maximum=needed)


def _hosts_too_small(snapshot: Snapshot, job: _Job, environment: Environment) -> str:
    if environment.desired_vcpus > environment.min_vcpus:
        return ""
    types = sorted({host.instance_type for host in environment.pool.instances if host.alive})
    return _too_large(snapshot, job, types, "running")


def _too_large(snapshot: Snapshot, job: _Job, types: Sequence[str], which: str = "allowed") -> str:
    """Why no such type holds the job. Empty if one does, or if a family or a type is unknown."""
    size = job.size
    if size.get("GPU") and types and {*types} <= _WITHOUT_GPUS:
        return f"Each job asks for {_size(size)}, and {listed(types)} has no GPU type."
    known = [info for name in types if (info := snapshot.type_info(name))]
    if not known or len(known) < len(types):
        return ""
    if any(
        size.get("VCPU", 0) <= (info.vcpus or float("inf"))
        and size.get("MEMORY", 0) < (info.memory_mib or float("inf"))  # the host keeps some
        and size.get("GPU", 0) <= info.gpus
        for info in known
    ):
        return ""
    best = max(known, key=lambda info: (bool(info.gpus and size.get("GPU")), info.memory_mib or 0))
    has = _size({"VCPU": best.vcpus or 0, "MEMORY": best.memory_mib or 0, "GPU": best.gpus})
    return (
        f"Each job asks for {_size(size)}. The largest {which} type, {best.name}, has {has}, and "
        "the host keeps some of that memory."
    )


def _size(size: dict[str, float]) -> str:
    units = {"VCPU": "vCPUs", "MEMORY": "MiB", "GPU": "GPUs"}
    return listed(f"{size[key]:.10g} {unit}" for key, unit in units.items() if size.get(key))


def _name(arn: object) -> str:
    return str(arn or "").rpartition("/")[2]


def _queue(record: Record) -> tuple[str, tuple[list[str], bool]]:
    order = sorted(record.get("computeEnvironmentOrder") or (), key=lambda entry: entry["order"])
    names = [_name(entry["computeEnvironment"]) for entry in order]
    return str(record["jobQueueName"]), (names, bool(record.get("schedulingPolicyArn")))


def _job(record: Record) -> _Job | None:
    if record.get("status") != "RUNNABLE":
        return None
    reason = str(record.get("statusReason") or "")
    reason = reason if _BLOCKED.match(reason) else ""
    times = [record.get("createdAt"), *(a.get("stoppedAt") for a in record.get("attempts") or ())]
    last = max(filter(None, times), default=None)
    # Batch does not say when a job's dependencies ended.
    timed = last and (reason or not record.get("dependsOn"))
    consumables = record.get("consumableResourceProperties") or {}
    return _Job(
        id=str(record["jobId"]),
        queue=_name(record.get("jobQueue")),
        since=datetime.fromtimestamp(last / 1000, UTC) if last and timed else None,
        reason=reason,
        size=_requirements(record),
        nodes=(record.get("nodeProperties") or {}).get("numNodes"),
        may_wait_for_more=bool(consumables.get("consumableResourceList")),
    )


def _requirements(record: Record) -> dict[str, float]:
    tasks = (record.get("ecsProperties") or {}).get("taskProperties") or ()
    containers = [c for task in tasks for c in task.get("containers") or ()]
    total: dict[str, float] = defaultdict(float)
    for container in containers or [record.get("container") or {}]:
        size = {"VCPU": container.get("vcpus"), "MEMORY": container.get("memory")}
        size |= {r["type"]: r["value"] for r in container.get("resourceRequirements") or ()}
        for key, value in size.items():
            total[key] += float(value or 0)
    return {key: value for key, value in total.items() if value}
