"""Every case under tests/cases gets the diagnosis that its expected.json asks for."""

import json

import pytest

from tests.support.cases import case_input, case_names, expected, faults
from tests.support.commands import nodegap


@pytest.mark.parametrize("case", case_names())
def test_case(case):
    wanted = expected(case)
    run = nodegap("diagnose", case_input(case), "--at", wanted["at"], "--format", "json")
    report = json.loads(run.stdout)
    assert list(faults(wanted, report)) == []
    assert run.exit_code == any(f["severity"] == "error" for f in report["findings"])
    assert len({pool["name"] for pool in report["pools"]}) == len(report["pools"])
    assert not [entry for entry in report["not_checked"] if "the rule failed" in entry["reason"]]
