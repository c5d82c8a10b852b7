"""Remote modules that we do not know. The type lists that they are given can still be judged."""

from __future__ import annotations

import re
from collections.abc import Iterator

from capacity.core.findings import NotChecked
from capacity.core.pools import LaunchSpec, NodeSettings, Pool, PoolKind, Tool
from capacity.readers.declared.groups import add_unresolved
from capacity.readers.declared.launches import Stack, type_name
from capacity.readers.declared.values import Setting, Unknown
from capacity.readers.terraform.modules import Instance, source_of

_NODE_WORDS = ("eks", "node", "autoscaling", "asg")
_TYPES = re.compile(r"(?!.*(?:exclu|allow|deny|denied))\w*instance_types")
_GROUPS = re.compile(r"node_?(group|pool)")
# These buy by price or by fit, or make no EKS managed node group, so order may mean nothing.
_UNORDERED = re.compile(r"self.managed|unmanaged|karpenter|spot|worker_group|batch|ocean|castai")
_DEEPEST = 2  # an input, a map of groups, one group


def add_other_module(stack: Stack, call: Instance) -> None:
    source, location, inputs = source_of(call.body), call.body.location, call.body.attributes
    cluster = Setting(call.argument("cluster_name")).text if not call.doubt else None
    reason = f"the module {source} was not read: check `terraform show -json` of a plan"
    groups = [] if call.doubt else list(_groups_of(call))
    for path, group, types in groups:
        _add_pool(stack, call, cluster, path, group, types)
    if groups:
        if any(word in source for word in _NODE_WORDS):
            stack.snapshot.kubernetes.other_supply.setdefault(cluster, reason)
        stack.snapshot.unresolved.append(NotChecked("input", reason, call.address, (), location))
    elif any("node_group" in name or "instance_type" in name for name in inputs):
        why = call.doubt or Unknown(f"the module {source}, which was not read")
        add_unresolved(stack, call.address, Setting(why, location))
    elif source.startswith(".") or any(word in source for word in _NODE_WORDS):
        stack.snapshot.unresolved.append(NotChecked("input", reason, call.address, (), location))


def _groups_of(call: Instance) -> Iterator[tuple[tuple[str, ...], Setting, Setting]]:
    inputs = call.resource.settings
    if "false" not in (inputs.get("create").text, inputs.get("enabled").text):
        yield from _groups_in(inputs, ())


def _groups_in(
    holder: Setting, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Setting, Setting]]:
    """Each object that lists instance types, with its path and that list."""
    entries = holder.entries()
    if isinstance(holder.value, list):
        entries = {str(number): item for number, item in enumerate(holder.items())}
    in_groups = len(path) == _DEEPEST and _GROUPS.search(path[0])
    for key, value in entries.items():
        if _TYPES.fullmatch(key) or (in_groups and key == "instance_type"):
            if any(map(type_name, value.items())):
                yield (path if key.startswith("instance_type") else (*path, key)), holder, value
        elif len(path) < _DEEPEST and not key.endswith("defaults"):
            yield from _groups_in(value, (*path, key))


def _add_pool(
    stack: Stack,
    call: Instance,
    cluster: str | None,
    path: tuple[str, ...],
    group: Setting,
    types: Setting,
) -> None:
    source = source_of(call.body)
    where = " ".join([source, *path[:1]])
    is_eks = "eks" in source or bool(_GROUPS.search(where.replace("-", "_")))
    managed = is_eks and not _UNORDERED.search(where)
    own_name = group.get("node_group_name", "name").text or (path[1] if path[1:] else None)
    named = managed and cluster and own_name and (path or "group" in source)
    pool = Pool(
        name=f"{cluster}/{own_name}" if named else ".".join([call.address, *path]),
        kind=PoolKind.EKS_NODE_GROUP if managed else PoolKind.AUTO_SCALING_GROUP,
        tool=Tool.TERRAFORM_EKS_MODULE if managed else Tool.TERRAFORM,
        cluster=cluster,
        requested=group.get("desired_size", "desired_capacity").number(),
        min_size=group.get("min_size", "min_capacity").number(),
        max_size=group.get("max_size", "max_capacity").number(),
        node=NodeSettings(labels_complete=False, kubelet_known=False) if is_eks else None,
        location=group.location if path else call.body.location,
    )
    bought = group.get("capacity_type")
    if (bought.text or "").upper() == "SPOT":
        pool.on_demand_percent = 0
    elif managed and (bought.text == "ON_DEMAND" or not (bought or _may_buy_spot(call, group))):
        pool.on_demand_strategy = "prioritized"
    launch = LaunchSpec(None, settings_known=False)
    pool.launches = [stack.typed(pool, launch, item) for item in types.items()]
    stack.add(pool)


def _may_buy_spot(call: Instance, group: Setting) -> bool:
    """Whether another input, which we cannot tie to the group, may choose its market."""
    inputs = call.resource.settings.entries()
    defaults = [value.entries() for key, value in inputs.items() if key.endswith("defaults")]
    return any(
        ("spot" in key and value.text != "false")
        or ("capacity_type" in key and value.text != "ON_DEMAND")
        for settings in (group.entries(), inputs, *defaults)
        for key, value in settings.items()
        if value
    )
