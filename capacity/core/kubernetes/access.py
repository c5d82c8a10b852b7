"""Which IAM roles a cluster lets in: by the ConfigMap aws-auth, or by EKS's access entries."""

from __future__ import annotations

from dataclasses import dataclass

AWS_AUTH = "aws-auth"  # in kube-system
NODES_GROUP = "system:nodes"


@dataclass(frozen=True)
class RoleMapping:
    """One entry of `mapRoles` in aws-auth."""

    arn: str
    groups: tuple[str, ...] = ()


@dataclass
class AwsAuth:
    cluster: str | None
    roles: tuple[RoleMapping, ...] = ()
    readable: bool = True  # False: `mapRoles` is not a YAML list of roles


@dataclass
class ClusterAccess:
    """What EKS says of who may join a cluster."""

    mode: str | None = None  # "CONFIG_MAP", "API" or "API_AND_CONFIG_MAP"
    entries: frozenset[str] | None = None  # the principals of its access entries; None: not read


def role_mappings(parsed: object) -> tuple[RoleMapping, ...]:
    """Raises ValueError for any other shape. The authenticator ignores the case of keys."""
    listed = parsed or []
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise ValueError("mapRoles is not a list of mappings")
    entries = [{str(key).lower(): value for key, value in entry.items()} for entry in listed]
    if not all(isinstance(entry.get("groups") or [], list) for entry in entries):
        raise ValueError("groups is not a list")
    return tuple(
        RoleMapping(str(entry.get("rolearn") or ""), tuple(map(str, entry.get("groups") or ())))
        for entry in entries
    )
