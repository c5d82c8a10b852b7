"""Gives each launch call in CloudTrail to its pool, as launch attempts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.coverage import ResourceType, Status
from capacity.core.pools import Pool
from capacity.launchers.base import Origin
from capacity.launchers.call_settings import TEMPLATE_TAG, CallSettings
from capacity.launchers.demand import unfilled_at
from capacity.launchers.ownership import Owners
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.cloudtrail import launch_calls
from capacity.readers.aws.cloudtrail.calls import LaunchCall, Override

FALLBACK_WINDOW = timedelta(seconds=30)
# The first is the default. A pool with any other source has its launcher's own record of launches.
_THROUGH_CLOUDTRAIL = (ResourceType.ACTIVITIES, ResourceType.LAUNCH_EVENTS)


def assign_calls(owners: Owners, account: AwsAccount) -> None:
    snapshot, settings = account.snapshot, CallSettings(account)
    calls = [call for call in launch_calls(account.records) if call.at <= snapshot.at]
    if not calls:
        return
    by_pool: dict[str, list[LaunchCall]] = defaultdict(list)
    attribution = _Attribution(owners, settings, account, calls)
    for call in calls:
        if pool := attribution.pool_of(call):
            by_pool[pool.name].append(call)
    if attribution.unplaced and snapshot.has(ResourceType.LAUNCH_EVENTS):
        snapshot.coverage[ResourceType.LAUNCH_EVENTS] = replace(
            snapshot.reading(ResourceType.LAUNCH_EVENTS),
            status=Status.PARTIAL,
            detail="some failed launches name only a launch template, which could not be read",
        )
    fell_back = _fallbacks(calls)
    for pool in snapshot.pools:
        if own := by_pool.get(pool.name):
            for call in reversed(own):
                overcome = call.event_id in fell_back and not pool.traits.is_declared
                pool.attempts += _attempts(call, settings, overcome)
            failing = bool(unfilled_at(pool, snapshot.at))
            if (
                failing or not pool.instances
            ):  # otherwise its instances show more of how it launches
                settings.describe(pool, [c for c in own if not (failing and _filled(c))])


class _Attribution:
    def __init__(
        self, owners: Owners, settings: CallSettings, account: AwsAccount, calls: list[LaunchCall]
    ) -> None:
        self._owners, self._settings, self._instances = owners, settings, account.snapshot.instances
        templates = account.snapshot.reading(ResourceType.LAUNCH_TEMPLATES)
        self._templates_failed = templates.status not in (Status.OK, Status.ABSENT)
        self.unplaced = 0  # failed calls that could be any pool's
        self._launching_roles = {call.role for call in calls if call.launched}
        # Tags by template id or name, for a call that shows a template and nothing else.
        self._tags = {
            i.tags[TEMPLATE_TAG]: i.tags for i in self._instances.values() if TEMPLATE_TAG in i.tags
        }
        for call in calls:
            if call.tags:
                self._tags |= dict.fromkeys(_template_keys(call), call.tags)

    def pool_of(self, call: LaunchCall) -> Pool | None:
        instance_type, templates = self._settings.first_type(call), tuple(_template_keys(call))
        origin = Origin(self._tags_of(call), instance_type, call.user_agent, templates)
        named = self._owners.named_by(origin)
        has_history = named.attempts_from not in _THROUGH_CLOUDTRAIL
        if named.group_name or has_history or self._owners.is_probe(origin):
            return None
        if not named.traits.is_declared and self._may_be_a_dry_run(call):
            return None
        if not named.traits.is_declared and self._awaits_its_template(call):
            if not _filled(call):
                self.unplaced += 1
            return None
        return self._owners.add(named)

    def _awaits_its_template(self, call: LaunchCall) -> bool:
        """The template has its type and its tags. A guess would open a second incident."""
        return self._templates_failed and self._settings.template_tags(call) is None

    def _tags_of(self, call: LaunchCall) -> dict[str, str]:
        """Its instances know best, since some launchers tag them after the launch."""
        ids = (*call.restarts, *(launched.id for launched in call.launched or ()))
        if instance := next(filter(None, map(self._instances.get, ids)), None):
            return (call.tags or {}) | instance.tags
        of_template = self._settings.template_tags(call)
        if of_template is None or call.tags is None:
            known = next(filter(None, map(self._tags.get, _template_keys(call))), {})
            of_template = {} if call.tags else known | (of_template or {})
        return of_template | (call.tags or {})

    def _may_be_a_dry_run(self, call: LaunchCall) -> bool:
        """A dry run that IAM denies is logged just like a real launch that it denies."""
        denied = any(error.code == "UnauthorizedOperation" for error in call.errors)
        return denied and (call.asked or 1) == 1 and call.role not in self._launching_roles


def _template_keys(call: LaunchCall) -> list[str]:
    used = [*(e.override for e in call.errors), *(i.override for i in call.launched or ())]
    templates = (override.template for override in (*call.overrides, *used) if override.template)
    return [key for template in templates for key in (template.id, template.name) if key]


def _filled(call: LaunchCall) -> bool:
    return bool(call.launched) and len(call.launched or ()) >= (call.asked or 0)


def _fallbacks(calls: list[LaunchCall]) -> set[str]:
    """The failed calls whose caller got as many instances, of whatever type, seconds later."""
    found, next_filled = set(), dict[str, LaunchCall]()
    for call in reversed(calls):
        if _filled(call):
            next_filled[call.caller] = call
        elif (later := next_filled.get(call.caller)) and later.at - call.at <= FALLBACK_WINDOW:
            missing = (call.asked or 1) - len(call.launched or ())
            if len(later.launched or ()) == missing:
                found.add(call.event_id)
    return found


def _attempts(call: LaunchCall, settings: CallSettings, overcome: bool) -> Iterator[LaunchAttempt]:
    """One for the instances that came, and one for each error."""
    launched = call.launched or []
    base = LaunchAttempt(
        call.at,
        AttemptSource.CLOUDTRAIL,
        call.event_id,
        Outcome.OVERCOME if overcome or _filled(call) else Outcome.FAILED,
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
