"""Prints, as JSON, the size of a dump of PODS pods, and its CPU time on one line and indented."""

from __future__ import annotations

import json
import sys
import time
import timeit
from datetime import UTC, datetime
from typing import Any

from capacity.readers.assemble import assemble
from capacity.readers.load import load_bytes

REPEATS = 3


def pod(number: int) -> dict[str, Any]:
    requests = {"cpu": "1", "memory": "1Gi"}
    container = {"name": "main", "image": "r/" + "i" * 300, "resources": {"requests": requests}}
    metadata = {"name": f"pod-{number}", "namespace": "a", "labels": {"app": "x" * 40}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [container]},
        "status": {"phase": "Pending"},
    }


def seconds_to_read(text: str) -> float:
    def read() -> None:
        assemble(load_bytes("pods.json", text.encode()).documents, datetime.now(UTC))

    return min(timeit.repeat(read, timer=time.process_time, repeat=REPEATS, number=1))


def main(pods: int) -> None:
    dump = {"apiVersion": "v1", "kind": "List", "items": [pod(n) for n in range(pods)]}
    texts = json.dumps(dump, separators=(",", ":")), json.dumps(dump, indent=4)
    print(json.dumps([len(texts[0]) / 1e6, *map(seconds_to_read, texts)]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
