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


def read_node_groups(
    client: Client, clusters: Response, changes: GroupChanges, state: Record | None, now: datetime
) -> Fetched:
    state = state or {}
    urgent = _of_changed_groups(changes, state.get("described", {}))
    lists = Cache(state.get("lists"), _names(clusters, state.get("lists")), now)
    lists.expire(_outdated_lists(lists, changes))
    lists.expire_oldest(SHARE_EACH_POLL, FEWEST_LISTS)
    lists.refresh_each(lists.due(NODE_GROUP_LIFETIME), lambda name: _list(client, name))
    listed = lists.fetched(calls.NODE_GROUP_NAMES)

    cache = Cache(state.get("described"), listed.records, now)
    cache.expire([*urgent, *cache.keys_where(lambda found: not _healthy(found))])
    cache.expire_oldest(SHARE_EACH_POLL, FEWEST_NODE_GROUPS)
    cache.refresh_each(cache.due(NODE_GROUP_LIFETIME), lambda key: _describe(client, key))
    described = cache.fetched(calls.NODE_GROUP)
    ages = [age for age in (listed.read_at, described.read_at) if age is not None]
    return replace(
        described,
        error=clusters.error or listed.error or described.error,
        read_at=min(ages, default=None),
        state={"lists": listed.state, "described": described.state},
    )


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


def _list(client: Client, cluster: str) -> Response:
    response = client.read(calls.NODE_GROUP_NAMES, clusterName=cluster)
    return replace(response, records=[f"{cluster}/{name}" for name in response.records])


def _describe(client: Client, key: str) -> Response:
    cluster, _, name = key.partition("/")
    return client.read(calls.NODE_GROUP, clusterName=cluster, nodegroupName=name)


def _of_changed_groups(changes: GroupChanges, described: Record) -> set[str]:
    names = changes.changed | changes.short
    return {
        key
        for key, entry in described.items()
        if any(names & _group_names(record) for record in entry[1])
    }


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
