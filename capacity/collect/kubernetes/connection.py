"""Ways into a cluster: an EKS token signed with the source's credentials, or a kubeconfig."""

from __future__ import annotations

import base64
import json
import os
import re
import ssl
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

EXEC_SECONDS = 20

# How `aws eks update-kubeconfig` and eksctl name a cluster.
_EKS_NAMES = (
    re.compile(r"arn:[\w-]+:eks:(?P<region>[\w-]+):\d+:cluster/(?P<name>.+)"),
    re.compile(r"(?P<name>[\w-]+)\.(?P<region>[\w-]+)\.eksctl\.io"),
)


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    token: str | None = field(default=None, repr=False)
    server_name: str | None = None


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
    authority = base64.b64decode(record["certificateAuthority"]["data"]).decode()
    return Connection(str(record["endpoint"]), _trusting(authority), token)


class Kubeconfig:
    """The current context of a kubeconfig file."""

    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser()
        try:
            config = yaml.safe_load(self._path.read_bytes())
        except yaml.YAMLError:  # its message would quote the file, which holds secrets
            raise ValueError("it is not valid YAML") from None
        if not isinstance(config, dict) or not config.get("current-context"):
            raise ValueError("it has no current-context")
        context = _entry(config, "context", config["current-context"])
        self._cluster = _entry(config, "cluster", context["cluster"])
        self._user = _entry(config, "user", context["user"]) if context.get("user") else {}
        eks = next(filter(None, (p.fullmatch(str(context["cluster"])) for p in _EKS_NAMES)), None)
        self.name: str = eks["name"] if eks else str(context["cluster"])
        self.region: str | None = eks["region"] if eks else None

    def connect(self) -> Connection:
        tls = _trusting(self._pem(self._cluster, "certificate-authority"))
        if self._cluster.get("insecure-skip-tls-verify") is True:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        issued = self._run_plugin() if self._user.get("exec") else {}
        certificate = issued.get("clientCertificateData") or self._pem(
            self._user, "client-certificate"
        )
        if certificate:
            key = issued.get("clientKeyData") or self._pem(self._user, "client-key")
            with tempfile.TemporaryDirectory() as folder:  # ssl loads a key from a file only
                chain = Path(folder, "client.pem")
                chain.write_text(f"{certificate}\n{key or ''}")
                tls.load_cert_chain(chain, password="")
        token = (
            issued.get("token") or self._user.get("token") or self._file(self._user, "tokenFile")
        )
        return Connection(
            server=str(self._cluster["server"]),
            tls=tls,
            token=str(token).strip() if token else None,
            server_name=self._cluster.get("tls-server-name"),
        )

    def _pem(self, entry: dict[str, Any], key: str) -> str | None:
        inline = entry.get(f"{key}-data")
        return base64.b64decode(inline).decode() if inline else self._file(entry, key)

    def _file(self, entry: dict[str, Any], key: str) -> str | None:
        return (self._path.parent / entry[key]).read_text() if entry.get(key) else None

    def _run_plugin(self) -> dict[str, Any]:
        plugin = self._user["exec"]
        command = str(plugin["command"])
        request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential"}
        environment = {str(item["name"]): str(item["value"]) for item in plugin.get("env") or []}
        environment["KUBERNETES_EXEC_INFO"] = json.dumps(request | {"spec": {"interactive": False}})
        done = subprocess.run(
            [
                self._path.parent / command if "/" in command else command,
                *map(str, plugin.get("args") or []),
            ],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=EXEC_SECONDS,
            check=False,
        )
        if done.returncode:
            raise ValueError(
                f"its credential plugin {command} exited with status {done.returncode}"
            )
        return dict(json.loads(done.stdout)["status"])


def _entry(config: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    for item in config.get(f"{kind}s") or []:
        if item["name"] == name:
            return dict(item[kind] or {})
    raise ValueError(f"it has no {kind} named {name}")


def _trusting(authority: str | None) -> ssl.SSLContext:
    tls = ssl.create_default_context(cadata=authority)
    # Python 3.13 turns this on, and the authorities of older EKS clusters do not pass it.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls
