"""Writes one large account, as AWS CLI output, by cloning two of the core cases.

Every 4th pool is an EKS node group of 16 reserved nodes, every 100th pool is the 11-of-16
incident, and the rest are plain groups of 4. Instance records are as heavy as real ones.
Idle reservations are open, of the plain groups' type, and in a zone that no pool uses, or with
--crowded in the pools' own.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

CORE = Path(__file__).resolve().parent.parent / "tests/cases/core"
PER_POOL = ("reservations", "instances", "launch-templates", "groups", "activities")
OWN_ID = re.compile(r"\b(i|r|cr|lt)-0[0-9a-f]{16}\b|\b[0-9a-f]{8}(?=-[0-9a-f]{4}-4)")


def load(case: str) -> dict[str, Any]:
    return {p.stem: json.loads(p.read_text()) for p in (CORE / case / "input").glob("*.json")}


def clone(text: str, number: int) -> dict[str, Any]:
    def fresh(match: re.Match[str]) -> str:
        digest = hashlib.sha256(f"{number}{match[0]}".encode()).hexdigest()
        return f"{match[1]}-0{digest[:16]}" if match[1] else digest[:8]

    text = re.sub(r'(?<=["/])study(?=["/])', f"cluster-{number // 40}", OWN_ID.sub(fresh, text))
    return dict(json.loads(re.sub(r"(?<!nodegroup-)workers", f"pool-{number}", text)))


def plain_group(healthy: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(healthy).replace("p3dn.24xlarge", "m5.large")
    text = text.replace("eks-workers", "workers")
    pool: dict[str, Any] = json.loads(re.sub(r"(desired: |max: |from 0 to )16", r"\g<1>4", text))
    del pool["nodegroup-workers"]
    pool["reservations"]["CapacityReservations"] = []
    group = pool["groups"]["AutoScalingGroups"][0]
    group |= {"DesiredCapacity": 4, "MaxSize": 4, "Instances": group["Instances"][:4], "Tags": []}
    del pool["instances"]["Reservations"][4:], pool["activities"]["Activities"][4:]
    template = pool["launch-templates"]["LaunchTemplateVersions"][0]
    del template["LaunchTemplateData"]["CapacityReservationSpecification"]
    for launch in pool["instances"]["Reservations"]:
        instance = launch["Instances"][0]
        del instance["CapacityReservationId"], instance["Tags"][1:]
        instance["CapacityReservationSpecification"] = {"CapacityReservationPreference": "open"}
    return pool


def ballast(instance: dict[str, Any]) -> dict[str, Any]:
    """Fields that real instances carry and no rule reads."""
    attached = {"AttachTime": instance["LaunchTime"], "DeleteOnTermination": True}
    attached |= {"Status": "attached"}
    address = {"PrivateDnsName": "ip-10-0-1-1.ec2.internal", "PrivateIpAddress": "10.0.1.1"}
    groups = [{"GroupId": "sg-0123456789abcdef0", "GroupName": "nodes"}]
    interface = address | {
        "Attachment": attached | {"AttachmentId": "eni-attach-0123456789abcdef0", "DeviceIndex": 0},
        "Groups": groups,
        "MacAddress": "0a:00:00:00:00:01",
        "NetworkInterfaceId": "eni-0123456789abcdef0",
        "PrivateIpAddresses": [address | {"Primary": n == 0} for n in range(10)],
        "Status": "in-use",
        "SubnetId": instance["SubnetId"],
    }
    volume = {"DeviceName": "/dev/xvda", "Ebs": attached | {"VolumeId": "vol-0123456789abcdef0"}}
    return address | {
        "BlockDeviceMappings": [volume],
        "MetadataOptions": {"State": "applied", "HttpTokens": "required"},
        "NetworkInterfaces": [interface, interface],
        "SecurityGroups": groups,
    }


def idle_reservation(broken: dict[str, Any], crowded: bool) -> dict[str, Any]:
    zone = broken["zones"]["AvailabilityZones"][0 if crowded else 1]
    return dict(broken["reservations"]["CapacityReservations"][0]) | {
        "InstanceType": "m5.large",
        "InstanceMatchCriteria": "open",
        "TotalInstanceCount": 2,
        "AvailableInstanceCount": 2,
        "AvailabilityZone": zone["ZoneName"],
        "AvailabilityZoneId": zone["ZoneId"],
    }


def fleet(
    pools: int, short_every: int = 100, idle: int = 0, crowded: bool = False
) -> dict[str, Any]:
    """Documents by the name of their file."""
    broken, healthy = load("placement-group-11-of-16"), load("placement-group-removed")
    shapes = [json.dumps(pool) for pool in (broken, healthy, plain_group(healthy))]
    files = {k: v for k, v in broken.items() if k not in (*PER_POOL, "nodegroup-workers")}
    for name, extra in load("still-booting").items():
        if name in ("instance-types", "offerings", "prices"):
            ((key, records),) = extra.items()
            files[name][key] += records
    files |= {name: defaultdict(list) for name in PER_POOL}
    for number in range(pools):
        pool = clone(shapes[1 + (number % 4 > 0) if number % short_every else 0], number)
        for name, document in pool.items():
            if name in PER_POOL:
                ((key, records),) = document.items()
                files[name][key] += records
            elif name.startswith("nodegroup"):
                files[f"nodegroup-{number}"] = document
    unused = json.dumps(idle_reservation(broken, crowded))
    files["reservations"]["CapacityReservations"] += (clone(unused, pools + n) for n in range(idle))
    for launch in files["instances"]["Reservations"]:
        launch["Instances"][0] |= ballast(launch["Instances"][0])
    return files


def write_fleet(folder: Path, pools: int, short_every: int = 100, idle: int = 0) -> None:
    write(folder, fleet(pools, short_every, idle))


def write(folder: Path, files: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in files.items():
        (folder / f"{name}.json").write_text(json.dumps(document))


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("pools", type=int)
@click.option("--short-every", default=100)
@click.option("--idle", default=0)
@click.option("--crowded", is_flag=True)
def main(folder: Path, pools: int, short_every: int, idle: int, crowded: bool) -> None:
    write(folder, fleet(pools, short_every, idle, crowded))


if __name__ == "__main__":
    main()
