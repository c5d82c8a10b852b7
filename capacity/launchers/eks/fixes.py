"""Changes to a managed node group, in the tool that made the node group."""

from __future__ import annotations

import json
from dataclasses import replace

from capacity.core.changes import Topic
from capacity.core.pools import Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers.autoscaling import fixes as group_fixes
from capacity.launchers.commands import copy_node_group, edit_template, on_node_group
from capacity.launchers.snippets import FULL_FAILS, in_config
from capacity.launchers.wording import Edit, Wording


def word(edit: Edit) -> Wording:
    pool, change = edit.pool, edit.change
    if change.desired is not None:  # Terraform's EKS module and eksctl ignore an edited size
        return Wording(_command(edit), tool=Tool.AWS_CLI) if pool.live else Wording()
    wording = in_config(edit) or Wording(_command(edit), tool=Tool.AWS_CLI)
    note = FULL_FAILS if change.reservation_id else ""
    if pool.live and (change.subnets is not None or change.instance_types is not None):
        what = "types" if change.subnets is None else "subnets"
        note = f"A node group's {what} cannot be changed, so this takes a new node group."
    return replace(wording, note=note, replaces_nodes=pool.has_nodes and change.max_size is None)


def inspect(snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
    wording = group_fixes.inspect(snapshot, pool, topic)
    if topic is not Topic.LAUNCH_SETTINGS or not wording.snippet:
        return wording
    note = f"EKS runs a copy, so change {pool.source_template} and update the node group."
    return replace(
        wording, note=note if pool.source_template else "", replaces_nodes=pool.has_nodes
    )


def _command(edit: Edit) -> str:
    snapshot, pool, change = edit.snapshot, edit.pool, edit.change
    if change.desired is not None or change.max_size is not None:
        sizes = f"maxSize={change.max_size}"
        if (desired := change.desired) is not None:
            smallest, largest = min(desired, pool.min_size or 0), max(desired, pool.max_size or 0)
            sizes = f"minSize={smallest},maxSize={largest},desiredSize={desired}"
        return on_node_group(snapshot, pool, "update-nodegroup-config", "--scaling-config", sizes)
    if change.subnets is not None:
        return copy_node_group(snapshot, pool, f".subnets = {json.dumps(change.subnets)}")
    if change.instance_types is not None:
        types = json.dumps(change.instance_types)
        return copy_node_group(snapshot, pool, f".instanceTypes = {types}")
    return edit_template(edit)
