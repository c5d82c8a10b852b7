"""EKS clusters and node groups. Each costs a call, so a poll rereads only some healthy ones."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from capacity import aws_calls as calls
from capacity.aws_calls.row import Record
from capacity.collect.aws.cache import Cache, Fetched
from capacity.collect.aws.client import Client, Response
from capacity.collect.aws.groups import GroupChanges

CLUSTER_LIFETIME = timedelta(hours=1)
NODE_GROUP_LIFETIME = timedelta(minutes=15)  # the limit if polls are far apart
SHARE_EACH_POLL = 1 / 8
FEWEST_LISTS, FEWEST_NODE_GROUPS = 2, 5


def read_clusters(client: Client, names: Response, state: Record | None, now: datetime) -> Fetched:
    cache = Cache(state, _names(names, state), now)
    cache.error = names.error
    cache.expire(cache.keys_where(lambda found: not _healthy(found)))
    if not names.error:
        due = cache.due(CLUSTER_LIFETIME)
        cache.refresh_each(due, lambda name: client.read(calls.CLUSTER, name=name))
    return cache.fetched(calls.CLUSTER)


class NodeGroups:
    """Begins with what is due anyway, since EKS's rate cap makes this the longest read."""

    def __init__(
        self, client: Client, clusters: Response, state: Record | None, now: datetime
    ) -> None:
        state = state or {}
        self._client, self._error = client, clusters.error
        self._before: Record = state.get("described", {})
        self._lists = Cache(state.get("lists"), _names(clusters, state.get("lists")), now)
        self._lists.expire_oldest(SHARE_EACH_POLL, FEWEST_LISTS)
        self._lists.refresh_each(self._lists.due(NODE_GROUP_LIFETIME), self._list)

        self._described = Cache(self._before, self._listed().records, now)
        self._described.expire(self._described.keys_where(lambda found: not _healthy(found)))
        self._described.expire_oldest(SHARE_EACH_POLL, FEWEST_NODE_GROUPS)
        self._asked = self._described.due(NODE_GROUP_LIFETIME)
        self._described.refresh_each(self._asked, self._describe)

    def finish(self, changes: GroupChanges) -> Fetched:
        """Reads those whose Auto Scaling group is new, changed or short."""
        lists, cache = self._lists, self._described
        failed = set(lists.due(NODE_GROUP_LIFETIME))
        lists.expire(_outdated_lists(lists, changes))
        outdated = [name for name in lists.due(NODE_GROUP_LIFETIME) if name not in failed]
        lists.refresh_each(outdated, self._list)
        listed = self._listed()

        cache.keep_only(listed.records)
        failed = set(cache.due(NODE_GROUP_LIFETIME)).intersection(self._asked)
        # One that was read a moment ago may have changed just after that, along with its group.
        cache.expire(self._of_groups(changes.changed))
        cache.expire(self._of_groups(changes.short).difference(self._asked))
        urgent = [key for key in cache.due(NODE_GROUP_LIFETIME) if key not in failed]
        cache.refresh_each(urgent, self._describe)
        described = cache.fetched(calls.NODE_GROUP)
        ages = [age for age in (listed.read_at, described.read_at) if age is not None]
        return replace(
            described,
            error=self._error or listed.error or described.error,
            read_at=min(ages, default=None),
            state={"lists": listed.state, "described": described.state},
        )

    def _listed(self) -> Fetched:
        return self._lists.fetched(calls.NODE_GROUP_NAMES)

    def _list(self, cluster: str) -> Response:
        response = self._client.read(calls.NODE_GROUP_NAMES, clusterName=cluster)
        return replace(response, records=[f"{cluster}/{name}" for name in response.records])

    def _describe(self, key: str) -> Response:
        cluster, _, name = key.partition("/")
        return self._client.read(calls.NODE_GROUP, clusterName=cluster, nodegroupName=name)

    def _of_groups(self, names: set[str]) -> set[str]:
        return {
            key
            for key, entry in self._before.items()
            if any(names & _group_names(record) for record in entry[1])
        }


def template_sources(node_groups: list[Record], changes: GroupChanges) -> list[Record]:
    """The templates of node groups for which no Auto Scaling group shows EKS's own copy."""
    return [
        {"LaunchTemplateId": source.get("id"), "Version": source.get("version")}
        for record in node_groups
        if (source := record.get("launchTemplate"))
        and not changes.groups.keys() & _group_names(record)
    ]


def _names(listing: Response, state: Record | None) -> list[str]:
    return [*listing.records, *(state or {})] if listing.error else listing.records


def _outdated_lists(lists: Cache, changes: GroupChanges) -> set[str]:
    """Clusters where a group that changed is tagged with a node group that we have not heard of."""
    outdated = set()
    for name in changes.changed & changes.groups.keys():
        tags = {tag["Key"]: tag.get("Value") for tag in changes.groups[name].get("Tags") or []}
        cluster = str(tags.get("eks:cluster-name"))
        if f"{cluster}/{tags.get('eks:nodegroup-name')}" not in lists.get(cluster):
            outdated.add(cluster)
    return outdated


def _group_names(record: Record) -> set[str]:
    groups = (record.get("resources") or {}).get("autoScalingGroups") or []
    return {group["name"] for group in groups if "name" in group}


def _healthy(found: list[Record]) -> bool:
    return all(
        record.get("status") == "ACTIVE" and not (record.get("health") or {}).get("issues")
        for record in found
    )
