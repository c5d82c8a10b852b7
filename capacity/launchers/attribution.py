"""Finds the pool that each launch call in CloudTrail was made for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from capacity.core.coverage import ResourceType, Status
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.launchers.base import Origin
from capacity.launchers.call_settings import TEMPLATE_TAG, CallSettings
from capacity.launchers.demand import STANDS_FOR
from capacity.launchers.ownership import Owners
from capacity.readers.aws.cloudtrail.calls import LaunchCall

# The first is the default. A pool with any other source has its launcher's own record of launches.
_THROUGH_CLOUDTRAIL = (ResourceType.ACTIVITIES, ResourceType.LAUNCH_EVENTS)


class Attribution:
    """A call whose tags are not seen is placed by what other calls and instances show."""

    def __init__(self, owners: Owners, settings: CallSettings, snapshot: Snapshot) -> None:
        self._owners, self._settings, self._snapshot = owners, settings, snapshot
        templates = snapshot.reading(ResourceType.LAUNCH_TEMPLATES)
        self._templates_failed = templates.status not in (Status.OK, Status.ABSENT)
        self._launching_roles: set[str] = set()
        # The pools, by name, that have used a template, a role or an instance type.
        self._users: dict[str | None, dict[str, Pool]] = defaultdict(dict)
        self.denied_roles: set[str] = set()  # whose latest calls may or may not be dry runs
        self.unplaced = 0  # failed calls that could be any pool's
        for pool in filter(is_through_cloudtrail, snapshot.pools):
            for instance in pool.instances:
                self._learn(pool, instance.tags.get(TEMPLATE_TAG), instance.instance_type)

    def pools_of(self, calls: list[LaunchCall]) -> dict[str, Pool]:
        """By event id. Probes, and calls that another record reports, have none."""
        self._launching_roles = {call.role for call in calls if call.launched}
        pools: dict[str, Pool | None] = {}
        hidden = []
        for call in calls:
            origin = self._origin(call)
            named = self._owners.named_by(origin)
            unowned = not named.traits.is_declared
            if unowned and not call.filled and (own := self._owners.pool_of_failed_call(origin)):
                pools[call.event_id] = own
            elif unowned and self._hides_its_tags(call):
                hidden.append((call, origin, named))
            elif is_through_cloudtrail(named) and not self._owners.is_probe(origin):
                pool = pools[call.event_id] = self._add(call, named)
                self._learn(pool, call.role, *origin.templates, *_types(call))
        for call, origin, named in hidden:
            pools[call.event_id] = self._infer(call, origin, named)
        return {event_id: pool for event_id, pool in pools.items() if pool}

    def _learn(self, pool: Pool | None, *used: str | None) -> None:
        if pool and pool.traits.is_declared:
            for key in filter(None, used):
                self._users[key][pool.name] = pool

    def _origin(self, call: LaunchCall) -> Origin:
        """Its instances know its tags best, since some launchers tag them after the launch."""
        if of_instance := self._instance_tags(call):
            tags = (call.tags or {}) | of_instance
        else:
            tags = (self._settings.template_tags(call) or {}) | (call.tags or {})
        return Origin(tags, self._settings.first_type(call), call.user_agent, (*_templates(call),))

    def _instance_tags(self, call: LaunchCall) -> dict[str, str] | None:
        ids = (*call.restarts, *(launched.id for launched in call.launched or ()))
        return next((i.tags for i in map(self._snapshot.instances.get, ids) if i), None)

    def _hides_its_tags(self, call: LaunchCall) -> bool:
        """CloudTrail left out its request, or the tags are in a template that was not read."""
        in_template = not call.tags and self._settings.template_tags(call) is None
        return (call.tags is None or in_template) and self._instance_tags(call) is None

    def _infer(self, call: LaunchCall, origin: Origin, ungrouped: Pool) -> Pool | None:
        if call.tags is not None and self._owners.is_probe(origin):
            return None
        by_template = {n: pool for key in origin.templates for n, pool in self._users[key].items()}
        possible = by_template or self._of_caller(call, origin)
        alike = possible.keys() & {name for key in _types(call) for name in self._users[key]}
        if len(by_template) == 1 or len(alike) == 1:
            return possible[next(iter(alike or by_template))]
        if not call.filled and self._snapshot.at - call.at <= STANDS_FOR:
            for pool in possible.values():
                pool.attempts_complete = False
        return None if possible and (call.filled or not call.errors) else self._add(call, ungrouped)

    def _of_caller(self, call: LaunchCall, origin: Origin) -> dict[str, Pool]:
        if call.tags is not None:
            return {}  # its template is none of theirs
        return self._users[call.role] or {p.name: p for p in self._owners.of_user_agent(origin)}

    def _add(self, call: LaunchCall, named: Pool) -> Pool | None:
        if not named.traits.is_declared and self._may_be_a_dry_run(call):
            if self._snapshot.at - call.at <= STANDS_FOR:
                self.denied_roles.add(call.role)
            return None
        if not named.traits.is_declared and self._awaits_its_template(call):
            self.unplaced += not call.filled
            return None
        return self._owners.add(named)

    def _awaits_its_template(self, call: LaunchCall) -> bool:
        """The template has its type and its tags. A guess would open a second incident."""
        return self._templates_failed and self._settings.template_tags(call) is None

    def _may_be_a_dry_run(self, call: LaunchCall) -> bool:
        """A dry run that IAM denies is logged just like a real launch that it denies."""
        denied = any(error.code == "UnauthorizedOperation" for error in call.errors)
        return denied and (call.asked or 1) == 1 and call.role not in self._launching_roles


def is_through_cloudtrail(pool: Pool) -> bool:
    return not pool.group_name and pool.attempts_from in _THROUGH_CLOUDTRAIL


def _templates(call: LaunchCall) -> Iterator[str]:
    templates = (x.template for x in (*call.overrides, *call.tried) if x.template)
    return (key for template in templates for key in (template.id, template.name) if key)


def _types(call: LaunchCall) -> Iterator[str | None]:
    return (override.instance_type for override in (*call.overrides, *call.tried))
