"""The files of one folder, which may hold anything beside what is meant for us."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO

from capacity.core.documents import InputError
from capacity.readers import aws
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

PASSED_OVER = ("node_modules", "__pycache__", "__MACOSX", "site-packages", "venv", "vendor")
_PROSE_AND_CODE = (
    *(".md", ".mdx", ".rst", ".adoc", ".html", ".css", ".svg", ".ipynb", ".patch", ".diff"),
    *(".py", ".go", ".js", ".ts", ".tsx", ".java", ".rb", ".rs", ".c", ".h", ".hcl", ".toml"),
)


@dataclass(frozen=True)
class Found:
    name: str
    open: Callable[[], IO[bytes]] | None  # None for a pipe, a socket or a broken link


def is_passed_over(folder: str) -> bool:
    return folder.startswith(".") or folder in PASSED_OVER


def load_folder(files: Iterable[Found], reading: Reading) -> Loaded:
    loaded = Loaded()
    doubts: list[InputError] = []
    for file in files:
        try:
            loaded.add(_load_found(file, reading))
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


def _load_found(file: Found, reading: Reading) -> Loaded:
    if file.open and not _is_unrelated(file.name, file.open):
        return load_content(file.name, reading.file(file.name, file.open))
    return skipped(file.name, "not AWS output or config")


def _is_unrelated(name: str, opener: Callable[[], IO[bytes]]) -> bool:
    """Judged by its first bytes, so that a large archive or program costs nothing."""
    try:
        head = sniff.head(first_bytes(name, opener))
    except Unreadable as error:
        raise Doubtful(error.origin, error.cause) from error
    if head is None:
        return True
    if has_suffix(name, _PROSE_AND_CODE):  # these may quote a dump or a config
        return not (starts_like_json(head) and sniff.is_aws_output(head))
    return False
