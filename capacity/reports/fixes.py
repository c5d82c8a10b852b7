"""A fix in the words and the JSON that every format shares."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from capacity.core.changes import Change, PoolChange, QuotaChange, ReservationChange
from capacity.core.findings import Fix
from capacity.core.pools import Tool
from capacity.wording import FIX_WORKS, counted, listed

REPLACES_NODES = "This fix replaces running nodes."
TOOL_NAMES = {
    "aws-cli": "AWS CLI",
    "eksctl": "eksctl",
    "terraform-eks-module": "Terraform EKS module",
    "cloudformation": "CloudFormation",
    "parallelcluster": "ParallelCluster",
}
_SETTINGS = {
    "split_off": "a second pool of {}",
    "instance_types": "types {}",
    "prioritized": "the prioritized strategy",
    "subnets": "subnets {}",
    "placement_group": "placement group {}",
    "reservation_id": "reservation target {}",
    "market": "market type {}",
    "spot_price_cap": "maximum Spot price {}",
    "resume_launches": "launches resumed",
    "desired": "desired capacity {}",
    "max_size": "maximum size {}",
    "limit": "limit {}",
}
_CHANGE_KINDS = {PoolChange: "pool", ReservationChange: "reservation", QuotaChange: "quota"}


def tool_name(tool: str) -> str:
    return TOOL_NAMES.get(tool, tool.capitalize())


def checked(fix: Fix) -> str:
    """Empty for a change that failed its check, since the fix's summary then says why."""
    if not (fix.change and fix.check):
        return ""
    return f"Simulated on a copy of the data, with {_tried(fix.change)}. {fix.check.summary}"


def _checked_briefly(fix: Fix) -> str:
    """The snippet shows what was tried, so the outcome is enough."""
    if not (fix.change and fix.check and fix.snippet):
        return checked(fix)
    return f"Simulated: {fix.check.summary.removeprefix(f'{FIX_WORKS} ')}"


def _tried(change: Change) -> str:
    if isinstance(change, QuotaChange):
        return f"the quota at {change.value}"
    if isinstance(change, ReservationChange):
        size = "open" if change.total is None else f"at {counted(change.total, 'slot')}"
        return f"{change.reservation} {size}"
    values = ((key, getattr(change, key)) for key in _SETTINGS if key in change.settings)
    return "; ".join(_setting(key, value) for key, value in values)


def _setting(key: str, value: object) -> str:
    words = _SETTINGS[key]
    if value == "":
        return f"no {words.removesuffix(' {}')}"
    return words.format(", ".join(value) if isinstance(value, tuple) else value)


def tool_doubt(fix: Fix) -> str:
    if not fix.other_tools:
        return ""
    names = [tool_name(variant.tool) for variant in fix.other_tools]
    if fix.tool != Tool.AWS_CLI:
        return (
            f"{tool_name(fix.tool)} is nodegap's guess. If the pool is managed with "
            f"{listed(names, word='or')} instead, make the change there."
        )
    tools = listed((name.removesuffix(" EKS module") for name in names), word="or")
    return f"If {tools} manages this pool, make the change there, or its next run may undo it."


def notes(fix: Fix, whole: bool = True) -> list[str]:
    """What to read before pasting the snippet."""
    check = checked(fix) if whole else _checked_briefly(fix)
    replaces = REPLACES_NODES if fix.replaces_nodes else ""
    return [*filter(None, (replaces, *fix.consequences, tool_doubt(fix), check))]


def fix_json(fix: Fix) -> dict[str, Any]:
    return {
        "summary": fix.summary,
        "snippet": fix.snippet or None,
        "language": fix.language,
        "tool": fix.tool,
        "replaces_nodes": fix.replaces_nodes,
        "consequences": fix.consequences,
        "change": fix.change and _change_json(fix.change),
        "check": fix.check and asdict(fix.check),
        "other_tools": [asdict(variant) for variant in fix.other_tools],
    }


def _change_json(change: Change) -> dict[str, Any]:
    values = {key: value for key, value in asdict(change).items() if value is not None}
    if isinstance(change, PoolChange):
        values = {"pool": change.pool} | {k: v for k, v in values.items() if k in change.settings}
    return {"kind": _CHANGE_KINDS[type(change)], **values}
