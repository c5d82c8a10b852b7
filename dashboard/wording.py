"""Words that pages use in place of the library's."""

from __future__ import annotations

from typing import Protocol

from capacity import wording

POOL_KINDS = {
    "auto-scaling-group": "Auto Scaling group",
    "eks-node-group": "EKS node group",
    "ec2-fleet": "EC2 Fleet",
    "spot-fleet": "Spot Fleet",
    "aws-batch": "AWS Batch",
    "aws-pcs": "AWS PCS",
    "hyperpod": "SageMaker HyperPod",
    "instances": "Instances in no group",
}


class Request(Protocol):
    """The counts of a pool or an incident."""

    requested: int | None
    obtained: int | None
    unit: str
    requested_is_lower_bound: bool

    @property
    def gap(self) -> int: ...

    @property
    def types(self) -> list[str]: ...


def unit_name(unit: str, count: int | None = None) -> str:
    return wording.unit_name("nodes" if unit == "instances" else unit, count)


def of_requested(row: Request) -> str:
    """What follows the obtained count, as in "of at least 16"."""
    if row.requested is None:
        return ""
    return f"of {'at least ' if row.requested_is_lower_bound and row.gap else ''}{row.requested:,}"


def counts(row: Request) -> str:
    """As in "11 of 16 p5.48xlarge". The type is named only if there is just one."""
    last = row.obtained if row.requested is None else row.requested
    if last is None:
        return "Count unknown"
    one_type = row.unit == "instances" and len(row.types) == 1
    what = row.types[0] if one_type else unit_name(row.unit, last)
    if row.requested is None:
        return f"{last:,} {what} running, requested count unknown"
    if row.obtained is None:
        return f"{last:,} {what} requested, running count unknown"
    return f"{row.obtained:,} {of_requested(row)} {what}"
