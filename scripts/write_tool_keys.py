"""Write the keys that eksctl and terraform-aws-modules/eks read, from clones of the two.

python scripts/write_tool_keys.py EKSCTL_CLONE EKS_MODULE_CLONE
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

READERS = Path(__file__).resolve().parent.parent / "capacity/readers"
SCHEMA = "pkg/apis/eksctl.io/v1alpha5/assets/schema.json"
GROUP_CALL = re.compile(r'(?ms)^module "(eks|self)_managed_node_group" (.*?)^}')
READ_IN_ANY_CASE = {"AZSubnetSpec", "IdentityProvider", "NodeGroupTaint"}  # by their own decoders


def git(clone: str, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments], text=True)


def eksctl_keys(clone: str) -> dict[str, dict[str, str]]:
    """For each type: its keys, and the type of what each holds, or "" for a plain value."""
    types = json.loads(git(clone, "show", f"HEAD:{SCHEMA}"))["definitions"]
    known = {name for name in types if "properties" in types[name]} - READ_IN_ANY_CASE

    def held(field: dict[str, Any]) -> str:
        name: str = field.get("items", field).get("$ref", "").rpartition("/")[2]
        return name if name in known else ""

    return {name: {k: held(v) for k, v in types[name]["properties"].items()} for name in known}


def module_keys(clone: str) -> dict[str, dict[str, int]]:
    """For each major version and kind of group: its keys, and the minor version that added each."""
    tags = (re.fullmatch(r"v(19|2\d)\.(\d+)\.\d+", tag) for tag in git(clone, "tag").split())
    keys: dict[str, dict[str, int]] = {}
    for tag in sorted(filter(None, tags), key=lambda found: int(found[2])):
        source = git(clone, "show", f"{tag[0]}:node_groups.tf")
        for kind, call in GROUP_CALL.findall(source):
            for key in re.findall(r'each\.value(?:\.|, ")(\w+)', call):
                keys.setdefault(f"{tag[1]} {kind}", {}).setdefault(key, int(tag[2]))
    return keys


def write(path: Path, table: dict[str, Any]) -> None:
    rows = (f"{json.dumps(key)}: {json.dumps(table[key], sort_keys=True)}" for key in sorted(table))
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    write(READERS / "eksctl/keys.json", eksctl_keys(sys.argv[1]))
    write(READERS / "terraform/eks_module_keys.json", module_keys(sys.argv[2]))
