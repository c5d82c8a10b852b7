"""Files in, documents out, in whatever form people saved them."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from capacity.core.documents import Document, InputError
from capacity.readers import aws
from capacity.readers.budget import shared_reserve
from capacity.readers.load.content import Loaded, load_content
from capacity.readers.load.folders import Found, is_passed_over, load_folder
from capacity.readers.load.reading import Reading

__all__ = ["STANDARD_INPUT", "Loaded", "load_bytes", "load_paths", "saved_at"]

STANDARD_INPUT = "standard input"


@shared_reserve()
def load_paths(
    paths: Iterable[str | os.PathLike[str]], on_file: Callable[[str], None] | None = None
) -> Loaded:
    """Read files, folders and `-`. A file that is named must parse; a folder may hold anything."""
    loaded, reading = Loaded(), Reading(on_file=on_file)
    for given in dict.fromkeys(os.fspath(path) for path in paths):
        if given == "-":
            data = reading.stream(STANDARD_INPUT, sys.stdin.buffer)
            loaded.add(load_content(STANDARD_INPUT, data))
        elif Path(given).is_dir():
            for files in _folders(Path(given), reading):
                loaded.add(load_folder(files, reading))
        elif reading.is_new(Path(given)):
            loaded.add(load_content(given, reading.file(given, _opener(Path(given)))))
    return loaded


def saved_at(documents: Iterable[Document]) -> datetime | None:
    """When the newest AWS output among these files was written."""
    paths = {Path(document.origin) for document in documents if aws.recognises(document)}
    times = [path.stat().st_mtime for path in paths if path.is_file()]
    return datetime.fromtimestamp(max(times), UTC) if times else None


def load_bytes(name: str, data: bytes) -> Loaded:
    return load_content(name, Reading().stream(name, io.BytesIO(data)))


def _folders(root: Path, reading: Reading) -> Iterator[list[Found]]:
    def refuse(error: OSError) -> None:
        raise InputError(str(error.filename), f"the path cannot be read: {error.strerror}")

    for folder, children, names in os.walk(root, onerror=refuse):
        children[:] = sorted(child for child in children if not is_passed_over(child))
        paths = filter(reading.is_new, (Path(folder, name) for name in sorted(names)))
        yield [Found(str(p), _opener(p) if p.is_file() else None) for p in paths]


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")
