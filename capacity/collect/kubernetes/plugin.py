"""Runs a kubeconfig's credential plugin.

lightkube's runner has no time limit, refuses the `v1` protocol and ignores certificates.
"""

from __future__ import annotations

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

EXEC_SECONDS = 20

_PEM_KEYS = {"clientCertificateData": "client-certificate-data", "clientKeyData": "client-key-data"}


def credentials_from(plugin: dict[str, Any], folder: Path) -> dict[str, str]:
    """What the plugin issues, as keys of a kubeconfig's user."""
    command = str(plugin["command"])
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential"}
    environment = {str(item["name"]): str(item["value"]) for item in plugin.get("env") or []}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(request | {"spec": {"interactive": False}})
    done = subprocess.run(
        [folder / command if "/" in command else command, *map(str, plugin.get("args") or [])],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=EXEC_SECONDS,
        check=False,
    )
    if done.returncode:
        raise ValueError(f"its credential plugin {command} exited with status {done.returncode}")
    issued = json.loads(done.stdout)["status"]
    return ({"token": issued["token"]} if issued.get("token") else {}) | {
        key: base64.b64encode(issued[name].encode()).decode()
        for name, key in _PEM_KEYS.items()
        if issued.get(name)
    }
