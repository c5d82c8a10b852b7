"""AWS CLI commands that are safe to paste."""

from __future__ import annotations

from shlex import join

from capacity.core.snapshot import Snapshot


def aws(snapshot: Snapshot, *words: object) -> str:
    """Every word is shell-quoted."""
    region = ["--region", snapshot.region] if snapshot.region else []
    return join(["aws", *map(str, words), *region])
