"""Whether a cluster lets a pool's node role in, through aws-auth or an access entry."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capacity.analysis.aws_cli import aws
from capacity.core.findings import Evidence, Fix
from capacity.core.kubernetes.access import NODES_GROUP, AwsAuth, ClusterAccess, RoleMapping
from capacity.core.kubernetes.state import same_cluster
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import few

# CloudFormation names a profile and its role alike, up to the kind and a random ending.
_KIND_OF_NAME = re.compile(
    r"-?(Node)?Instance(Profile|Role)-\w+$|[-_](instance[-_])?(profile|role)$", re.IGNORECASE
)
_EDIT = "kubectl edit configmap aws-auth --namespace kube-system"
_CARE = "A mistake in aws-auth locks every node out, so save a copy first."


@dataclass(frozen=True)
class RoleProblem:
    summary: str
    unseen: tuple[str, ...]  # what could still let the role in
    fix: Fix
    mapped: tuple[str, ...] = ()

    @property
    def certain(self) -> bool:
        return not self.unseen

    @property
    def evidence(self) -> list[Evidence]:
        found = [] if self.certain else [Evidence(f"A possible cause: {self.summary}.")]
        if self.mapped:
            found.append(Evidence(f"aws-auth lets these roles join as nodes: {few(self.mapped)}."))
        return found + [Evidence(f"Not seen: {what}.") for what in self.unseen]


def role_problem(snapshot: Snapshot, pool: Pool) -> RoleProblem | None:
    """None if the role may join, or if nothing shows that it may not."""
    state = snapshot.kubernetes
    access = state.access.get(pool.cluster or "", ClusterAccess())
    aws_auth = next((a for a in state.aws_auths if same_cluster(a.cluster, pool.cluster)), None)
    role, profile = state.node_roles.get(pool.name), state.node_profiles.get(pool.name)
    aws_auth = None if access.mode == "API" else aws_auth
    entries = None if access.mode == "CONFIG_MAP" else access.entries
    if not (role or profile) or (aws_auth is None and entries is None):
        return None
    mapped = tuple(m.arn for m in aws_auth.roles if NODES_GROUP in m.groups) if aws_auth else ()
    if any(_is_it(arn, role, profile) for arn in entries or ()) or any(
        _is_it(arn, role, profile) and not _flaw_of_arn(arn) for arn in mapped
    ):
        return None
    whose = f"the node role {role}" if role else f"the role of the instance profile {profile}"
    unseen = _unseen(access, aws_auth, role)
    if flaw := aws_auth and _flaw(aws_auth, role, profile):
        return RoleProblem(flaw, unseen, Fix(f"Correct `mapRoles`: {flaw}. {_CARE}", _EDIT), mapped)
    places = {"aws-auth": aws_auth, "the cluster's access entries": entries}
    lacking = " and ".join(name for name, read in places.items() if read is not None)
    fix = _let_in(snapshot, pool, access, role, whose)
    return RoleProblem(f"{whose} is missing from {lacking}", unseen, fix, mapped)


def _unseen(access: ClusterAccess, aws_auth: AwsAuth | None, role: str | None) -> tuple[str, ...]:
    missing = {
        "which role that instance profile holds, so nodegap compared only the profile's name "
        "with the roles in aws-auth": not role,
        "the access entries": access.mode != "CONFIG_MAP" and access.entries is None,
        "the ConfigMap aws-auth": access.mode != "API" and aws_auth is None,
    }
    return tuple(what for what, is_missing in missing.items() if is_missing)


def _is_it(arn: str, role: str | None, profile: str | None) -> bool:
    """A role's name is unique in its account, whatever its path."""
    name = arn.rpartition("/")[2].lower()
    if role:
        same_account = arn.split(":")[4:5] == role.split(":")[4:5]
        return same_account and name == role.rpartition("/")[2].lower()
    return _KIND_OF_NAME.sub("", name) == _KIND_OF_NAME.sub("", profile or "").lower()


def _flaw(aws_auth: AwsAuth, role: str | None, profile: str | None) -> str:
    if not aws_auth.readable:
        return "`mapRoles` in aws-auth cannot be read as a YAML list of roles"
    own = (
        m for m in aws_auth.roles if _is_it(m.arn, role, profile) or _is_it(m.arn, None, profile)
    )
    return next(filter(None, map(_flaw_of_entry, own)), "")


def _flaw_of_entry(mapping: RoleMapping) -> str:
    ungrouped = f"aws-auth maps {mapping.arn} without the group {NODES_GROUP}"
    return _flaw_of_arn(mapping.arn) or ("" if NODES_GROUP in mapping.groups else ungrouped)


def _flaw_of_arn(arn: str) -> str:
    """Both are named in the EKS guide's "Nodes fail to join cluster"."""
    if ":instance-profile/" in arn:
        return f"aws-auth names the instance profile {arn} where it needs the role"
    return (
        f"aws-auth names {arn} with its path, which must be left out" if arn.count("/") > 1 else ""
    )


def _let_in(
    snapshot: Snapshot, pool: Pool, access: ClusterAccess, role: str | None, whose: str
) -> Fix:
    if role and pool.cluster and (access.entries is not None or "API" in (access.mode or "")):
        windows = any((launch.platform or "").startswith("Windows") for launch in pool.launches)
        words = ("--cluster-name", pool.cluster, "--principal-arn", role)
        kind = ("--type", "EC2_WINDOWS" if windows else "EC2_LINUX")
        command = aws(snapshot, "eks", "create-access-entry", *words, *kind)
        return Fix(f"Give {whose} an access entry.", command)
    if access.mode == "API":
        return Fix(f"Give {whose} an access entry for nodes.")
    return Fix(
        f"If {whose} has no access entry, add it to `mapRoles` in aws-auth, with the username "
        "system:node:{{EC2PrivateDNSName}} and the groups system:bootstrappers and "
        f"{NODES_GROUP}. {_CARE}",
        _EDIT,
    )
