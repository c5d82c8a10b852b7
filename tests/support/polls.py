"""Polls the replay server through the library alone, and edits the accounts that it serves."""

import json
import shutil
from contextlib import contextmanager

import pytest

from capacity.collect.access import Access
from capacity.collect.aws import client, collect
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.cases import case_input

BROKEN, HEALTHY = "placement-group-11-of-16", "placement-group-removed"
ACCOUNT = "111122223333"


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_SECONDS", 0.001)


def poll(cache=None, access=None, **options):
    """One poll. The cache goes through JSON, as it does between real ones."""
    collection = collect(access or Access(), "us-east-1", cache, **options)
    if cache:
        cache.update(json.loads(json.dumps(cache)))
    return collection


def errors_in(diagnosis):
    return [(f.subject, f.rule) for f in diagnosis.findings if f.severity == "error"]


def errors_of(collection):
    return errors_in(diagnose(read_collection(collection)))


def unread(collection):
    """Kind -> status, for each kind of data that is not OK."""
    return {kind: reading.status for kind, reading in collection.coverage.items() if not reading.ok}


def records(collection, key):
    found = [document.data[key] for document in collection.documents if key in document.data]
    return [r for value in found for r in (value if isinstance(value, list) else [value])]


class Account:
    """A copy of a case, or of any folder, that a test changes while it is served."""

    def __init__(self, replay, folder, case=None):
        self._replay, self.folder = replay, folder
        if case:
            shutil.copytree(case_input(case), folder, dirs_exist_ok=True)
        replay.configure(folders=[folder])

    @contextmanager
    def editing(self, name):
        path = self.folder / f"{name}.json"
        document = json.loads(path.read_text())
        yield next(iter(document.values()))
        self.write(name, document)

    def write(self, name, document):
        (self.folder / f"{name}.json").write_text(json.dumps(document))
        self._replay.configure(folders=[self.folder])
