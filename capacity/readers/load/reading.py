"""Reads bytes within the limits on size. A gzipped file counts with its unpacked size."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from capacity.core.documents import InputError
from capacity.readers.load import limits

_GZIP = b"\x1f\x8b"


class Unreadable(InputError):
    """The file cannot be opened or unpacked."""


class Reading:
    """Reads each file once, and refuses more files or bytes than the limits allow."""

    def __init__(
        self, max_bytes: int | None = None, on_file: Callable[[str], None] | None = None
    ) -> None:
        self._on_file = on_file
        self._most_in_file = max_bytes or limits.MAX_FILE_BYTES
        self._most_in_all = max_bytes or limits.MAX_TOTAL_BYTES
        self._seen: set[str] = set()
        self._bytes = 0

    def is_new(self, path: Path) -> bool:
        before = len(self._seen)
        self._seen.add(os.path.realpath(path))
        if len(self._seen) > limits.MAX_FILES:
            raise InputError(str(path), f"there are more than {limits.MAX_FILES:,} files to read")
        return len(self._seen) > before

    def file(self, name: str, opener: Callable[[], IO[bytes]]) -> bytes:
        if self._on_file:
            self._on_file(name)
        with _naming_faults(name), opener() as file:
            if isinstance(file, io.BufferedReader):  # on disk, where the size costs nothing
                self._check_size(name, os.fstat(file.fileno()).st_size)
            return self.stream(name, file)

    def stream(self, name: str, stream: IO[bytes]) -> bytes:
        kept = io.BytesIO()
        while kept.tell() <= self._most_in_file and (chunk := stream.read(limits.MIB)):
            kept.write(chunk)
        data = kept.getvalue()
        self._check_size(name, len(data))
        if not data.startswith(_GZIP):
            self._count(name, len(data))
            return data
        with _naming_faults(name), gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            size = packed.seek(self._most_in_file + 1)  # measures without keeping anything
            self._check_size(name, size, " when unpacked")
            self._count(name, size)
            packed.rewind()
            return packed.read(size)

    def _count(self, name: str, size: int) -> None:
        self._bytes += size
        if self._bytes > self._most_in_all:
            most = self._most_in_all // limits.MIB
            raise InputError(name, f"together, the files are over the limit of {most} MiB")

    def _check_size(self, name: str, size: int, when: str = "") -> None:
        if size > self._most_in_file:
            most = self._most_in_file // limits.MIB
            raise InputError(name, f"the file is over the limit of {most} MiB{when}")


def first_bytes(name: str, opener: Callable[[], IO[bytes]], size: int = 4096) -> bytes:
    with _naming_faults(name), opener() as file:
        if not (first := file.read(size)).startswith(_GZIP):
            return first
        file.seek(0)
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            return packed.read(size)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(
            name, "the gzip data is cut short or damaged. Copy the file again"
        ) from error
    except OSError as error:
        raise Unreadable(name, f"the file cannot be read: {error.strerror}") from error
