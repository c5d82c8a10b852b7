"""Writes an account of one short group, as AWS CLI output: FOLDER NODES.

The group has ten activities for each node, from replacements over six weeks. A twentieth of its
nodes are booting.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.fleet import fleet, write
from benchmarks.rig import AS_OF

NOW = datetime.fromisoformat(AS_OF)
HISTORY = timedelta(weeks=6)
MISSING = 5
STARTED = "an instance was started in response to a difference between desired and actual capacity"
UNHEALTHY = "an instance was taken out of service in response to an EC2 health check"


def instance_id(number: int) -> str:
    return f"i-{number:017x}"


def launched_at(number: int, launches: int) -> datetime:
    """Instances are numbered from the newest."""
    return NOW - timedelta(hours=1) - HISTORY * number / launches


def replacements(like: dict[str, Any], nodes: int) -> Iterator[dict[str, Any]]:
    for number in range(5 * nodes):
        at = launched_at(number, 5 * nodes)
        scale_out = f"{STARTED}, increasing the capacity from {nodes - 1} to {nodes}"
        for start, description, cause in (
            (at, f"Launching a new EC2 instance: {instance_id(number)}", scale_out),
            (
                at - timedelta(seconds=5),
                f"Terminating EC2 instance: {instance_id(number + nodes)}",
                UNHEALTHY,
            ),
        ):
            yield like | {
                "ActivityId": f"{description[0]}-{number}",
                "Description": description,
                "Cause": f"At {start:%Y-%m-%dT%H:%M:%SZ} {cause}.",
                "StartTime": start.isoformat(),
                "EndTime": (start + timedelta(seconds=3)).isoformat(),
            }


def large_group(nodes: int) -> dict[str, Any]:
    files, wanted = fleet(1), nodes + MISSING
    (group,) = files["groups"]["AutoScalingGroups"]
    member, launch = group["Instances"][0], files["instances"]["Reservations"][0]
    group |= {"DesiredCapacity": wanted, "MaxSize": wanted, "Instances": []}
    files["instances"]["Reservations"] = []
    for number in range(nodes):
        own = {"InstanceId": instance_id(number)}
        state = "InService" if number % 20 else "Pending:Wait"
        group["Instances"].append(member | own | {"LifecycleState": state})
        started = {"LaunchTime": launched_at(number, 5 * nodes).isoformat()}
        instance = launch["Instances"][0] | own | started
        files["instances"]["Reservations"].append(launch | {"Instances": [instance]})
    files["nodegroup-0"]["nodegroup"]["scalingConfig"] |= {"desiredSize": wanted, "maxSize": wanted}
    files["reservations"]["CapacityReservations"][0]["TotalInstanceCount"] = wanted
    files["subnets"]["Subnets"][0]["AvailableIpAddressCount"] = 8 * wanted
    listed = files["activities"]["Activities"]
    failed = [
        activity | {"Cause": activity["Cause"].replace("11 to 16", f"{nodes} to {wanted}")}
        for activity in listed
        if activity["StatusCode"] == "Failed" and activity["StartTime"] > AS_OF[:11] + "11"
    ]
    like = next(activity for activity in listed if activity["StatusCode"] == "Successful")
    files["activities"]["Activities"] = [*failed, *replacements(like, nodes)]
    return files


if __name__ == "__main__":
    write(Path(sys.argv[1]), large_group(int(sys.argv[2])))
