"""Uploaded files, folders and zip archives. They are read in memory, as if they lay on disk."""

from __future__ import annotations

import io
import lzma
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from capacity.core.documents import InputError
from capacity.readers.budget import shared_reserve
from capacity.readers.load import limits
from capacity.readers.load.content import Loaded, load_content
from capacity.readers.load.folders import Found, is_passed_over, load_folder
from capacity.readers.load.reading import Reading

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)
Opener = Callable[[], IO[bytes]]


@shared_reserve()
def load_uploaded(files: list[tuple[str, bytes]], max_bytes: int) -> Loaded:
    """A name with a slash is a file of a folder, which may hold anything. Any other must parse."""
    loaded, reading = Loaded(), Reading(max_bytes)
    in_folders: dict[str, Opener] = {}
    for name, data in files:
        if "/" in name:
            in_folders[name] = partial(io.BytesIO, data)
        elif data.startswith(_ZIP):
            loaded.add(_load_zip(name, data, reading))
        else:
            loaded.add(load_content(name, reading.stream(name, io.BytesIO(data))))
    loaded.add(_load_tree(in_folders, reading))
    return loaded


def _load_zip(name: str, data: bytes, reading: Reading) -> Loaded:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _load_tree(dict(_members(name, archive)), reading)
    except _ZIP_FAULTS as error:
        raise InputError(name, "the zip is cut short or damaged. Create it again") from error


def _members(name: str, archive: zipfile.ZipFile) -> Iterator[tuple[str, Opener]]:
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise InputError(name, "the zip is encrypted. Create it without a password")
        path = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
        if not path.endswith("/"):
            yield f"{name}/{path}", partial(archive.open, member)


def _load_tree(files: dict[str, Opener], reading: Reading) -> Loaded:
    folders = defaultdict(list)
    for name in sorted(files):
        path = PurePosixPath(name)
        if not any(map(is_passed_over, path.parent.parts[1:])):
            folders[path.parent].append(Found(str(path), files[name]))
    if sum(map(len, folders.values())) > limits.MAX_FILES:
        raise InputError(min(files), f"there are more than {limits.MAX_FILES:,} files to read")
    loaded = Loaded()
    for found in folders.values():
        loaded.add(load_folder(found, reading))
    return loaded
