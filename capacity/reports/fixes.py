"""A fix in the words and the JSON that every format shares."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from capacity.core.changes import Change, PoolChange, QuotaChange, ReservationChange
from capacity.core.findings import Fix

TOOL_NAMES = {
    "aws-cli": "AWS CLI",
    "eksctl": "eksctl",
    "terraform-eks-module": "Terraform EKS module",
    "cloudformation": "CloudFormation",
    "parallelcluster": "ParallelCluster",
}
_CHANGE_KINDS = {PoolChange: "pool", ReservationChange: "reservation", QuotaChange: "quota"}


def tool_name(tool: str) -> str:
    return TOOL_NAMES.get(tool, tool.capitalize())


def checked(fix: Fix) -> str:
    """Empty for a change that failed its check, since the fix's summary then says why."""
    passed = fix.check and fix.check.passed
    return f"Checked on a copy of the data: {fix.check.summary}" if fix.check and passed else ""


def tool_doubt(fix: Fix) -> str:
    if not fix.other_tools:
        return ""
    others = " or ".join(tool_name(variant.tool) for variant in fix.other_tools)
    return (
        f"It is not certain which tool manages this pool. If {others} does, make the change "
        "there, or its next run may undo it."
    )


def notes(fix: Fix) -> list[str]:
    """What to read before pasting the snippet."""
    return [*filter(None, (*fix.consequences, tool_doubt(fix), checked(fix)))]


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
