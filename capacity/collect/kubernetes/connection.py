"""Ways into a cluster: an EKS token signed with the source's credentials, or a kubeconfig."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from lightkube import KubeConfig

from capacity.collect.kubernetes.plugin import credentials_from

# How `aws eks update-kubeconfig` and eksctl name a cluster.
_EKS_NAMES = (
    re.compile(r"arn:[\w-]+:eks:(?P<region>[\w-]+):\d+:cluster/(?P<name>.+)"),
    re.compile(r"(?P<name>[\w-]+)\.(?P<region>[\w-]+)\.eksctl\.io"),
)


@dataclass(frozen=True)
class Connection:
    """A cluster and a user, each in the words of a kubeconfig."""

    name: str
    cluster: dict[str, Any]
    user: dict[str, Any] = field(repr=False)
    path: Path | None = None  # of the kubeconfig, to which its file names are relative
    region: str | None = None

    def kube_config(self) -> KubeConfig:
        """Runs the user's credential plugin, if there is one."""
        folder, user = self.path.parent if self.path else Path(), dict(self.user)
        if plugin := user.pop("exec", None):
            user |= credentials_from(plugin, folder)
        if token_file := user.pop("tokenFile", None):
            user.setdefault("token", (folder / token_file).read_text())
        user["token"] = str(user.get("token") or "").strip() or None
        config = {
            "current-context": "",
            "contexts": [{"name": "", "context": {"cluster": "cluster", "user": "user"}}],
            "clusters": [{"name": "cluster", "cluster": self.cluster}],
            "users": [{"name": "user", "user": user}],
        }
        return KubeConfig.from_dict(config, self.path)


def eks_token(sts: Any, cluster_id: str) -> str:
    """A presigned GetCallerIdentity. Signing is local, so it proves nothing about access."""

    def name_cluster(request: Any, **_: Any) -> None:
        request.headers["x-k8s-aws-id"] = cluster_id

    event = "before-sign.sts.GetCallerIdentity"
    sts.meta.events.register(event, name_cluster)
    try:
        url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    finally:
        sts.meta.events.unregister(event, name_cluster)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


def to_eks(record: dict[str, Any], token: str) -> Connection:
    authority = (record.get("certificateAuthority") or {}).get("data")
    cluster = {"server": record["endpoint"], "certificate-authority-data": authority}
    return Connection(record["name"], cluster, {"token": token})


def current_context(kubeconfig: str) -> Connection:
    """lightkube's own loader drops `proxy-url` and `tls-server-name`."""
    path = Path(kubeconfig).expanduser()
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError:  # its message would quote the file, which holds secrets
        raise ValueError("it is not valid YAML") from None
    if not isinstance(config, dict) or not config.get("current-context"):
        raise ValueError("it has no current-context")
    context = _entry(config, "context", config["current-context"])
    name = str(context["cluster"])
    cluster = _entry(config, "cluster", context["cluster"])
    if not cluster.get("server"):  # lightkube would turn to localhost:8080
        raise ValueError(f"its cluster {name} has no server")
    user = _entry(config, "user", context["user"]) if context.get("user") else {}
    eks = next(filter(None, (pattern.fullmatch(name) for pattern in _EKS_NAMES)), None)
    return Connection(eks["name"] if eks else name, cluster, user, path, eks and eks["region"])


def _entry(config: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    for item in config.get(f"{kind}s") or []:
        if item["name"] == name:
            return dict(item[kind] or {})
    raise ValueError(f"it has no {kind} named {name}")
