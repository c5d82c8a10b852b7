"""Files in, documents out, in whatever form people saved them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import BinaryIO

from capacity.core.documents import Document, InputError, Location
from capacity.core.findings import NotChecked
from capacity.readers import aws
from capacity.readers.load import limits, sniff
from capacity.readers.load.json_text import CUT_SHORT, parse_json, starts_like_json
from capacity.readers.load.reshape import reshape
from capacity.readers.load.yaml_text import parse_yaml

STANDARD_INPUT = "standard input"
_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "site-packages", "venv", "vendor"}
_DATA = (".json", ".yaml", ".yml")
_TERRAFORM = (".tf", ".tfvars", ".tofu")
_PROSE_AND_CODE = (
    *(".md", ".mdx", ".rst", ".adoc", ".html", ".css", ".svg", ".ipynb", ".patch", ".diff"),
    *(".py", ".go", ".js", ".ts", ".tsx", ".java", ".rb", ".rs", ".c", ".h", ".hcl", ".toml"),
)
_DAMAGED_DUMP = "it is cut short, or has other text around the AWS CLI's output"
_EMPTY = "it is empty. The command that wrote it may have failed"


@dataclass
class Loaded:
    documents: list[Document] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unresolved: list[NotChecked] = field(default_factory=list)  # templates; they have notes too

    def add(self, other: Loaded) -> None:
        self.documents += other.documents
        self.notes += other.notes
        self.unresolved += other.unresolved


class _Doubtful(InputError):
    """Unreadable, with nothing to show that it was meant for us."""


def load_paths(paths: Iterable[str | os.PathLike[str]]) -> Loaded:
    """Read files, folders and `-`. A file that is named must parse; a folder may hold anything."""
    loaded, budget = Loaded(), _Budget()
    for given in dict.fromkeys(os.fspath(path) for path in paths):
        if given == "-":
            loaded.add(load_bytes(STANDARD_INPUT, budget.take(STANDARD_INPUT, sys.stdin.buffer)))
        elif Path(given).is_dir():
            for files in _folders(Path(given)):
                loaded.add(_load_folder(files, budget))
        elif budget.is_new(Path(given)):
            loaded.add(load_bytes(given, budget.read(Path(given))))
    return loaded


def saved_at(documents: Iterable[Document]) -> datetime | None:
    """When the newest AWS output among these files was written."""
    paths = {Path(document.origin) for document in documents if aws.recognises(document)}
    times = [path.stat().st_mtime for path in paths if path.is_file()]
    return datetime.fromtimestamp(max(times), UTC) if times else None


def load_bytes(name: str, data: bytes) -> Loaded:
    _check_size(name, len(data))
    text = sniff.decode(data)
    if text is None:
        return _skipped(name, "it is not text")
    text = sniff.unfenced(text)
    if name.lower().endswith(_TERRAFORM):
        return _unparsed(name, text, hcl=True)
    if not text or text.isspace():
        raise _Doubtful(name, _EMPTY)
    if form := sniff.human_output(text):
        cause = f"it was saved with --output {form}, which loses the structure. Use --output json"
        raise InputError(name, cause)
    if sniff.is_user_data(text):
        return _skipped(name, "it is user data")
    if failure := sniff.cli_error(text):
        return _skipped(name, f"it holds only the AWS CLI's message: {failure}")
    try:
        return _parse(name, text)
    except InputError as error:
        return _after_failure(name, text, error)


def _parse(name: str, text: str) -> Loaded:
    if starts_like_json(text):
        return Loaded(reshape(parse_json(name, text)))
    named_as_data = name.lower().endswith(_DATA)
    if not (named_as_data or sniff.starts_like_yaml(text) or sniff.is_aws_output(text)):
        return _unparsed(name, text)
    documents = reshape(parse_yaml(name, text))
    if any(map(aws.recognises, documents)):
        if text.endswith("\n"):
            return Loaded(documents)
        # Cut YAML often still parses. The AWS CLI always ends with a line break.
        cause = "it looks cut short: it ends in the middle of a line. If it is whole, end the line"
        raise InputError(name, cause, text.count("\n") + 1)
    if sniff.is_aws_output(text) and not sniff.is_config(text) and not text.endswith("\n"):
        raise InputError(name, _DAMAGED_DUMP)
    if any(isinstance(document.data, dict | list) for document in documents):
        return Loaded(documents)
    return _unparsed(name, text)


def _after_failure(name: str, text: str, error: InputError) -> Loaded:
    if sniff.is_aws_output(text) and not sniff.is_config(text):
        if starts_like_json(text) or sniff.starts_like_yaml(text):
            raise error
        raise InputError(name, _DAMAGED_DUMP) from error
    if sniff.is_template(text, error):
        reason = "it is a template. Render it first, as with `helm template . | nodegap diagnose -`"
        entry = NotChecked("input", reason, name, location=Location(name, error.line))
        return Loaded(notes=[f"{name}: not checked: {reason}"], unresolved=[entry])
    if starts_like_json(text) and sniff.has_comments(text):
        return _skipped(name, "it is JSON with comments")
    named_as_data = name.lower().endswith(_DATA)
    if sniff.is_config(text) and (named_as_data or not sniff.is_hcl(text)):
        raise error
    if named_as_data or error.cause == CUT_SHORT or "limit" in error.cause:
        raise _Doubtful(name, error.cause, error.line)
    return _unparsed(name, text)


def _unparsed(name: str, text: str, hcl: bool = False) -> Loaded:
    lines = text.split("\n")
    return Loaded([Document(name, text, "hcl" if hcl or sniff.is_hcl(text) else "text", {}, lines)])


def _skipped(name: str, reason: str) -> Loaded:
    return Loaded(notes=[f"{name}: skipped: {reason}"])


def _folders(root: Path) -> Iterator[list[Path]]:
    def refuse(error: OSError) -> None:
        raise InputError(str(error.filename), f"it cannot be read: {error.strerror}")

    for folder, children, names in os.walk(root, onerror=refuse):
        children[:] = sorted(c for c in children if c[0] != "." and c not in _SKIPPED_FOLDERS)
        yield [Path(folder, name) for name in sorted(names)]


def _load_folder(files: list[Path], budget: _Budget) -> Loaded:
    loaded, doubts = Loaded(), []
    for path in filter(budget.is_new, files):
        try:
            if path.is_file() and not _is_unrelated(path):
                loaded.add(load_bytes(str(path), budget.read(path)))
            else:
                loaded.add(_skipped(str(path), "it is no AWS output or config"))
        except _Doubtful as doubt:
            doubts.append(doubt)
    # Beside AWS output, an empty or broken data file is most likely a failed save.
    among_dumps = any(map(aws.recognises, loaded.documents))
    for error in doubts:
        name = PurePath(error.origin).name.lower()
        if among_dumps and name[0] != "." and (name.endswith(_DATA) or error.cause == CUT_SHORT):
            raise error
        loaded.add(_skipped(error.origin, error.cause))
    return loaded


def _is_unrelated(path: Path) -> bool:
    """Judged by its first bytes, so that a large archive or program costs nothing."""
    try:
        with path.open("rb") as file:
            head = sniff.decode(file.read(4096))
    except OSError as error:
        raise _Doubtful(str(path), f"it cannot be read: {error.strerror}") from error
    if head is None:
        return True
    if path.name.lower().endswith(_PROSE_AND_CODE):  # these may quote a dump or a config
        return not (starts_like_json(head) and sniff.is_aws_output(head))
    return False


def _check_size(name: str, size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        most = limits.MAX_FILE_BYTES // limits.MIB
        raise InputError(name, f"it is over the limit of {most} MiB for one file")


class _Budget:
    """Reads each file once, and refuses more files or bytes than the limits allow."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._bytes = 0

    def is_new(self, path: Path) -> bool:
        before = len(self._seen)
        self._seen.add(os.path.realpath(path))
        if len(self._seen) > limits.MAX_FILES:
            raise InputError(str(path), f"there are more than {limits.MAX_FILES:,} files to read")
        return len(self._seen) > before

    def read(self, path: Path) -> bytes:
        try:
            _check_size(str(path), path.stat().st_size)
            with path.open("rb") as file:
                return self.take(str(path), file)
        except OSError as error:
            raise InputError(str(path), f"it cannot be read: {error.strerror}") from error

    def take(self, name: str, stream: BinaryIO) -> bytes:
        data = stream.read(limits.MAX_FILE_BYTES + 1)
        self._bytes += len(data)
        if self._bytes > limits.MAX_TOTAL_BYTES:
            most = limits.MAX_TOTAL_BYTES // limits.MIB
            raise InputError(name, f"together, the files are over the limit of {most} MiB")
        return data
