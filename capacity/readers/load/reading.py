"""Reads bytes within the limits on size. A gzipped file counts with its unpacked size."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from capacity.core.documents import InputError
from capacity.readers.load import limits

_GZIP = b"\x1f\x8b"


class Unreadable(InputError):
    """The file cannot be opened or unpacked."""


class Reading:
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

    def file(self, path: Path) -> bytes:
        with _naming_faults(str(path)), path.open("rb") as file:
            _check_size(str(path), path.stat().st_size)
            return self.stream(str(path), file)

    def stream(self, name: str, stream: BinaryIO) -> bytes:
        data = stream.read(limits.MAX_FILE_BYTES + 1)
        _check_size(name, len(data))
        if not data.startswith(_GZIP):
            self._count(name, len(data))
            return data
        with _naming_faults(name), gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            size = packed.seek(limits.MAX_FILE_BYTES + 1)  # measures without keeping anything
            _check_size(name, size, " when unpacked")
            self._count(name, size)
            packed.rewind()
            return packed.read(size)

    def _count(self, name: str, size: int) -> None:
        self._bytes += size
        if self._bytes > limits.MAX_TOTAL_BYTES:
            most = limits.MAX_TOTAL_BYTES // limits.MIB
            raise InputError(name, f"together, the files are over the limit of {most} MiB")


def first_bytes(path: Path, size: int = 4096) -> bytes:
    with _naming_faults(str(path)), path.open("rb") as file:
        if not file.peek().startswith(_GZIP):
            return file.read(size)
        with gzip.GzipFile(fileobj=file) as packed:
            return packed.read(size)


def _check_size(name: str, size: int, when: str = "") -> None:
    if size > limits.MAX_FILE_BYTES:
        most = limits.MAX_FILE_BYTES // limits.MIB
        raise InputError(name, f"it is over the limit of {most} MiB for one file{when}")


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(name, "its gzip data is cut short or damaged. Copy it again") from error
    except OSError as error:
        raise Unreadable(name, f"it cannot be read: {error.strerror}") from error
