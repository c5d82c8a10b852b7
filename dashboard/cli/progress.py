"""A line on a terminal's standard error that shows that a long step is still running."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_INTERVAL_SECONDS = 0.5


@contextmanager
def progress(step: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that takes what is being worked on. A quick step shows nothing."""
    from capacity.reports.diagnosis.wording import printable

    done, started, current = threading.Event(), time.monotonic(), ""

    def update(detail: str) -> None:
        nonlocal current
        current = detail

    def draw() -> None:
        width, line = shutil.get_terminal_size().columns - 1, ""
        while sys.stderr.isatty() and not done.wait(_INTERVAL_SECONDS):
            line = printable(f"{step} ({time.monotonic() - started:.0f} s) {current}")
            click.echo(f"\r{line[:width]:{width}}", err=True, nl=False)
        if line:
            click.echo(f"\r{'':{width}}\r", err=True, nl=False)

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield update
    finally:
        done.set()
        drawing.join()
