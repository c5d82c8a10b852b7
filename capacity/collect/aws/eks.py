"""EKS clusters and node groups. Each costs a call, so the quiet ones take turns."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Answer, Client
from capacity.collect.aws.groups import Attention
from capacity.collect.aws.shelf import Outcome, Shelf

CLUSTER_LIFETIME = timedelta(hours=1)
NODE_GROUP_LIFETIME = timedelta(minutes=15)  # for when polls are too far apart for the turns
SHARE_EACH_POLL = 1 / 8
FEWEST_LISTS, FEWEST_NODE_GROUPS = 2, 5


def read_clusters(client: Client, names: Answer, memory: Record | None, now: datetime) -> Outcome:
    shelf = Shelf(memory, _names(names, memory), now)
    shelf.error = names.error
    shelf.expire(shelf.keys_where(lambda found: not _all_well(found)))
    if not names.error:
        due = shelf.due(CLUSTER_LIFETIME)
        shelf.refresh_each(due, lambda name: client.read(Call.CLUSTER, name=name))
    return shelf.outcome(Call.CLUSTER)


def read_node_groups(
    client: Client, clusters: Answer, attention: Attention, memory: Record | None, now: datetime
) -> Outcome:
    memory = memory or {}
    urgent = _urgent(attention, memory.get("described", {}))
    lists = Shelf(memory.get("lists"), _names(clusters, memory.get("lists")), now)
    lists.expire(_outdated_lists(lists, attention))
    lists.expire_oldest(SHARE_EACH_POLL, FEWEST_LISTS)
    lists.refresh_each(lists.due(NODE_GROUP_LIFETIME), lambda name: _list(client, name))
    listed = lists.outcome(Call.NODE_GROUP_NAMES)

    shelf = Shelf(memory.get("described"), listed.records, now)
    shelf.expire([*urgent, *shelf.keys_where(lambda found: not _all_well(found))])
    shelf.expire_oldest(SHARE_EACH_POLL, FEWEST_NODE_GROUPS)
    shelf.refresh_each(shelf.due(NODE_GROUP_LIFETIME), lambda key: _describe(client, key))
    described = shelf.outcome(Call.NODE_GROUP)
    ages = [age for age in (listed.read_at, described.read_at) if age is not None]
    return replace(
        described,
        error=clusters.error or listed.error or described.error,
        read_at=min(ages, default=None),
        memory={"lists": listed.memory, "described": described.memory},
    )


def template_sources(node_groups: list[Record], attention: Attention) -> list[Record]:
    """The templates of node groups for which no Auto Scaling group shows EKS's own copy."""
    return [
        {"LaunchTemplateId": source.get("id"), "Version": source.get("version")}
        for record in node_groups
        if (source := record.get("launchTemplate"))
        and not attention.groups.keys() & _group_names(record)
    ]


def _names(listing: Answer, memory: Record | None) -> list[str]:
    return [*listing.records, *(memory or {})] if listing.error else listing.records


def _list(client: Client, cluster: str) -> Answer:
    answer = client.read(Call.NODE_GROUP_NAMES, clusterName=cluster)
    return replace(answer, records=[f"{cluster}/{name}" for name in answer.records])


def _describe(client: Client, key: str) -> Answer:
    cluster, _, name = key.partition("/")
    return client.read(Call.NODE_GROUP, clusterName=cluster, nodegroupName=name)


def _urgent(attention: Attention, described: Record) -> set[str]:
    names = attention.changed | attention.short
    return {
        key
        for key, entry in described.items()
        if any(names & _group_names(record) for record in entry[1])
    }


def _outdated_lists(lists: Shelf, attention: Attention) -> set[str]:
    """Clusters where a group that changed is tagged with a node group that we have not heard of."""
    outdated = set()
    for name in attention.changed & attention.groups.keys():
        tags = {tag["Key"]: tag.get("Value") for tag in attention.groups[name].get("Tags") or []}
        cluster = str(tags.get("eks:cluster-name"))
        if f"{cluster}/{tags.get('eks:nodegroup-name')}" not in lists.get(cluster):
            outdated.add(cluster)
    return outdated


def _group_names(record: Record) -> set[str]:
    groups = (record.get("resources") or {}).get("autoScalingGroups") or []
    return {group["name"] for group in groups if "name" in group}


def _all_well(found: list[Record]) -> bool:
    return all(
        record.get("status") == "ACTIVE" and not (record.get("health") or {}).get("issues")
        for record in found
    )
