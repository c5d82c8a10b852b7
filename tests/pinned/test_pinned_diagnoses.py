import json

import pytest

from tests.support.pinned import PINNED, cases, diagnosis_of


@pytest.mark.parametrize("case", cases())
def test_the_diagnosis_is_as_pinned(case):
    assert diagnosis_of(case) == json.loads((PINNED / f"{case}.json").read_text())
