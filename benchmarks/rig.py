"""Runs the replay server and the programs under test, each in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

ROOT = Path(__file__).resolve().parent.parent
AS_OF = "2026-03-02T12:00:00Z"  # the moment that the cases describe
LATENCY_MS = 100
NO_SERVER = "http://127.0.0.1:9"
_FOREIGN_SETTINGS = ("AWS_", "NODEGAP_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    calls: int
    output: str


@dataclass(frozen=True)
class Rig:
    folder: Path
    url: str = NO_SERVER

    def configure(self, **settings: Any) -> None:
        urllib3.request("POST", f"{self.url}/_control", json=settings)

    def run(self, module: str, *words: str, database: str = "polled", exits: int = 0) -> Run:
        """Wall time includes the interpreter's start."""
        calls, started = self._calls(), time.perf_counter()
        command = [sys.executable, "-m", module, *words]
        environment = self._environment(database)
        with subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - started
        if process.returncode != exits:
            raise SystemExit(f"{' '.join(command)} ended with {process.returncode}:\n{output}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Run(seconds, cpu_seconds, megabytes, self._calls() - calls, output)

    def _calls(self) -> int:
        if self.url == NO_SERVER:
            return 0
        counts: dict[str, int] = json.loads(urllib3.request("GET", f"{self.url}/_calls").data)
        return sum(counts.values())

    def _environment(self, database: str) -> dict[str, str]:
        """Nothing of the user's reaches the programs: no account, database or alert channel."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_FOREIGN_SETTINGS) and not name.lower().endswith("_proxy")
        }
        return inherited | {
            "AWS_ACCESS_KEY_ID": "benchmark",
            "AWS_SECRET_ACCESS_KEY": "benchmark",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.url,
            "NODEGAP_DATA_DIR": str(self.folder / database),
            "NODEGAP_PENDING_SECONDS": "0",
        }


@contextmanager
def serving(folder: Path, pools: int) -> Iterator[Rig]:
    account = str(folder / "account")
    # In a process of its own too: on Linux a child's peak memory starts at its parent's.
    Rig(folder).run("benchmarks.fleet", account, str(pools))
    options = ["--port=0", f"--as-of={AS_OF}", f"--latency-ms={LATENCY_MS}"]
    command = [sys.executable, "-m", "tests.support.replay", account, *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Rig(folder, server.stdout.readline().strip() if server.stdout else "")
        finally:
            server.terminate()
