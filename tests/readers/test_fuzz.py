"""Damaged input gives a diagnosis or an InputError, and never anything else."""

import copy
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity.core.documents import Document, InputError
from capacity.readers.assemble import assemble
from capacity.readers.assemble.missing import missing_commands
from capacity.readers.load import load_bytes, load_paths
from capacity.reports.diagnosis import as_json, as_markdown, as_sarif, as_text
from capacity.reports.diagnosis.result import Result
from capacity.rules import diagnose
from tests.support.cases import AT, case_input, case_names

ROUNDS = 6
CASES = [*case_names("config"), "placement-group-11-of-16", "weighted-units", "vcpu-quota"]
ODD_VALUES = [None, "", "x", -1, 1e308, True, [], {}, [None], {"x": []}, "{{ x }}", "\ud800"]
ODD_BYTES = [b"", b"\0", b"\xff", b"\n", b"\t", b"{", b"]", b'"', b": ", b"*a", b"!x ", b"---\n"]


def report_or_refusal(load):
    try:
        documents = load()
        diagnoses = [diagnose(snapshot) for snapshot in assemble(documents, AT)]
    except InputError as error:
        return f"{error.origin}: {error.cause}"
    result = Result(diagnoses, commands=missing_commands(diagnoses[0], documents))
    return "".join(form.render(result) for form in (as_json, as_markdown, as_sarif, as_text))


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(2, len(value))):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_odd_values(case):
    chance, documents = random.Random(case), load_paths([case_input(case)]).documents
    for _ in range(ROUNDS):
        damaged = [Document(d.origin, copy.deepcopy(d.data), d.format) for d in documents]
        if found := [place for document in damaged for place in places(document.data)]:
            parent, key = chance.choice(found)
            parent[key] = chance.choice(ODD_VALUES)
        assert report_or_refusal(damaged.copy).encode()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_odd_bytes(case):
    chance, paths = random.Random(case), sorted(case_input(case).iterdir())
    for path in chance.choices(paths, k=ROUNDS):
        data = path.read_bytes()
        at = chance.randrange(len(data))
        data = data[:at] + chance.choice(ODD_BYTES) + data[at + chance.choice([0, 3, 10**6]) :]
        assert report_or_refusal(lambda p=path, d=data: load_bytes(p.name, d).documents).encode()


@given(
    st.lists(
        st.sampled_from([*ODD_BYTES, b"[", b"}", b"a", b"- ", b"&a ", b"<<", b"? "]), max_size=12
    )
)
def test_scraps(scraps):
    assert report_or_refusal(lambda: load_bytes("x.yaml", b"".join(scraps)).documents)
