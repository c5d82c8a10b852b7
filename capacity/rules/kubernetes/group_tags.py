"""The command that tags an Auto Scaling group for cluster-autoscaler."""

from __future__ import annotations

import json
from collections.abc import Mapping

from capacity.analysis.aws_cli import aws
from capacity.core.findings import Fix
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot


def add_tags(snapshot: Snapshot, pool: Pool, advice: str, tags: Mapping[str, str]) -> Fix:
    """As JSON, since the shorthand syntax would split a value at its commas."""
    group = {"ResourceId": pool.group_name, "ResourceType": "auto-scaling-group"}
    listed = [group | {"Key": k, "Value": v, "PropagateAtLaunch": False} for k, v in tags.items()]
    command = aws(snapshot, "autoscaling", "create-or-update-tags", "--tags", json.dumps(listed))
    return Fix(
        f"{advice} Add the same tags to the config that defines the group.", command if tags else ""
    )
