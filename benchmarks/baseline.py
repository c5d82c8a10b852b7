"""The baseline for a poll: read one region with boto3's paginators, one call after another.

It stores and diagnoses nothing, and prints the seconds that the reading took. Point
AWS_ENDPOINT_URL at the replay server first.
"""

from __future__ import annotations

import os
import time
from typing import Any

import boto3


def read(client: Any, operation: str, size: int, **args: Any) -> list[Any]:
    paginator = client.get_paginator(operation)
    return list(paginator.paginate(PaginationConfig={"PageSize": size}, **args))


def main() -> None:
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    start = time.perf_counter()
    ec2, scaling, eks = (
        boto3.client(name, "us-east-1", endpoint_url=endpoint)
        for name in ("ec2", "autoscaling", "eks")
    )
    ec2.describe_placement_groups()
    read(ec2, "describe_capacity_reservations", 1000)
    read(ec2, "describe_subnets", 1000)
    read(ec2, "describe_instances", 1000)
    read(ec2, "describe_launch_template_versions", 200, Versions=["$Latest", "$Default"])
    read(scaling, "describe_auto_scaling_groups", 100)
    read(scaling, "describe_scaling_activities", 100)
    for cluster in (c for page in read(eks, "list_clusters", 100) for c in page["clusters"]):
        for page in read(eks, "list_nodegroups", 100, clusterName=cluster):
            for name in page["nodegroups"]:
                eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)
    print(f"{time.perf_counter() - start:.2f}")


if __name__ == "__main__":
    main()
