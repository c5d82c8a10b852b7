"""The health issues of a node group that report a failed launch."""

from __future__ import annotations

from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

_LAUNCH_FAILURES = "AsgInstanceLaunchFailures"


def failed_launches(snapshot: Snapshot, pool: Pool) -> list[LaunchAttempt]:
    # EKS keeps reporting launch failures that are over, so activities overrule it on those.
    overruled = bool(pool.activities) and snapshot.has(ResourceType.ACTIVITIES)
    source, attempts = AttemptSource.HEALTH_ISSUE, []
    for issue in pool.health_issues:
        text = f"{issue.code}: {issue.message}"
        attempt = classified(LaunchAttempt(None, source, str(source), Outcome.FAILED, message=text))
        of_launches = issue.code == _LAUNCH_FAILURES
        of_settings = attempt.error_type is ErrorType.INVALID_TEMPLATE and not of_launches
        understood = of_launches or attempt.error_type is not ErrorType.UNKNOWN
        if (
            of_settings
            or issue.code == "AutoScalingGroupNotFound"
            or (understood and not overruled)
        ):
            attempts.append(attempt)
    return attempts
