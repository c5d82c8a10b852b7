"""What a config file says, against the pool that runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuleResult,
    Severity,
)
from capacity.core.kubernetes.state import same_cluster
from capacity.core.pools import Pool, Tool
from capacity.core.rule import snapshot_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes

_DECLARING = (Tool.EKSCTL, Tool.TERRAFORM, Tool.TERRAFORM_EKS_MODULE, Tool.CLOUDFORMATION)
_NAME_SUFFIX = re.compile(r"-[0-9a-f]{26}$")  # Terraform appends one to a name_prefix
_SCALER_TAGS = ("k8s.io/cluster-autoscaler/", "AmazonECSManaged")
_DESIRED_KEY = {
    Tool.EKSCTL: "desiredCapacity",
    Tool.TERRAFORM_EKS_MODULE: "desired_size",
}
_WHY_NOT_APPLIED = {
    Tool.EKSCTL: "eksctl does not update an existing node group when its config file changes.",
    Tool.TERRAFORM_EKS_MODULE: "The Terraform EKS module ignores a change to desired_size once "
    "the group exists, so `terraform apply` will not change the count.",
}


@dataclass(frozen=True)
class _Difference:
    setting: str  # a key of Pool.locations
    what: str
    declared: str
    running: str


@snapshot_rule(
    "config-drift",
    priority=115,
    uses=(ResourceType.GROUPS, ResourceType.NODE_GROUPS, ResourceType.ACTIVITIES),
    title="The config differs from what runs",
    meaning="An eksctl, Terraform or CloudFormation file gives a running pool a different size, "
    "different instance types or a different share of Spot than it has in AWS. A desired capacity "
    "that an autoscaler or a scheduled action set does not count. Warning.",
    evidence="Both values, with the file and line, and the last change to the desired capacity.",
    fix="Apply the file, or change the file to match. The desired capacity often has to be set by "
    "hand.",
)
def config_drift(snapshot: Snapshot) -> Iterator[RuleResult]:
    declared = defaultdict(list)  # a file stands only for a pool of the same launcher
    for pool in snapshot.pools:
        if not pool.live and pool.tool in _DECLARING and pool.region in (None, snapshot.region):
            declared[pool.traits, pool.name].append(pool)
    for live in snapshot.pools if declared else ():
        if live.live and not live.deleting:
            found = (declared.get((live.traits, name)) for name in _declared_names(live))
            if configs := next(filter(None, found), None):
                yield from _compare(snapshot, configs, live)


def _declared_names(live: Pool) -> Iterator[str]:
    for name in (live.name, _NAME_SUFFIX.sub("", live.name)):
        yield name
        if live.cluster:
            yield f"{live.cluster}/{name}"
    if group := live.tags.get("alpha.eksctl.io/nodegroup-name"):
        yield f"{live.tags.get('alpha.eksctl.io/cluster-name')}/{group}"


def _compare(snapshot: Snapshot, configs: list[Pool], live: Pool) -> Iterator[RuleResult]:
    """Of several files that use one name, as for staging and production, the nearest is meant."""
    config = min(configs, key=lambda pool: len(list(_differences(pool, live))))
    differences = list(_differences(config, live))
    if any(difference.setting == "desired" for difference in differences):
        scaled = _is_autoscaled(snapshot, live)
        if scaled is not False:
            differences = [d for d in differences if d.setting != "desired"]
        if scaled is None:
            reason = (
                f"the pool's desired capacity is {live.requested} and the file says "
                f"{config.requested}, but an autoscaler may have changed it"
            )
            yield NotChecked(config_drift.id, reason, live.name, location=config.locate("desired"))
    if differences:
        yield _finding(snapshot, config, live, differences)


def _differences(config: Pool, live: Pool) -> Iterator[_Difference]:
    ours, theirs = config.instance_types, live.instance_types
    if ours and theirs and all(x.instance_type for x in (*config.launches, *live.launches)):
        ordered = config.on_demand_strategy == live.on_demand_strategy == "prioritized"
        if ours != theirs if ordered else set(ours) != set(theirs):
            yield _Difference("types", "instance types", ", ".join(ours), ", ".join(theirs))
    if (wanted := _market(config)) and (bought := _market(live)) and wanted != bought:
        yield _Difference("market", "market", wanted, bought)
    if config.unit != live.unit:
        return
    counts = []
    if "desired" in config.locations:
        key = _DESIRED_KEY.get(config.tool, "desired count")
        counts.append(("desired", key, config.requested, live.requested))
    if not any(a.min_size is not None or a.max_size is not None for a in live.scheduled):
        counts.append(("size", "minimum size", config.min_size, live.min_size))
        counts.append(("size", "maximum size", config.max_size, live.max_size))
    for setting, what, declared, running in counts:
        if None not in (declared, running) and declared != running:
            yield _Difference(setting, what, str(declared), str(running))


def _market(pool: Pool) -> str | None:
    if not pool.buys_on_demand:
        return "Spot"
    if not pool.launches or not all(launch.settings_known for launch in pool.launches):
        return None
    if pool.on_demand_percent < 100:
        return f"{pool.on_demand_percent}% On-Demand above a base of {pool.on_demand_base}"
    return "On-Demand"


def _is_autoscaled(snapshot: Snapshot, live: Pool) -> bool | None:
    """None where an autoscaler that we cannot see may have set the count.

    EKS gives every managed node group cluster-autoscaler's tags, so tags alone prove nothing.
    """
    change = live.last_resize
    if live.scheduled or (change and change.by_policy):
        return True
    if live.min_size == live.max_size:
        return False
    if live.node and any(same_cluster(c, live.cluster) for c in snapshot.kubernetes.autoscaled):
        return True
    if change and change.by_hand:
        return False
    return None if not change or any(tag.startswith(_SCALER_TAGS) for tag in live.tags) else False


def _finding(
    snapshot: Snapshot, config: Pool, live: Pool, differences: list[_Difference]
) -> Finding:
    evidence = [
        Evidence(
            f"{d.what[0].upper() + d.what[1:] if ' ' in d.what else d.what}: {d.declared} in the "
            f"file, {d.running} in the account.",
            location=config.locate(d.setting),
        )
        for d in differences
    ]
    settings = {difference.setting for difference in differences}
    if config.tool is Tool.EKSCTL or ("desired" in settings and config.tool in _WHY_NOT_APPLIED):
        evidence.append(Evidence(_WHY_NOT_APPLIED[config.tool]))
    if "desired" in settings and (change := live.last_resize):
        evidence.append(Evidence(change.cause, quoted=True, at=change.at, ref=change.ref))
    said = "; ".join(f"{d.what} {d.declared}, but AWS has {d.running}" for d in differences)
    return Finding(
        rule=config_drift.id,
        subject=live.name,
        severity=Severity.WARNING,
        confidence=Confidence.LIKELY if settings == {"desired"} else Confidence.CONFIRMED,
        summary=f"The file declares {said}.",
        evidence=tuple(evidence),
        fix=_fix(snapshot, config, live, settings),
        location=config.locate(differences[0].setting),
    )


def _fix(snapshot: Snapshot, config: Pool, live: Pool, settings: set[str]) -> Fix:
    otherwise = "If AWS has the right value, change the file."
    wanted = config.requested or 0
    if settings == {"desired"} and wanted > (live.requested or 0):
        summary = f"If the file is right, set the desired capacity to {wanted} in AWS. {otherwise}"
        return fixes.set_desired(snapshot, live, wanted, summary)
    if settings == {"desired"}:
        summary = (
            f"If the file is right, drain the extra nodes and set the desired capacity to {wanted}."
        )
    elif config.tool is not Tool.EKSCTL:
        summary = "If the file is right, apply it."
    elif settings & {"types", "market"}:
        summary = "If the file is right, create the node group again under a new name."
    else:
        summary = "If the file is right, set these sizes with `eksctl scale nodegroup`."
    replaces = bool(settings & {"types", "market"}) and live.has_nodes
    return Fix(f"{summary} {otherwise}", tool=config.tool, replaces_nodes=replaces)
