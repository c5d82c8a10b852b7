"""Files in, documents out, in whatever form people saved them."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePath

from capacity.core.documents import Document, InputError
from capacity.readers import aws
from capacity.readers.budget import shared_reserve
from capacity.readers.load import sniff
from capacity.readers.load.content import (
    DATA,
    Doubtful,
    Loaded,
    Unjudged,
    has_suffix,
    load_content,
    not_checked,
    skipped,
)
from capacity.readers.load.json_text import CUT_SHORT, starts_like_json
from capacity.readers.load.reading import Reading, Unreadable, first_bytes

__all__ = ["STANDARD_INPUT", "Loaded", "load_bytes", "load_paths", "saved_at"]

STANDARD_INPUT = "standard input"
_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "site-packages", "venv", "vendor"}
_PROSE_AND_CODE = (
    *(".md", ".mdx", ".rst", ".adoc", ".html", ".css", ".svg", ".ipynb", ".patch", ".diff"),
    *(".py", ".go", ".js", ".ts", ".tsx", ".java", ".rb", ".rs", ".c", ".h", ".hcl", ".toml"),
)


@shared_reserve()
def load_paths(paths: Iterable[str | os.PathLike[str]]) -> Loaded:
    """Read files, folders and `-`. A file that is named must parse; a folder may hold anything."""
    loaded, reading = Loaded(), Reading()
    for given in dict.fromkeys(os.fspath(path) for path in paths):
        if given == "-":
            data = reading.stream(STANDARD_INPUT, sys.stdin.buffer)
            loaded.add(load_content(STANDARD_INPUT, data))
        elif Path(given).is_dir():
            for files in _folders(Path(given)):
                loaded.add(_load_folder(files, reading))
        elif reading.is_new(Path(given)):
            loaded.add(load_content(given, reading.file(Path(given))))
    return loaded


def saved_at(documents: Iterable[Document]) -> datetime | None:
    """When the newest AWS output among these files was written."""
    paths = {Path(document.origin) for document in documents if aws.recognises(document)}
    times = [path.stat().st_mtime for path in paths if path.is_file()]
    return datetime.fromtimestamp(max(times), UTC) if times else None


def load_bytes(name: str, data: bytes) -> Loaded:
    return load_content(name, Reading().stream(name, io.BytesIO(data)))


def _folders(root: Path) -> Iterator[list[Path]]:
    def refuse(error: OSError) -> None:
        raise InputError(str(error.filename), f"it cannot be read: {error.strerror}")

    for folder, children, names in os.walk(root, onerror=refuse):
        children[:] = sorted(c for c in children if c[0] != "." and c not in _SKIPPED_FOLDERS)
        yield [Path(folder, name) for name in sorted(names)]


def _load_folder(files: list[Path], reading: Reading) -> Loaded:
    loaded = Loaded()
    doubts: list[InputError] = []
    for path in filter(reading.is_new, files):
        try:
            loaded.add(_load_found(path, reading))
        except Unjudged as broken:
            loaded.add(not_checked(broken.origin, _with_line(broken), broken.line))
        except Doubtful as doubt:
            doubts.append(doubt)
    # Beside AWS output, an empty or broken data file is most likely a failed save.
    among_dumps = any(map(aws.recognises, loaded.documents))
    for error in doubts:
        name = PurePath(error.origin).name
        if among_dumps and name[0] != "." and (has_suffix(name, DATA) or error.cause == CUT_SHORT):
            raise error
        loaded.add(skipped(error.origin, _with_line(error)))
    return loaded


def _with_line(error: InputError) -> str:
    return f"line {error.line}: {error.cause}" if error.line else error.cause


def _load_found(path: Path, reading: Reading) -> Loaded:
    if path.is_file() and not _is_unrelated(path):
        return load_content(str(path), reading.file(path))
    return skipped(str(path), "it is no AWS output or config")


def _is_unrelated(path: Path) -> bool:
    """Judged by its first bytes, so that a large archive or program costs nothing."""
    try:
        head = sniff.head(first_bytes(path))
    except Unreadable as error:
        raise Doubtful(error.origin, error.cause) from error
    if head is None:
        return True
    if has_suffix(path.name, _PROSE_AND_CODE):  # these may quote a dump or a config
        return not (starts_like_json(head) and sniff.is_aws_output(head))
    return False
