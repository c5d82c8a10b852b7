"""ParallelCluster names a node QUEUE-st-RESOURCE-N if it is static, and QUEUE-dy-RESOURCE-N."""

from __future__ import annotations

import re

from capacity.core.parallelcluster import SlurmNodes

MOST_NODES = 50_000  # of one compute resource; a larger range is no list of nodes
_NAME = r"[a-z0-9][a-z0-9-]{0,39}"
NODES = re.compile(
    rf"(?<![\w-])({_NAME})-(st|dy)-({_NAME})-(?:(\d{{1,5}})(?![\w-])|\[([\d,-]{{1,20000}})\]?)"
)


def nodes_in(text: str) -> list[SlurmNodes]:
    """The nodes that a text names, one by one or as Slurm's ranges, by compute resource."""
    found: dict[tuple[str, bool], set[int]] = {}
    for queue, kind, resource, number, ranges in NODES.findall(text):
        numbers = found.setdefault((f"{queue}/{resource}", kind == "st"), set())
        for first, last in re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", number or ranges):
            if len(numbers) < MOST_NODES:
                numbers.update(range(int(first), min(int(last or first), MOST_NODES) + 1))
    return [SlurmNodes(*key, frozenset(numbers)) for key, numbers in found.items() if numbers]
