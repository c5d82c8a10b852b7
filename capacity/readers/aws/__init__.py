"""Reads what the AWS CLI prints. A poll yields the same documents, so this reader takes both."""

from __future__ import annotations

from collections import defaultdict

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.groups import group_pool, scheduled_action
from capacity.readers.aws.launches import Launches
from capacity.readers.aws.node_groups import NodeGroups
from capacity.readers.aws.provenance import tool_of
from capacity.readers.aws.records import Records, is_identity, listings_in
from capacity.readers.aws.resources import infer_resource_groups, read_resources
from capacity.readers.aws.tagged import GROUP_TAG, read_tagged_pools

INTENDED_TAG = "nodegap:intended"


def recognises(document: Document) -> bool:
    return is_identity(document) or bool(listings_in(document))


def read(documents: list[Document], snapshot: Snapshot) -> None:
    records = Records(documents)
    snapshot.coverage = records.coverage | snapshot.coverage
    if accounts := [str(d.data["Account"]) for d in documents if is_identity(d)]:
        snapshot.account = snapshot.account or min(accounts)
        snapshot.coverage.setdefault(ResourceType.IDENTITY, FetchStatus(Status.OK))
    read_resources(records, snapshot)
    for document in documents:
        for name in document.data.get("InstanceTypesAsked") or ():
            snapshot.offerings.setdefault(str(name), set())

    launches = Launches(records, snapshot)
    tagged = defaultdict(list)
    for instance in snapshot.instances.values():
        tagged[instance.tags.get(GROUP_TAG, "")].append(instance.id)
    snapshot.pools += records.convert(
        ResourceType.GROUPS, lambda record: group_pool(record, snapshot, launches, tagged)
    )
    records.convert(ResourceType.NODE_GROUPS, NodeGroups(snapshot, launches).join)
    read_tagged_pools(snapshot)
    infer_resource_groups(snapshot)
    by_group = {pool.group_name: pool for pool in snapshot.pools}
    for group, action in records.convert(ResourceType.SCHEDULED_ACTIONS, scheduled_action):
        if group in by_group:
            by_group[group].scheduled.append(action)

    snapshot.pools.sort(key=lambda pool: pool.name)
    for pool in snapshot.pools:
        pool.tool = tool_of(pool)
        if (intended := pool.tags.get(INTENDED_TAG, "").strip()).isdecimal():
            pool.intended = int(intended)
