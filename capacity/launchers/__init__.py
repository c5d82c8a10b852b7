"""The things that launch instances. Each finds its pools, their demand and their attempts."""

from __future__ import annotations

from capacity.aws_calls import CLUSTER
from capacity.core.coverage import BEYOND_AWS, ResourceType
from capacity.core.findings import NotChecked
from capacity.core.pools import CountStep, Pool, PoolKind
from capacity.core.snapshot import Snapshot
from capacity.launchers import (
    autoscaling,
    batch,
    direct,
    eks,
    fleets,
    hyperpod,
    karpenter,
    parallelcluster,
    pcs,
    ray,
    skypilot,
)
from capacity.launchers.autoscaling.activities import follow_edited_activities
from capacity.launchers.base import Launcher
from capacity.launchers.cloudtrail import assign_calls
from capacity.launchers.ended_instances import assign_ended
from capacity.launchers.ownership import Owners, assign_instances
from capacity.launchers.provenance import tools_of
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.resources import infer_resource_groups
from capacity.storable import LARGEST_COUNT, shortened

INTENDED_TAG = "nodegap:intended"

# From the general to the specific: where two claim an instance, the later one has it.
LAUNCHERS: tuple[Launcher, ...] = (
    direct.Direct(),
    ray.Ray(),
    skypilot.SkyPilot(),
    parallelcluster.ParallelCluster(),
    karpenter.Karpenter(),
    autoscaling.AutoScaling(),
    eks.ManagedNodeGroups(),
    fleets.Ec2Fleets(),
    fleets.SpotFleets(),
    batch.Batch(),
    pcs.Pcs(),
    hyperpod.HyperPod(),
)
BY_KIND = {launcher.kind: launcher for launcher in LAUNCHERS}


def find_pools(account: AwsAccount) -> None:
    """Add every pool that AWS's answers show."""
    snapshot = account.snapshot
    for launcher in LAUNCHERS:
        launcher.find_pools(account)
    owners = Owners(LAUNCHERS, snapshot)
    assign_instances(owners, snapshot)
    assign_calls(owners, account)
    for launcher in LAUNCHERS:
        launcher.add_empty_pools(account)
    assign_ended(Owners(LAUNCHERS, snapshot), snapshot)
    infer_resource_groups(snapshot)
    snapshot.pools.sort(key=lambda pool: pool.name)
    cluster_tags = dict(
        account.records.convert(CLUSTER, lambda record: (record["name"], record.get("tags") or {}))
    )
    for pool in snapshot.pools:
        own = BY_KIND[pool.kind].tool
        tools = (own,) if own else tools_of(pool, cluster_tags.get(pool.cluster, {}))
        pool.tool, pool.other_tools = tools[0], tools[1:]
        _read_intended(snapshot, pool)


def _read_intended(snapshot: Snapshot, pool: Pool) -> None:
    text = pool.tags.get(INTENDED_TAG, "").strip()
    if text.isdecimal() and len(text) < len(str(LARGEST_COUNT)):
        pool.intended = int(text)
    elif text:
        reason = f"the tag {INTENDED_TAG} is not a whole number of up to nine digits"
        snapshot.unresolved.append(NotChecked("below-intended", reason, shortened(pool.name)))


def finish(snapshot: Snapshot) -> None:
    """The last step of reading, when the time is settled and clusters and configs are in."""
    for launcher in LAUNCHERS:
        launcher.finish(snapshot)
    for pool in snapshot.pools:
        pool.name = shortened(pool.name)
        pool.traits = BY_KIND[pool.kind].traits


def follow_edits(snapshot: Snapshot) -> None:
    """A script may change a pool's activities, or add a pool, before it diagnoses the snapshot."""
    for pool in snapshot.pools:
        follow_edited_activities(pool)
        if pool.kind in BY_KIND:
            pool.traits = BY_KIND[pool.kind].traits


def may_be_unlisted(snapshot: Snapshot, kind: str) -> bool:
    """Whether a pool of this kind may be absent only because its listing was not read."""
    launcher = BY_KIND.get(PoolKind(kind))
    return any(_is_unread(snapshot, data) for data in (launcher.listed_by if launcher else ()))


def _is_unread(snapshot: Snapshot, data: ResourceType) -> bool:
    reading = snapshot.reading(data)
    # A role that never could read a service knows its pools by their instances alone.
    return reading.lost if data.optional and data not in BEYOND_AWS else reading.failed


def history(snapshot: Snapshot, pool: Pool) -> list[CountStep]:
    return BY_KIND[pool.kind].history(snapshot, pool)


def add_if_scaled_to_zero(snapshot: Snapshot, pool: Pool) -> None:
    """For an empty pool that only earlier polls know: AWS lists no pool that has no group."""
    launcher = BY_KIND.get(pool.kind)
    if (
        launcher
        and snapshot.has(ResourceType.INSTANCES)
        and launcher.outlives_instances(snapshot, pool)
    ):
        pool.tool, pool.traits, pool.obtained = launcher.tool or pool.tool, launcher.traits, 0
        pool.attempts_from, pool.requested_is_lower_bound = ResourceType.LAUNCH_EVENTS, True
        pool.requested = 0 if snapshot.has(pool.attempts_from) else None
        snapshot.pools.append(pool)
