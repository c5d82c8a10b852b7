"""Configs with common faults, which the check page runs on a click. Each is a folder here."""

from __future__ import annotations

from pathlib import Path

TITLES = {
    "eksctl": "eksctl: EFA on a Capacity Block",
    "terraform": "Terraform: the costlier type is listed first",
    "kubernetes": "Kubernetes: a Job that fits no node",
    "ray": "Ray: a placement group that never starts",
    "parallelcluster": "ParallelCluster: a strategy that Spot does not allow",
    "cloudformation": "CloudFormation: a parameter that breaks names",
}


def files(name: str) -> list[tuple[str, bytes]]:
    """Of one of TITLES."""
    paths = sorted(Path(__file__).with_name(name).iterdir())
    return [(path.name, path.read_bytes()) for path in paths]
