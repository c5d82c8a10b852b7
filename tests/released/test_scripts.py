"""A script written for 0.1.0 edits a snapshot, and the diagnosis follows the edit."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from capacity.core.pools import Pool
from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT, case_input

RELEASED = json.loads((Path(__file__).parent / "0.1.0/python.json").read_text())
QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 96 allows."


def snapshot_of(case):
    (snapshot,) = assemble(load_paths([case_input(case)]).documents, AT)
    return snapshot


def verdicts(snapshot):
    return [(finding.rule, finding.severity) for finding in diagnose(snapshot).findings]


@pytest.mark.parametrize(
    "case", ["placement-group-11-of-16", "health-check-churn", "autoscaler-gave-up"]
)
def test_a_pool_built_from_the_released_fields_is_judged_like_one_that_was_read(case):
    snapshot, fields = snapshot_of(case), RELEASED["classes"]["capacity.core.pools:Pool"]
    snapshot.pools = [Pool(**{name: getattr(p, name) for name in fields}) for p in snapshot.pools]
    assert verdicts(snapshot) == verdicts(snapshot_of(case)) != []


def test_edited_activities_give_another_cause():
    snapshot = snapshot_of("placement-group-11-of-16")
    assert verdicts(snapshot)[0] == ("placement-group-blocks-reservation", "error")
    (pool,) = snapshot.pools
    pool.activities = [replace(a, message=QUOTA) if a.message else a for a in pool.activities]
    assert verdicts(snapshot)[0] == ("quota-exceeded", "error")


def test_activities_cleared_in_place_take_their_finding_away():
    snapshot = snapshot_of("health-check-churn")
    snapshot.pools[0].activities.clear()
    assert verdicts(snapshot) == []
