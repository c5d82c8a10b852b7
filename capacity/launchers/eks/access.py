"""The IAM role of each pool's nodes, and what EKS says of who may join its cluster."""

from __future__ import annotations

from capacity import aws_calls
from capacity.core.coverage import ResourceType
from capacity.core.kubernetes.access import ClusterAccess
from capacity.core.pools import Pool
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.records import Record


def read_access(account: AwsAccount) -> None:
    records, state = account.records, account.snapshot.kubernetes
    state.access = dict(records.convert(ResourceType.CLUSTERS, _cluster))
    _add_entries(account)
    of_profiles = dict(records.convert(aws_calls.INSTANCE_PROFILES, _profile_role))
    roles = dict(records.convert(ResourceType.NODE_GROUPS, _node_role))
    for pool in account.snapshot.pools:
        if pool.node and (profile := _profile(pool)):
            state.node_profiles[pool.name] = profile
        if role := roles.get(pool.name) or of_profiles.get(state.node_profiles.get(pool.name, "")):
            state.node_roles[pool.name] = role


def _add_entries(account: AwsAccount) -> None:
    """The CLI's output does not name its cluster, so it counts only beside a single one."""
    snapshot, access = account.snapshot, account.snapshot.kubernetes.access
    if snapshot.reading(aws_calls.ACCESS_ENTRIES.kind).ok:
        clusters = {
            *access,
            *(pool.cluster for pool in snapshot.pools if pool.node and pool.cluster),
        }
        only = clusters.pop() if len(clusters) == 1 else None
        for named, entries in account.records.convert(aws_calls.ACCESS_ENTRIES, _entries):
            if cluster := named or only:
                access.setdefault(cluster, ClusterAccess()).entries = entries


def _entries(record: Record) -> tuple[str | None, frozenset[str]]:
    return record.get("clusterName"), frozenset(map(str, record["accessEntries"]))


def _profile_role(record: Record) -> tuple[str, str]:
    role = next((str(role["Arn"]) for role in record.get("Roles") or ()), "")
    return str(record["InstanceProfileName"]), role


def _cluster(record: Record) -> tuple[str, ClusterAccess]:
    mode = (record.get("accessConfig") or {}).get("authenticationMode")
    return str(record["name"]), ClusterAccess(mode)


def _node_role(record: Record) -> tuple[str, str]:
    return f"{record['clusterName']}/{record['nodegroupName']}", str(record.get("nodeRole") or "")


def _profile(pool: Pool) -> str:
    settings = next((launch.template.settings for launch in pool.launches if launch.template), {})
    named = settings.get("IamInstanceProfile.Arn") or settings.get("IamInstanceProfile.Name") or ""
    return named.rpartition("/")[2]
