"""Finds the servers and browsers that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def require(program, install):
    """The program's path. Without it a test skips and says what to install; in CI it fails."""
    folders = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        ROOT / ".tools/bin",
        os.environ.get("PATH", ""),
    ]
    if found := shutil.which(program, path=os.pathsep.join(map(str, folders))):
        return found
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{program} is missing: {install}")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
