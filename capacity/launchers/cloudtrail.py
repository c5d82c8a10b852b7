"""Gives each launch call in CloudTrail to its pool, as launch attempts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import NotChecked
from capacity.core.pools import Pool
from capacity.launchers.attribution import Attribution, is_through_cloudtrail
from capacity.launchers.call_settings import CallSettings
from capacity.launchers.demand import unfilled_at
from capacity.launchers.ownership import Owners
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.cloudtrail import launch_calls
from capacity.readers.aws.cloudtrail.calls import LaunchCall, Override
from capacity.wording import listed

FALLBACK_WINDOW = timedelta(seconds=30)
SAME_TAGS_WINDOW = timedelta(minutes=2)  # equal tags suggest one request, so it may take longer


def assign_calls(owners: Owners, account: AwsAccount) -> None:
    snapshot = account.snapshot
    calls = [call for call in launch_calls(account.records) if call.at <= snapshot.at]
    if not calls:
        return
    settings = CallSettings(account)
    by_pool: dict[str, list[LaunchCall]] = defaultdict(list)
    attribution = Attribution(owners, settings, snapshot)
    pools = attribution.pools_of(calls)
    for call in calls:
        if pool := pools.get(call.event_id):
            by_pool[pool.name].append(call)
    if attribution.unplaced and snapshot.has(ResourceType.LAUNCH_EVENTS):
        snapshot.coverage[ResourceType.LAUNCH_EVENTS] = replace(
            snapshot.reading(ResourceType.LAUNCH_EVENTS),
            status=Status.PARTIAL,
            detail="some failed launches name only a launch template, which could not be read",
        )
    if roles := attribution.denied_roles:
        reason = (
            f"EC2 denied launches of one instance to {listed(sorted(roles), 3)}, which has "
            "launched nothing before. CloudTrail logs a denied dry run the same way"
        )
        snapshot.unresolved.append(NotChecked("launch-denied", reason, "direct launches"))
    fell_back = _fallbacks(calls, pools, settings)
    for pool in snapshot.pools:
        if own := by_pool.get(pool.name):
            for call in reversed(own):
                pool.attempts += _attempts(call, settings, call.event_id in fell_back)
            failing = bool(unfilled_at(pool, snapshot.at))
            # Otherwise its instances show more of how it launches.
            if (failing or not pool.instances) and is_through_cloudtrail(pool):
                settings.describe(pool, [c for c in own if not (failing and c.filled)])


def _fallbacks(calls: list[LaunchCall], pools: dict[str, Pool], settings: CallSettings) -> set[str]:
    """The failed calls whose caller got as many instances in another pool soon after."""

    def is_of_a_script(call: LaunchCall) -> bool:
        return call.event_id in pools and not pools[call.event_id].traits.is_declared

    def shares_work(call: LaunchCall) -> bool:
        return call.event_id in pools and pools[call.event_id].traits.shares_work

    def takes_over(later: LaunchCall, call: LaunchCall) -> bool:
        if not shares_work(call):
            return is_of_a_script(later) or call.tags is None
        own, other = pools[call.event_id], pools.get(later.event_id)
        is_sibling = other is not None and other is not own and other.cluster == own.cluster
        return is_sibling and later.at > call.at

    def replaces(later: LaunchCall, call: LaunchCall) -> bool:
        missing = (call.asked or 1) - len(call.launched or ())
        same_tags = bool(call.tags) and call.tags == later.tags
        return (
            len(later.launched or ()) == missing
            and (same_tags or later.at - call.at <= FALLBACK_WINDOW)
            and takes_over(later, call)
            and (settings.has_accelerators(later) or not settings.has_accelerators(call))
        )

    found, filled = set(), defaultdict[str, list[LaunchCall]](list)
    for call in reversed(calls):
        if call.filled:
            filled[call.caller].append(call)
        elif is_of_a_script(call) or shares_work(call):
            for later in reversed(filled[call.caller]):
                if later.at - call.at > SAME_TAGS_WINDOW:
                    break
                if replaces(later, call):
                    found.add(call.event_id)
    return found


def _attempts(call: LaunchCall, settings: CallSettings, overcome: bool) -> Iterator[LaunchAttempt]:
    """One for the instances that came, and one for each error."""
    launched = call.launched or []
    base = LaunchAttempt(
        call.at,
        AttemptSource.CLOUDTRAIL,
        call.event_id,
        Outcome.OVERCOME if overcome or call.filled else Outcome.FAILED,
        asked=call.asked,
        got=None if call.launched is None else len(launched),
        market=settings.market(call),
        caller=call.caller,
        request_id=call.request_id,
        template_name=next((x.template.name or "" for x in call.overrides if x.template), ""),
    )
    only = call.overrides[0] if len(call.overrides) == 1 else Override()
    if call.restarts:
        only = settings.of_instance(call.restarts[0])
    for error in call.errors:
        failed = settings.located(base, error.override if error.override.template else only)
        market = error.market or base.market
        yield classified(replace(failed, code=error.code, message=error.message, market=market))
    if call.launched is None:
        yield replace(settings.located(base, only), outcome=Outcome.LAUNCHING)
    elif not call.errors and len(launched) < (call.asked or 0):
        message = f"EC2 launched {len(launched)} of {call.asked} instances, and gave no error."
        partial = settings.located(base, launched[0].override if launched else only)
        yield replace(partial, message=message, error_type=ErrorType.PARTIAL)
    by_override = defaultdict(list)
    for instance in launched:
        by_override[instance.override].append(instance.id)
    for override, ids in by_override.items():
        came = settings.located(base, override)
        yield replace(came, outcome=Outcome.LAUNCHED, instance_ids=tuple(ids))
