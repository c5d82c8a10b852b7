"""Diagnoses files from someone whom we do not trust, in a process with caps on memory and time."""

from __future__ import annotations

import logging
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

from capacity.core.documents import InputError
from capacity.readers.load.limits import MIB
from capacity.uploads.diagnosing import Summary, Upload

__all__ = ["Summary", "Upload", "diagnose_capped"]

log = logging.getLogger(__name__)

# The caps grow with the bytes that were really sent, so a small upload can never cost much.
LEAST_MEMORY, MEMORY_PER_BYTE, MOST_MEMORY = 280 * MIB, 100, 1024 * MIB
LEAST_SECONDS, BYTES_PER_SECOND, MOST_SECONDS = 4, 10_000, 60
OUT_OF_MEMORY = 3  # the child's exit status
_WAITING_FACTOR = 4  # on a busy machine, a second of CPU time takes longer
_SUBJECT = "The files"
_ADVICE = "Run `nodegap diagnose` on the files instead"
_turns = threading.BoundedSemaphore(2)


def diagnose_capped(upload: Upload) -> Summary:
    if not _turns.acquire(timeout=10):
        raise InputError(_SUBJECT, "other uploads are being checked. Try again in a minute")
    try:
        answer = _run_child(upload)
    finally:
        _turns.release()
    if isinstance(answer, Summary):
        return answer
    raise InputError(*answer)


def _cache_terraform_grammar() -> None:
    """Building it takes seconds. A capped process may be ended before it has saved the result."""
    from hcl2.parser import PARSER_FILE, parser

    if not PARSER_FILE.exists():
        parser()


def _run_child(upload: Upload) -> Summary | tuple[str, str, int | None]:
    _cache_terraform_grammar()
    request = pickle.dumps(upload)
    memory = min(LEAST_MEMORY + MEMORY_PER_BYTE * len(request), MOST_MEMORY)
    seconds = min(LEAST_SECONDS + len(request) // BYTES_PER_SECOND, MOST_SECONDS)
    too_slow = _SUBJECT, (f"checking the files exceeds the limit of {seconds} s. {_ADVICE}"), None
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, str(memory), str(seconds)],
            input=request,
            capture_output=True,
            cwd=Path(__file__).resolve().parents[2],
            timeout=min(seconds * _WAITING_FACTOR, MOST_SECONDS + 30),
        )
    except subprocess.TimeoutExpired:
        return too_slow
    if child.stderr:
        log.warning("checking an upload: %s", child.stderr[-2000:].decode(errors="replace"))
    if child.returncode == 0:
        answer: Summary | tuple[str, str, int | None] = pickle.loads(child.stdout)
        return answer
    if sys.platform == "linux" and child.returncode == -signal.SIGXCPU:
        return too_slow
    if child.returncode == OUT_OF_MEMORY:
        cause = f"checking the files exceeds the limit of {memory // MIB} MiB of memory"
    else:
        cause = f"the check ended with status {child.returncode}, and the server's log may say why"
    return _SUBJECT, f"{cause}. {_ADVICE}", None
