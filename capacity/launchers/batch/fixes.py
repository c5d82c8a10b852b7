"""Changes go to the compute environment. An edit to what Batch made can leave that INVALID."""

from __future__ import annotations

from capacity.analysis.aws_cli import aws
from capacity.aws_calls.batch import ENVIRONMENTS
from capacity.core.changes import Topic
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers.wording import Edit, Wording

HANDS_OFF = (
    "Change only Batch's own settings. Do not edit the Auto Scaling group, launch template, Spot "
    "Fleet or ECS cluster that Batch created: that can make the environment INVALID."
)


def word(edit: Edit) -> Wording:
    """Only the maximum can be changed under every service role and allocation strategy."""
    pool, change = edit.pool, edit.change
    if pool.launcher_ids and change.max_size is not None and edit.only("max_size"):
        which = ("--compute-environment", pool.launcher_ids[0])
        size = ("--compute-resources", f"maxvCpus={change.max_size}")
        command = aws(edit.snapshot, "batch", "update-compute-environment", *which, *size)
        return Wording(command, tool=Tool.AWS_CLI)
    resizes = edit.only("desired", "max_size")
    return Wording(note=HANDS_OFF, replaces_nodes=pool.has_nodes and not resizes)


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    if topic is Topic.LAUNCH_HISTORY and pool.group_name and not pool.waiting:
        words = ("--auto-scaling-group-name", pool.group_name, "--max-items", 10)
        command = aws(snapshot, "autoscaling", "describe-scaling-activities", *words)
    else:
        which = {"computeEnvironments": pool.launcher_ids[0]} if pool.launcher_ids else {}
        command = aws(snapshot, *ENVIRONMENTS.command(**which))
    note = HANDS_OFF if topic is Topic.LAUNCH_SETTINGS else ""
    return Wording(command, tool=Tool.AWS_CLI, note=note)
