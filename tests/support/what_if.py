"""Snapshots of the cases, for tests that change them."""

from datetime import datetime

from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from tests.support.cases import case_input, expected


def snapshot_of(path, at):
    return assemble(load_paths([path]).documents, at)[0]


def case_snapshot(name):
    return snapshot_of(case_input(name), datetime.fromisoformat(expected(name)["at"]))
