"""Reads every kind of data at once, each as soon as what it depends on has come."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from datetime import datetime
from functools import partial

from capacity.collect.aws import eks
from capacity.collect.aws.activities import Activities
from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Answer, Client
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.groups import Attention
from capacity.collect.aws.reference import Reference
from capacity.collect.aws.shelf import Outcome, fresh
from capacity.collect.aws.templates import Templates
from capacity.collect.aws.threads import spawn
from capacity.collect.aws.usage import Usage
from capacity.core.coverage import ResourceType, Status

logger = logging.getLogger(__name__)

MAIN_CALLS = {
    ResourceType.RESERVATIONS: Call.RESERVATIONS,
    ResourceType.INSTANCES: Call.INSTANCES,
    ResourceType.GROUPS: Call.GROUPS,
    ResourceType.ACTIVITIES: Call.ACTIVITIES,
    ResourceType.LAUNCH_TEMPLATES: Call.TEMPLATES,
    ResourceType.LAUNCH_CONFIGURATIONS: Call.LAUNCH_CONFIGURATIONS,
    ResourceType.SCHEDULED_ACTIONS: Call.SCHEDULED_ACTIONS,
    ResourceType.PLACEMENT_GROUPS: Call.PLACEMENT_GROUPS,
    ResourceType.SUBNETS: Call.SUBNETS,
    ResourceType.ZONES: Call.ZONES,
    ResourceType.IMAGES: Call.IMAGES,
    ResourceType.INSTANCE_TYPES: Call.INSTANCE_TYPES,
    ResourceType.OFFERINGS: Call.OFFERINGS,
    ResourceType.CLUSTERS: Call.CLUSTER,
    ResourceType.NODE_GROUPS: Call.NODE_GROUP,
    ResourceType.PRICES: Call.PRICES,
    ResourceType.QUOTAS: Call.QUOTAS,
    ResourceType.RESERVATION_GROUPS: Call.RESERVATION_GROUPS,
    ResourceType.RESERVATION_USAGE: Call.RESERVATION_USAGE,
}
SPARE_SHARE = 0.15  # of the poll's time, kept for what waits on a read that hangs
USAGE_MARK = "usage"
UPCOMING_STATES = {"scheduled", "payment-pending", "assessing", "delayed", "pending"}


class Poll:
    """Threads only read `cache`; what is to be remembered comes back in each Outcome."""

    def __init__(self, client: Client, cache: Record, now: datetime) -> None:
        self._client, self._cache, self._now = client, dict(cache), now
        self._spare = client.seconds_left * SPARE_SHARE
        self._tasks: dict[ResourceType, Future[Outcome]] = {}

    def run(self, also_types: Sequence[str] = ()) -> tuple[dict[ResourceType, Outcome], Record]:
        """Each kind's outcome, and what the next poll should remember."""
        client, now = self._client, self._now
        self._start(
            ResourceType.INSTANCES, self._listing(Call.INSTANCES, IncludeManagedResources=True)
        )
        for kind in (
            ResourceType.GROUPS,
            ResourceType.RESERVATIONS,
            ResourceType.PLACEMENT_GROUPS,
            ResourceType.SUBNETS,
        ):
            self._start(kind, self._listing(MAIN_CALLS[kind]))
        activities = spawn(
            lambda: Activities(client, self._cache.get(ResourceType.ACTIVITIES), now)
        )
        templates = spawn(lambda: Templates(client))
        names = spawn(lambda: client.read(Call.CLUSTER_NAMES))
        self._start(
            ResourceType.CLUSTERS, lambda old: eks.read_clusters(client, names.result(), old, now)
        )

        groups = self._await(ResourceType.GROUPS, 3 * self._spare)
        attention = Attention.of(
            groups.records, not groups.error, self._cache.get(ResourceType.GROUPS)
        )
        self._start(ResourceType.ACTIVITIES, lambda _: activities.result().finish(attention))
        self._start(ResourceType.LAUNCH_CONFIGURATIONS, lambda _: self._configurations(groups))
        self._start(
            ResourceType.NODE_GROUPS,
            lambda old: eks.read_node_groups(client, names.result(), attention, old, now),
        )
        node_groups = self._await(ResourceType.NODE_GROUPS, 2 * self._spare).records
        sources = eks.template_sources(node_groups, attention)
        self._start(
            ResourceType.LAUNCH_TEMPLATES,
            lambda old: templates.result().finish(attention, sources, old, now),
        )
        usage = self._start_reference(attention, node_groups, also_types)

        outcomes = {kind: self._await(kind, 0) for kind in MAIN_CALLS}
        memories = {kind.value: outcome.memory for kind, outcome in outcomes.items()}
        return outcomes, memories | {
            ResourceType.GROUPS.value: attention.marks,
            USAGE_MARK: usage.mark,
        }

    def _start_reference(
        self, attention: Attention, node_groups: list[Record], also_types: Sequence[str]
    ) -> Usage:
        reservations, templates, configurations, launches = (
            self._await(kind, self._spare).records
            for kind in (
                ResourceType.RESERVATIONS,
                ResourceType.LAUNCH_TEMPLATES,
                ResourceType.LAUNCH_CONFIGURATIONS,
                ResourceType.INSTANCES,
            )
        )
        groups = list(attention.groups.values())
        usage = Usage.of(reservations, groups, templates, configurations, node_groups, launches)
        types = [*usage.types, *also_types]
        reconfigured = usage.mark != self._cache.get(USAGE_MARK)
        changed = reconfigured or bool(attention.changed & attention.short)
        reference = Reference(self._client, self._now, bool(attention.short), changed)
        # Membership of resource groups matters only if a launch names one.
        grouped = reservations if usage.targets_resource_group else []
        self._start(ResourceType.SCHEDULED_ACTIONS, lambda _: self._scheduled_actions(reservations))
        self._start(ResourceType.ZONES, reference.zones)
        self._start(ResourceType.QUOTAS, reference.quotas)
        self._start(ResourceType.IMAGES, partial(reference.images, ids=usage.images))
        self._start(ResourceType.INSTANCE_TYPES, partial(reference.instance_types, names=types))
        self._start(ResourceType.OFFERINGS, partial(reference.offerings, names=types))
        self._start(ResourceType.PRICES, partial(reference.prices, names=types))
        self._start(
            ResourceType.RESERVATION_GROUPS, lambda old: reference.reservation_groups(old, grouped)
        )
        self._start(
            ResourceType.RESERVATION_USAGE,
            partial(reference.reservation_usage, ids=usage.held_by_others),
        )
        return usage

    def _start(self, kind: ResourceType, read: Callable[[Record | None], Outcome]) -> None:
        self._tasks[kind] = spawn(lambda: self._guarded(kind, read))

    def _guarded(self, kind: ResourceType, read: Callable[[Record | None], Outcome]) -> Outcome:
        try:
            return read(self._cache.get(kind))
        except Exception as error:  # an answer unlike any we know must not cost the other kinds
            logger.exception("Could not make sense of AWS's %s", kind)
            call = MAIN_CALLS[kind]
            return Outcome(call, error=CallError(Status.FAILED, call.action, repr(error)))

    def _await(self, kind: ResourceType, spare: float) -> Outcome:
        task, call = self._tasks[kind], MAIN_CALLS[kind]
        if wait([task], max(0.0, self._client.seconds_left - spare)).done:
            return task.result()
        # Others go on without it, so it counts as unread even if it comes after all.
        late = Outcome(call, error=self._client.out_of_time(call.action))
        late.memory = self._cache.get(kind)
        self._tasks[kind] = Future()
        self._tasks[kind].set_result(late)
        return late

    def _listing(self, call: Call, **arguments: object) -> Callable[[Record | None], Outcome]:
        return lambda _: fresh(call, self._client.read(call, **arguments))

    def _scheduled_actions(self, reservations: list[Record]) -> Outcome:
        """They matter only for whether a reservation that has yet to start will be used."""
        call = Call.SCHEDULED_ACTIONS
        upcoming = any(record.get("State") in UPCOMING_STATES for record in reservations)
        return fresh(call, self._client.read(call) if upcoming else Answer())

    def _configurations(self, groups: Outcome) -> Outcome:
        call = Call.LAUNCH_CONFIGURATIONS
        names = {group.get("LaunchConfigurationName") for group in groups.records} - {None, ""}
        answer = self._client.read(call) if names else Answer()
        answer.records = [r for r in answer.records if r["LaunchConfigurationName"] in names]
        return fresh(call, answer)
