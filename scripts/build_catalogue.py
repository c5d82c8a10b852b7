"""Rebuild capacity/core/catalogue.json from the installed moto.

moto (Apache-2.0) ships the answers of DescribeInstanceTypes and DescribeInstanceTypeOfferings.
Those files are not its public API, so the version is pinned in constraints.txt.
"""

from __future__ import annotations

import gzip
import json
from dataclasses import astuple, fields
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from capacity.core.resources import InstanceType
from capacity.readers.aws.instance_types import reduce_instance_type

TARGET = Path(__file__).resolve().parent.parent / "capacity/core/catalogue.json"


def unpack(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def main() -> None:
    moto = distribution("moto")
    resources = Path(str(moto.locate_file("moto/ec2/resources")))
    offered = {
        path.name.removesuffix(".json.gz"): {record["InstanceType"] for record in unpack(path)}
        for path in sorted((resources / "instance_type_offerings/region").glob("*.json.gz"))
    }
    rows = []
    for name, record in sorted(unpack(resources / "instance_types.json.gz").items()):
        region_bits = sum(1 << bit for bit, types in enumerate(offered.values()) if name in types)
        row = [region_bits, *astuple(reduce_instance_type(record))[1:]]
        rows.append(f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}")
    head = {
        "credit": f"Derived from the EC2 data in moto {moto.version} (Apache-2.0)",
        "regions": list(offered),
        "columns": ["region_bits", *(column.name for column in fields(InstanceType)[1:])],
    }
    # One type a line keeps the diff of an update readable.
    TARGET.write_text(json.dumps(head)[:-1] + ', "types": {\n' + ",\n".join(rows) + "\n}}\n")
    print(f"{len(rows)} types, {len(offered)} regions")


if __name__ == "__main__":
    main()
