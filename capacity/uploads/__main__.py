"""The capped process: a pickled upload on standard input, and its answer on standard output."""

from __future__ import annotations

import os
import pickle
import sys

from capacity.core.documents import InputError
from capacity.uploads import OUT_OF_MEMORY
from capacity.uploads.diagnosing import summarise


def _cap(memory: int, seconds: int) -> None:
    if sys.platform == "linux":  # elsewhere, only the parent's timeout holds
        import resource

        from hcl2.parser import PARSER_FILE

        if not PARSER_FILE.exists():  # in a read-only install, each process builds the grammar
            seconds += 5
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would store the files
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        inherited = resource.getrlimit(resource.RLIMIT_AS)[1]
        memory = memory if inherited == resource.RLIM_INFINITY else min(memory, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def _answer() -> object:
    try:
        return summarise(pickle.load(sys.stdin.buffer))
    except InputError as error:
        if isinstance(error.__cause__, MemoryError):
            raise MemoryError from error
        return error.origin, error.cause, error.line


if __name__ == "__main__":
    _cap(*map(int, sys.argv[1:]))
    try:
        pickle.dump(_answer(), sys.stdout.buffer)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)  # an orderly exit needs memory
