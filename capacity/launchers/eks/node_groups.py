"""Joins EKS managed node groups to their Auto Scaling groups."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.coverage import ResourceType
from capacity.core.pools import HealthIssue, NodeSettings, Pool, PoolKind, Taint
from capacity.core.resources import LINUX
from capacity.core.snapshot import Snapshot
from capacity.launchers.autoscaling.groups import places_of
from capacity.readers.aws.launch_specs import UNKNOWN_LAUNCH, LaunchSpecs
from capacity.readers.aws.records import Record, text_of
from capacity.times import optional_time

NODE_GROUP_LABEL = "eks.amazonaws.com/nodegroup"
_AMI_FAMILIES = {
    "AL2": "AL2",
    "AL2023": "AL2023",
    "BOTTLEROCKET": "Bottlerocket",
    "WINDOWS": "Windows",
}
_TAINT_EFFECTS = {"NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


def name_and_group(record: Record) -> tuple[str, str | None]:
    listed = (record.get("resources") or {}).get("autoScalingGroups") or []
    group_name = str(listed[0]["name"]) if listed else None
    return f"{record['clusterName']}/{record['nodegroupName']}", group_name


class NodeGroups:
    def __init__(self, snapshot: Snapshot, launches: LaunchSpecs) -> None:
        self._snapshot, self._launches = snapshot, launches
        self._by_group = {pool.group_name: pool for pool in snapshot.pools}
        self._by_name = {pool.name: pool for pool in snapshot.pools}

    def join(self, record: Record) -> None:
        name, group_name = name_and_group(record)
        pool = self._by_group.get(group_name) or self._by_name.get(name)
        if pool is None:
            pool = self._without_group(name, group_name, record)
            self._snapshot.pools.append(pool)
        pool.name, pool.kind, pool.cluster = name, PoolKind.EKS_NODE_GROUP, record["clusterName"]
        pool.status = pool.status or record.get("status")
        pool.modified_at = optional_time(record.get("modifiedAt"))
        pool.tags |= {str(key): str(value) for key, value in (record.get("tags") or {}).items()}
        source = record.get("launchTemplate") or {}
        pool.source_template, pool.source_version = source.get("id"), text_of(source, "version")
        pool.source_name = text_of(source, "name")
        pool.kubernetes_version = text_of(record, "version")
        pool.release_version = text_of(record, "releaseVersion")
        pool.custom_image = record.get("amiType") == "CUSTOM"
        pool.type_in_template = bool(source) and not record.get("instanceTypes")
        pool.node = _node_settings(record)
        issues = (record.get("health") or {}).get("issues") or []
        pool.health_issues = sorted(map(_issue, issues), key=lambda i: (i.code, i.message))
        _fill_in_image(pool, str(record.get("amiType") or ""))

    def _without_group(self, name: str, group_name: str | None, record: Record) -> Pool:
        """EKS gives no node count, so without the group that count is known only for no group."""
        snapshot, sizes = self._snapshot, record.get("scalingConfig") or {}
        source = record.get("launchTemplate") or {}
        base = UNKNOWN_LAUNCH
        if source:
            base = self._launches.of_template(
                {"LaunchTemplateId": source.get("id"), "Version": source.get("version")}
            )
        spot = record.get("capacityType") == "SPOT"
        codes = {issue.get("code") for issue in (record.get("health") or {}).get("issues") or []}
        no_group = group_name is None or "AutoScalingGroupNotFound" in codes
        return Pool(
            name=name,
            kind=PoolKind.EKS_NODE_GROUP,
            requested=int(sizes["desiredSize"]) if "desiredSize" in sizes else None,
            obtained=0 if no_group and snapshot.has(ResourceType.GROUPS) else None,
            min_size=sizes.get("minSize"),
            max_size=sizes.get("maxSize"),
            launches=[
                self._launches.with_image(replace(base, instance_type=listed), [])
                for listed in record.get("instanceTypes") or [base.instance_type]
            ],
            places=places_of(record.get("subnets") or [], snapshot),
            on_demand_strategy="prioritized",
            on_demand_percent=0 if spot else 100,
            group_name=group_name,
            created_at=optional_time(record.get("createdAt")),
        )


def _issue(record: Record) -> HealthIssue:
    ids = tuple(sorted(record.get("resourceIds") or ()))
    return HealthIssue(str(record.get("code", "Unknown")), str(record.get("message", "")), ids)


def _node_settings(record: Record) -> NodeSettings:
    labels = {str(key): str(value) for key, value in (record.get("labels") or {}).items()}
    labels[NODE_GROUP_LABEL] = str(record["nodegroupName"])
    labels["eks.amazonaws.com/capacityType"] = record.get("capacityType") or "ON_DEMAND"
    custom_image = record.get("amiType") == "CUSTOM"
    return NodeSettings(
        labels=labels,
        taints=tuple(
            Taint(t["key"], t.get("value") or "", _TAINT_EFFECTS.get(t["effect"], "NoSchedule"))
            for t in record.get("taints") or []
        ),
        ami_family=_AMI_FAMILIES.get(str(record.get("amiType")).split("_")[0]),
        labels_complete=not custom_image,
        kubelet_known=not custom_image,
    )


def _fill_in_image(pool: Pool, ami_type: str) -> None:
    """The kind of EKS image gives the platform where the image itself was not read."""
    if ami_type.split("_")[0] in _AMI_FAMILIES:
        platform = "Windows" if ami_type.startswith("WINDOWS") else LINUX
        pool.launches = [replace(x, platform=x.platform or platform) for x in pool.launches]
