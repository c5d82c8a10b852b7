"""Reads every kind of data at once, each as soon as what it depends on has come."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from datetime import datetime
from functools import partial

from capacity import aws_calls as calls
from capacity.aws_calls.fleets import FLEETS, SPOT_FLEETS
from capacity.aws_calls.row import Call, Record
from capacity.collect.aws import eks
from capacity.collect.aws.activities import Activities
from capacity.collect.aws.cache import Cache, Fetched, fresh
from capacity.collect.aws.client import Client, Response
from capacity.collect.aws.cloudtrail import LaunchEvents
from capacity.collect.aws.direct_launches import DirectLaunches, any_stopped
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.groups import GroupChanges
from capacity.collect.aws.in_use import InUse
from capacity.collect.aws.listings import read_row
from capacity.collect.aws.reference import HOUR, Reference
from capacity.collect.aws.templates import Templates
from capacity.collect.aws.threads import spawn
from capacity.core.coverage import ResourceType, Status
from capacity.core.resources import UPCOMING_STATES
from capacity.launch_events.fields import at, named

logger = logging.getLogger(__name__)

SPARE_SHARE = 0.15  # of the poll's time, kept for what waits on a read that hangs
IN_USE = "usage"  # the cache's key for the fingerprint of what is in use
FAILING = "failing"  # and for whether a launch outside Auto Scaling has failed lately
_FLEETS = (FLEETS, SPOT_FLEETS)

Read = Callable[[Record | None], Fetched]  # takes the call's cache state


class Poll:
    """Threads only read `cache`. Each returns its new cache state in its Fetched."""

    def __init__(self, client: Client, cache: Record, now: datetime) -> None:
        self._client, self._cache, self._now = client, dict(cache), now
        self._spare = client.seconds_left * SPARE_SHARE
        self._tasks: dict[Call, Future[Fetched]] = {}

    def run(self, also_types: Sequence[str] = ()) -> tuple[list[Fetched], Record]:
        """What each call gave, and the cache for the next poll."""
        client, now = self._client, self._now
        names = spawn(lambda: client.read(calls.CLUSTER_NAMES))
        self._start(calls.CLUSTER, lambda old: eks.read_clusters(client, names.result(), old, now))
        for call in calls.CALLS:
            if not call.custom:
                self._start(call, partial(self._read_row, call))
        self._start(
            calls.LAUNCH_EVENTS, lambda old: LaunchEvents(client, old, now).read(self._any_stopped)
        )
        activities = spawn(lambda: Activities(client, self._state(calls.ACTIVITIES), now))
        templates = spawn(lambda: Templates(client))
        managed = spawn(
            lambda: eks.NodeGroups(client, names.result(), self._state(calls.NODE_GROUP), now)
        )

        groups = self._await(calls.GROUPS, 3 * self._spare)
        before = self._cache.get(ResourceType.GROUPS)
        changes = GroupChanges.of(groups.records, not groups.error, before)
        self._start(calls.ACTIVITIES, lambda _: activities.result().finish(changes))
        self._start(calls.LAUNCH_CONFIGURATIONS, lambda _: self._configurations(groups))
        self._start(calls.NODE_GROUP, lambda _: managed.result().finish(changes))
        node_groups = self._await(calls.NODE_GROUP, 2 * self._spare).records
        sources = eks.template_sources(node_groups, changes)
        fleets = [r for call in _FLEETS for r in self._await(call, 2 * self._spare).records]
        sources += at(list(named(fleets, "LaunchTemplateSpecification")))
        also_types = [*also_types, *named(fleets, "InstanceType")]
        events = self._await(calls.LAUNCH_EVENTS, 2 * self._spare).records
        direct = DirectLaunches.of(events, self._instances(2 * self._spare) or [], now)
        self._start(
            calls.TEMPLATES,
            lambda old: templates.result().finish(changes, sources, direct, old, now),
        )
        in_use = self._start_reference(changes, node_groups, direct, also_types)

        results = [self._await(call, 0) for call in calls.CALLS if call in self._tasks]
        cache = {_cache_key(fetched.call): fetched.state for fetched in results}
        cache |= {ResourceType.GROUPS.value: changes.fingerprints, IN_USE: in_use.fingerprint}
        return results, cache | {FAILING: direct.failing}

    def _start_reference(
        self,
        changes: GroupChanges,
        node_groups: list[Record],
        direct: DirectLaunches,
        also_types: Sequence[str],
    ) -> InUse:
        needed = (calls.RESERVATIONS, calls.TEMPLATES, calls.LAUNCH_CONFIGURATIONS, calls.INSTANCES)
        reservations, templates, configurations, launches = (
            self._await(call, self._spare).records for call in needed
        )
        groups = list(changes.groups.values())
        in_use = InUse.of(
            reservations, groups, templates, configurations, node_groups, launches, direct
        )
        types = [*in_use.types, *also_types]
        reconfigured = in_use.fingerprint != self._cache.get(IN_USE)
        began_failing = direct.failing and not self._cache.get(FAILING)
        changed = reconfigured or began_failing or bool(changes.changed & changes.short)
        reference = Reference(
            self._client, self._now, bool(changes.short) or direct.failing, changed
        )
        # Membership of resource groups matters only if a launch names one.
        grouped = reservations if in_use.targets_resource_group else []
        reads: dict[Call, Read] = {
            calls.SCHEDULED_ACTIONS: partial(
                self._scheduled_actions, self._await(calls.RESERVATIONS, self._spare)
            ),
            calls.ZONES: reference.zones,
            calls.QUOTAS: reference.quotas,
            calls.IMAGES: partial(reference.images, ids=in_use.images),
            calls.INSTANCE_TYPES: partial(reference.instance_types, names=types),
            calls.OFFERINGS: partial(reference.offerings, names=types),
            calls.PRICES: partial(reference.prices, names=types),
            calls.RESERVATION_GROUPS: partial(reference.reservation_groups, reservations=grouped),
            calls.RESERVATION_USAGE: partial(
                reference.reservation_usage, ids=in_use.held_by_others
            ),
        }
        for call, read in reads.items():
            self._start(call, read)
        return in_use

    def _state(self, call: Call) -> Record | None:
        return self._cache.get(_cache_key(call))

    def _start(self, call: Call, read: Read) -> None:
        self._tasks[call] = spawn(lambda: self._guarded(call, read))

    def _guarded(self, call: Call, read: Read) -> Fetched:
        try:
            return read(self._state(call))
        except Exception as error:  # one unexpected response must not fail the other calls
            logger.exception("Could not make sense of AWS's %s", call.kind)
            return Fetched(call, error=CallError(Status.FAILED, call.action, repr(error)))

    def _await(self, call: Call, spare: float) -> Fetched:
        task = self._tasks[call]
        if wait([task], max(0.0, self._client.seconds_left - spare)).done:
            return task.result()
        # Others go on without it, so it counts as unread even if it comes after all.
        late = Fetched(call, error=self._client.out_of_time(call.action), state=self._state(call))
        self._tasks[call] = Future()
        self._tasks[call].set_result(late)
        return late

    def _read_row(self, call: Call, state: Record | None) -> Fetched:
        parent = self._tasks[call.for_each.parent].result() if call.for_each else None
        return read_row(self._client, call, parent, state, self._now)

    def _any_stopped(self) -> bool:
        launches = self._instances(4 * self._spare)
        return launches is None or any_stopped(launches)

    def _instances(self, spare: float) -> list[Record] | None:
        """None unless they came whole and in time. Unlike `_await`, this does not give them up."""
        task = self._tasks[calls.INSTANCES]
        done = wait([task], max(0.0, self._client.seconds_left - spare)).done
        return task.result().records if done and not task.result().error else None

    def _scheduled_actions(self, reservations: Fetched, state: Record | None) -> Fetched:
        """On every poll while a reservation may be about to start, and otherwise hourly."""
        call, cache = calls.SCHEDULED_ACTIONS, Cache(state, ["all"], self._now)
        states = {record.get("State") for record in reservations.records}
        if reservations.error or states.intersection(UPCOMING_STATES):
            cache.expire(["all"])
        cache.refresh_each(cache.due(HOUR), lambda _: self._client.read(call))
        return cache.fetched(call)

    def _configurations(self, groups: Fetched) -> Fetched:
        call = calls.LAUNCH_CONFIGURATIONS
        names = {group.get("LaunchConfigurationName") for group in groups.records} - {None, ""}
        response = self._client.read(call) if names else Response()
        response.records = [r for r in response.records if r["LaunchConfigurationName"] in names]
        return fresh(call, response)


def _cache_key(call: Call) -> str:
    """Rows may share a kind, and even an action with other arguments."""
    return call.kind.value if call.custom else f"{call.action} {json.dumps(call.arguments)}"
