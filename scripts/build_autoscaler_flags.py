"""Lists the flags of each cluster-autoscaler release, from a clone of kubernetes/autoscaler.

python scripts/build_autoscaler_flags.py CLONE
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "capacity/readers/kubernetes/flags.json"
OLDEST = 24
DEFINITION = re.compile(
    r'(?:\bp?flag\.(?!Set\b|Lookup\b)[A-Z]\w*|multiStringFlag)\(\s*(?:&\w+,\s*)?"([\w-]+)"'
)
DOCUMENTED = re.compile(r"^\| `([a-z][a-z0-9-]*)` +\|", re.MULTILINE)


def git(clone: str, *arguments: str) -> str:
    command = ["git", "-C", clone, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def main(clone: str) -> None:
    minors = defaultdict(set)
    for tag in git(clone, "tag").split():
        release = re.fullmatch(r"cluster-autoscaler-1\.(\d+)\.\d+", tag)
        if release and int(release[1]) >= OLDEST:
            for path in ("main.go", "config/flags/flags.go"):
                for flag in DEFINITION.findall(
                    git(clone, "show", f"{tag}:cluster-autoscaler/{path}")
                ):
                    minors[flag].add(int(release[1]))
    newest = max(max(seen) for seen in minors.values())
    # Logging, leader election and the like are defined in libraries, so only the FAQ lists them.
    faq = git(clone, "show", f"cluster-autoscaler-1.{newest}.0:cluster-autoscaler/FAQ.md")
    table = {
        "credit": "Flag names from the release tags of kubernetes/autoscaler (Apache-2.0)",
        "releases": [OLDEST, newest],
        "from_libraries": sorted({*DOCUMENTED.findall(faq), "help"} - minors.keys()),
        "flags": {flag: [min(seen), max(seen)] for flag, seen in sorted(minors.items())},
    }
    TARGET.write_text(re.sub(r'(\], )(?=")', "],\n", json.dumps(table)) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
