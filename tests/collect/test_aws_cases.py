"""A poll sees what the saved files say, whatever was polled before."""

import json

import pytest

from capacity.core.documents import Document
from capacity.readers.assemble import assemble, read_collection
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT, case_input, case_names
from tests.support.polls import errors_in, poll, unread

CASES = case_names("core", "aws", "launchers")


def verdict(snapshot):
    diagnosis = diagnose(snapshot)
    return {
        "errors": errors_in(diagnosis),
        "findings": sorted((f.subject, f.rule, f.severity) for f in diagnosis.findings),
        "counts": [(pool.name, pool.requested, pool.obtained) for pool in snapshot.pools],
    }


def from_files(case):
    no_events = Document("events.json", {"Events": []})  # what a poll finds in a case without any
    (snapshot,) = assemble([*load_paths([case_input(case)]).documents, no_events], AT)
    return verdict(snapshot)


@pytest.mark.parametrize("case", CASES)
def test_a_polled_case_diagnoses_like_its_files(replay, case):
    replay.show(case, page_size=3, empty_pages=True)
    collection = poll()
    assert unread(collection) == {}
    assert verdict(read_collection(collection)) == from_files(case)
    documents = [document.data for document in collection.documents]
    assert json.loads(json.dumps(documents)) == documents


def test_the_cache_never_carries_one_case_into_the_next(replay):
    cache = {}
    for case in CASES:
        replay.show(case)
        assert verdict(read_collection(poll(cache))) == from_files(case), case
