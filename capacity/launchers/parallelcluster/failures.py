"""A compute resource's failed launches, from the best source that shows each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome, Termination
from capacity.core.parallelcluster import SlurmCluster, SlurmNodes
from capacity.core.pools import Pool
from capacity.launchers.demand import STANDS_FOR
from capacity.launchers.own_reports import SAME_FAILURE, add_unreported

NODE_REASON = AttemptSource("Slurm node reason")
NO_CAPACITY, PARTIAL = "InsufficientInstanceCapacity", "LimitedInstanceCapacity"
# ParallelCluster gives the first to any fleet that has several errors and launches nothing.
VAGUE_CODES = (NO_CAPACITY, PARTIAL, "Exception", "")
SAME_BOOT = timedelta(minutes=5)

_CODE = re.compile(r"\(Code:([\w.]*)(\))?")
# `sinfo -R` cuts a reason at 20 characters, which leaves 14 of a code.
_CODES = (
    *(NO_CAPACITY, PARTIAL, "InsufficientHostCapacity", "InsufficientReservedInstanceCapacity"),
    *("InsufficientCapacity", "InsufficientFreeAddressesInSubnet", "InsufficientVolumeCapacity"),
    *("UnfulfillableCapacity", "MaxSpotInstanceCountExceeded", "SpotMaxPriceTooLow"),
    *("VcpuLimitExceeded", "InstanceLimitExceeded", "VolumeLimitExceeded", "RequestLimitExceeded"),
    *("ReservationCapacityExceeded", "UnauthorizedOperation", "PendingVerification"),
    *("NetworkInterfaceLimitExceeded", "MaxIOPSLimitExceeded"),
)


def add_attempts(pool: Pool, cluster: SlurmCluster, resource: str, now: datetime) -> None:
    """CloudTrail is believed first, then EC2's errors in the log, and then Slurm's codes."""
    reports = cluster.reports
    coded = [[a for name, a in report.codes if name == resource] for report in reports]
    for report in reports:
        down = [nodes for nodes in report.nodes if nodes.resource == resource and nodes.down]
        coded.append(list(_of_reasons(down, report.file_name, now)))
    coded += ([a for name, a in report.disabled if name == resource] for report in reports)
    logged = [a for report in reports for name, a in report.launches if name == resource]
    logged += _claimed(cluster, resource, [attempt for source in coded for attempt in source])
    add_unreported(pool, (classified(a) if a.failed else a for a in logged))
    for source in coded:
        add_unreported(pool, map(_typed, source), VAGUE_CODES)


def _claimed(
    cluster: SlurmCluster, resource: str, coded: list[LaunchAttempt]
) -> Iterator[LaunchAttempt]:
    """Errors without nodes, from a cut log, if this resource's nodes failed at that moment."""
    known = {*cluster.configs, *(name for report in cluster.reports for name in report.resources)}
    for error in (a for report in cluster.reports for name, a in report.launches if not name):
        near = (a for a in coded if a.at and error.at and abs(a.at - error.at) <= SAME_FAILURE)
        if same := next(near, None):
            yield replace(error, asked=same.asked)
        elif known == {resource}:
            yield error


def _of_reasons(down: list[SlurmNodes], origin: str, now: datetime) -> Iterator[LaunchAttempt]:
    coded = [nodes for nodes in down if nodes.reason.startswith("(Code:")]

    def time_of(nodes: SlurmNodes) -> datetime:
        return min(nodes.since or now, now)

    standing = [nodes for nodes in coded if now - time_of(nodes) < STANDS_FOR]
    # After a failure for capacity, the nodes that nobody asked for are disabled with the same code.
    first = min((time_of(nodes) for nodes in standing if not nodes.static), default=None)
    asked_for = [
        nodes
        for nodes in standing
        if nodes.static
        or ")Fail" in nodes.reason
        or (")Temp" not in nodes.reason and time_of(nodes) == first)
    ]
    failed = LaunchAttempt(None, NODE_REASON, origin, Outcome.FAILED, got=0)
    if standing:
        latest = max(asked_for or standing, key=time_of)
        count = len({(nodes.static, number) for nodes in asked_for for number in nodes.numbers})
        yield _with_reason(replace(failed, at=time_of(latest), asked=count or 1), latest.reason)
    elif static := [nodes for nodes in coded if nodes.static]:  # these are wanted however old
        yield _with_reason(failed, max(static, key=time_of).reason)


def _with_reason(attempt: LaunchAttempt, reason: str) -> LaunchAttempt:
    found = _CODE.match(reason)
    code = found[1] if found else ""
    if found and not found[2]:
        whole = [known for known in _CODES if known.startswith(code)]
        code = whole[0] if len(whole) == 1 else ""
    return replace(attempt, code=code, message=reason)


def _typed(attempt: LaunchAttempt) -> LaunchAttempt:
    """By the code alone: the words around it are ParallelCluster's, whatever the error was."""
    if attempt.code == PARTIAL:
        return replace(attempt, error_type=ErrorType.PARTIAL)
    return replace(classified(replace(attempt, message="")), message=attempt.message)


def is_trusted(attempt: LaunchAttempt, single_type: bool) -> bool:
    """Whether it shows EC2's own error. With one type there is no fleet to confuse the code."""
    if attempt.code == NO_CAPACITY:
        return single_type or bool(attempt.request_id or attempt.zone)
    return attempt.code not in VAGUE_CODES


def bootstrap_errors(cluster: SlurmCluster, resource: str) -> list[Termination]:
    """The log repeats an error until the node is replaced."""
    logged = [end for r in cluster.reports for name, end in r.bootstrap_errors if name == resource]
    found, last = [], dict[str, datetime]()
    for end in sorted(logged, key=lambda end: end.at):
        if end.instance_id not in last or end.at - last[end.instance_id] > SAME_BOOT:
            found.append(end)
            last[end.instance_id] = end.at
    return found
