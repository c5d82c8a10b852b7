"""AWS PCS. A pool is a compute node group, whose demand above its minimum only Slurm knows."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.aws_cli import aws
from capacity.aws_calls import pcs as calls
from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.launcher_reports import LauncherReport
from capacity.core.pools import LaunchSpec, Pool, PoolKind, Tool
from capacity.core.resources import Instance
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.autoscaling.groups import places_of
from capacity.launchers.base import Origin
from capacity.launchers.managed import instances_by_tag, reported_failures
from capacity.launchers.per_request import PerRequestLauncher
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.records import Record, text_of
from capacity.times import optional_time

CLUSTER_TAG, GROUP_TAG = "aws:pcs:cluster-id", "aws:pcs:compute-node-group-id"
MANAGED_TAG = "AWSPCSManaged"
_STOPPED = ("SUSPENDING", "SUSPENDED", "DELETING")
_CHANGING = ("CREATING", "UPDATING", "RESUMING")
_CHANGE_MINUTES = 30
_MARKETS = {
    "SPOT": "spot",
    "CAPACITY_BLOCK": "capacity-block",
    "INTERRUPTIBLE_CAPACITY_RESERVATION": "interruptible-capacity-reservation",
}


class Pcs(PerRequestLauncher):
    kind = PoolKind("aws-pcs")
    listed_by = (ResourceType.PCS_NODE_GROUPS,)
    traits = Traits(needs=listed_by, lists_types=False)

    def find_pools(self, account: AwsAccount) -> None:
        snapshot, records = account.snapshot, account.records
        clusters = dict(records.convert(calls.CLUSTERS, lambda r: (r["id"], r)))
        instances = instances_by_tag(snapshot, GROUP_TAG)
        pools = records.convert(
            calls.NODE_GROUP,
            lambda r: _pool(account, r, clusters.get(r["clusterId"], {}), instances[r["id"]]),
        )
        snapshot.pools += (pool for pool in pools if pool.status != "DELETED")

    def listed_owner(self, snapshot: Snapshot, origin: Origin) -> Pool | None:
        """A failed launch may show no more than its template, or that PCS made it."""
        if not origin.templates and not {GROUP_TAG, MANAGED_TAG} & origin.tags.keys():
            return None
        listed = [pool for pool in self.pools(snapshot) if pool.launcher_ids]
        if group := origin.tags.get(GROUP_TAG):
            return next((pool for pool in listed if pool.launcher_ids[1] == group), None)
        found = [pool for pool in listed if pool.source_template in origin.templates]
        if not found and MANAGED_TAG in origin.tags:
            found = [pool for pool in listed if origin.instance_type in pool.instance_types]
        return found[0] if len(found) == 1 else None

    def owner(self, origin: Origin) -> Pool | None:
        if not (group := origin.tags.get(GROUP_TAG)):
            return None
        return Pool(f"pcs/{origin.tags.get(CLUSTER_TAG, 'unknown')}/{group}", self.kind)

    def settle(self, snapshot: Snapshot, pool: Pool) -> None:
        super().settle(snapshot, pool)
        pool.attempts += reported_failures(pool)

    def outlives_instances(self, snapshot: Snapshot, pool: Pool) -> bool:
        return False  # PCS lists an empty group

    def word(self, edit: Edit) -> Wording:
        pool, change = edit.pool, edit.change
        if pool.launcher_ids and change.subnets and edit.only("subnets"):
            words = ("update-compute-node-group", *_which(pool), "--subnet-ids", *change.subnets)
            command = aws(edit.snapshot, "pcs", *words)
            return Wording(command, tool=Tool.AWS_CLI, replaces_nodes=pool.has_nodes)
        note = (
            "Make the change with `aws pcs update-compute-node-group`, and in your own launch "
            "template, never in the copy that PCS manages."
        )
        return Wording(note=note, replaces_nodes=pool.has_nodes)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        if not pool.launcher_ids:
            return Wording()
        command = aws(snapshot, "pcs", "get-compute-node-group", *_which(pool))
        return Wording(command, tool=Tool.AWS_CLI)


def _which(pool: Pool) -> tuple[str, ...]:
    cluster, group = pool.launcher_ids
    return "--cluster-identifier", cluster, "--compute-node-group-identifier", group


def _pool(account: AwsAccount, record: Record, cluster: Record, instances: list[Instance]) -> Pool:
    snapshot, sizes = account.snapshot, record.get("scalingConfiguration") or {}
    status, running = str(record.get("status")), [i for i in instances if i.state == "running"]
    stopped = status in _STOPPED or cluster.get("status") in _STOPPED
    pool = Pool(
        name=f"pcs/{cluster.get('name') or record['clusterId']}/{record['name']}",
        kind=Pcs.kind,
        obtained=len(running) if snapshot.has(ResourceType.INSTANCES) else None,
        min_size=0 if stopped else int(sizes.get("minInstanceCount") or 0),
        max_size=int(sizes["maxInstanceCount"]) if "maxInstanceCount" in sizes else None,
        launches=_launches(account, record, instances),
        places=places_of([str(subnet) for subnet in record.get("subnetIds") or ()], snapshot),
        on_demand_percent=0 if record.get("purchaseOption") == "SPOT" else 100,
        status=status,
        created_at=optional_time(record.get("createdAt")),
        modified_at=optional_time(record.get("modifiedAt")),
        instances=instances,
        source_template=(record.get("customLaunchTemplate") or {}).get("id"),
        launcher_ids=(str(record["clusterId"]), str(record["id"])),
        provisioning_minutes=_CHANGE_MINUTES if status in _CHANGING else 0,
    )
    if status in ("CREATE_FAILED", "UPDATE_FAILED"):
        # PCS's codes are not EC2's, and must not be read as launch errors.
        errors = (str(e.get("message") or e.get("code")) for e in record.get("errorInfo") or ())
        subject = f"compute node group {record['name']}"
        pool.reports = [LauncherReport("PCS", subject, status, " ".join(errors))]
    return pool


def _launches(account: AwsAccount, record: Record, instances: list[Instance]) -> list[LaunchSpec]:
    specs, template = account.launch_specs, record.get("customLaunchTemplate") or {}
    base = specs.of_template(
        {"LaunchTemplateId": template.get("id"), "Version": template.get("version")}
    )
    if not base.settings_known and instances:
        base = LaunchSpec.of_instance(instances[0])
    base = replace(
        base,
        image_id=text_of(record, "amiId") or base.image_id,
        market=_MARKETS.get(str(record.get("purchaseOption")), "on-demand"),
    )
    types = [text_of(config, "instanceType") for config in record.get("instanceConfigs") or ()]
    return [
        specs.with_image(replace(base, instance_type=name), instances)
        for name in types or [base.instance_type]
    ]
